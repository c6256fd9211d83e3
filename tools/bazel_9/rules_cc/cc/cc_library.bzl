"""Bazel's own packages load the rule from this file."""

load(":defs.bzl", _cc_library = "cc_library")

cc_library = _cc_library
