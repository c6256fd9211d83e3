load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "zstd",
    srcs = glob([
        "lib/common/*.c",
        "lib/common/*.h",
        "lib/compress/*.c",
        "lib/compress/*.h",
        "lib/decompress/*.c",
        "lib/decompress/*.h",
    ]),
    hdrs = [
        "lib/zstd.h",
        "lib/zstd_errors.h",
    ],
    includes = ["lib"],
    local_defines = ["ZSTD_DISABLE_ASM"],
    visibility = ["//visibility:public"],
)
