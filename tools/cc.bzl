"""Kiln's C++ targets. They carry their own flags, so that a host's .bazelrc need not."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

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

def with_kilns_flags(copts = [], deps = [], **attributes):
    """Completes the attributes of a C++ target."""
    if copts:
        # clang refuses a precompiled header that was made with other flags.
        return dict(attributes, copts = COPTS + copts, deps = deps)
    return dict(
        attributes,
        copts = COPTS + _when_precompiled(["-include-pch", "$(BINDIR)/tools/clang/headers.pch"]),
        deps = deps + _when_precompiled([Label("//tools/clang:headers")]),
    )

def kiln_library(name, **kwargs):
    """A library whose headers are included as `kiln/<package>/<file>`."""
    cc_library(
        name = name,
        include_prefix = "kiln/" + native.package_name(),
        linkstatic = True,
        # For libkiln.so, in which nothing refers to the API.
        alwayslink = True,
        **with_kilns_flags(**kwargs)
    )

def kiln_binary(name, **kwargs):
    cc_binary(name = name, **with_kilns_flags(**kwargs))
