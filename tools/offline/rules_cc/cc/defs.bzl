"""Bazel 7 has these rules built in, and rules_cc only names them.

This module has no file that rules_cc 0.0.9 lacks, which a WORKSPACE host may have.
"""

load(":builtins.bzl", "BUILTIN_CC_COMMON", "BUILTIN_CC_INFO")

cc_common = BUILTIN_CC_COMMON
CcInfo = BUILTIN_CC_INFO

# buildifier: disable=native-cc-binary
cc_binary = native.cc_binary

# buildifier: disable=native-cc-library
cc_library = native.cc_library

# buildifier: disable=native-cc-test
cc_test = native.cc_test

# buildifier: disable=native-cc-toolchain
cc_toolchain = native.cc_toolchain

# buildifier: disable=native-cc-toolchain-suite
cc_toolchain_suite = native.cc_toolchain_suite
