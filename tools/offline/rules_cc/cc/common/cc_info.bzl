"""Bazel 7 has this built in."""

load(":builtins.bzl", "BUILTIN_CC_INFO")

CcInfo = BUILTIN_CC_INFO
