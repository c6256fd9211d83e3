"""Bazel's own package of test tools loads this, for a tool that only coverage runs."""

def sh_binary(name, **_kwargs):
    native.filegroup(name = name, visibility = ["//visibility:public"])
