"""A file cannot export a global of Bazel 7 under that global's own name, so this renames them."""

# buildifier: disable=native-cc-common
BUILTIN_CC_COMMON = cc_common

# buildifier: disable=native-cc-info
BUILTIN_CC_INFO = CcInfo
