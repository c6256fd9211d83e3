"""Kiln's C++ targets. They carry their own flags, so that a host's .bazelrc need not."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load(":unity.bzl", "unity_sources")

VERSION = "0.1.0"

COPTS = [
    "-std=c++20",
    "-fexceptions",
    "-fvisibility=hidden",
    "-fvisibility-inlines-hidden",
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",
    # g++ 12 raises these inside libstdc++ on correct code.
    "-Wno-restrict",
    "-Wno-maybe-uninitialized",
    "-Wno-unknown-warning-option",
    # A note about an ABI change in GCC 4.6, for TensorMap.
    "-Wno-psabi",
]

def _when_precompiled(values):
    return select({Label("//tools:uses_precompiled_header"): values, "//conditions:default": []})

def with_kilns_flags(name, srcs = [], copts = [], deps = [], **attributes):
    """Completes the attributes of a C++ target.

    Args:
      name: The target's.
      srcs: Its sources, which a unity build joins.
      copts: Flags beyond Kiln's usual ones.
      deps: Its dependencies.
      **attributes: The rest, which pass through.

    Returns:
      All the attributes.
    """
    srcs, unity_flags = unity_sources(name, srcs)
    attributes.update(name = name, srcs = srcs)
    usual = COPTS + unity_flags
    if copts:
        # clang refuses a precompiled header that was made with other flags.
        return dict(attributes, copts = usual + copts, deps = deps)
    return dict(
        attributes,
        copts = usual + _when_precompiled(["-include-pch", "$(BINDIR)/tools/clang/headers.pch"]),
        deps = deps + _when_precompiled([Label("//tools/clang:headers")]),
    )

def kiln_library(name, **kwargs):
    """A library whose headers are included as `kiln/<package>/<file>`."""
    cc_library(
        include_prefix = "kiln/" + native.package_name(),
        linkstatic = True,
        # For libkiln.so, in which nothing refers to the API.
        alwayslink = True,
        **with_kilns_flags(name, **kwargs)
    )

def kiln_binary(name, **kwargs):
    cc_binary(**with_kilns_flags(name, **kwargs))
