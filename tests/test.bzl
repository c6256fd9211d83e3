"""One doctest program."""

load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:cc.bzl", "with_kilns_flags")

def kiln_test(name, srcs = None, deps = [], data = [], slow = False, tags = [], **kwargs):
    """A `slow` test is left out of `//...`; `//tests:slow` runs it."""
    cc_test(
        data = data + ["//tests:cases"],
        linkstatic = True,
        tags = tags + (["manual"] if slow else []),
        timeout = "long" if slow else "moderate",
        visibility = ["//tests:__pkg__"],
        **with_kilns_flags(name, srcs or [name + ".cc"], deps = deps + ["//tests:helpers"], **kwargs)
    )
