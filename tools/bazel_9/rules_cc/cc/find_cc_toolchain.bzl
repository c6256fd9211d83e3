"""The rules beside this file use no toolchain, so tools/clang loads but does not run with them."""

def find_cc_toolchain(_ctx):
    fail("clang's configurations need Bazel 7, or the registry's rules_cc")

def use_cc_toolchain():
    return []
