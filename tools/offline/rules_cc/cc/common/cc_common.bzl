"""Bazel 7 has this built in."""

load(":builtins.bzl", "BUILTIN_CC_COMMON")

cc_common = BUILTIN_CC_COMMON
