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

def kiln_library(name, copts = [], **kwargs):
    """A library whose headers are included as `kiln/<package>/<file>`."""
    cc_library(
        name = name,
        copts = COPTS + copts,
        include_prefix = "kiln/" + native.package_name(),
        linkstatic = True,
        # For libkiln.so, in which nothing refers to the API.
        alwayslink = True,
        **kwargs
    )

def kiln_binary(name, copts = [], **kwargs):
    cc_binary(name = name, copts = COPTS + copts, **kwargs)
