load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "tomlplusplus",
    hdrs = ["toml.hpp"],
    visibility = ["//visibility:public"],
)
