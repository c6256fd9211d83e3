load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "hiredis",
    srcs = glob(
        ["*.c"],
        exclude = [
            "dict.c",
            "ssl.c",
            "test.c",
        ],
    ),
    hdrs = glob(["*.h"]),
    include_prefix = "hiredis",
    textual_hdrs = ["dict.c"],
    visibility = ["//visibility:public"],
)
