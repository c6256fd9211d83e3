"""The headers of Python and the source of nanobind, from the folders that setup.py names."""

_BUILD = """\
load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "nanobind",
    srcs = ["nanobind/src/nb_combined.cpp"],
    hdrs = glob([
        "nanobind/ext/robin_map/include/**",
        "nanobind/include/**",
        "python/**/*.h",
    ]),
    copts = ["-std=c++20", "-fno-strict-aliasing", "-fvisibility=hidden"],
    # The domain keeps Kiln's types and exceptions apart from those of other extension modules,
    # which have another C++ runtime.
    defines = ["NB_DOMAIN=kiln"] + {defines},
    includes = ["nanobind/ext/robin_map/include", "nanobind/include", "python"],
    linkstatic = True,
    textual_hdrs = glob(["nanobind/src/*"]),
    visibility = ["//visibility:public"],
)
"""

def _local_python_impl(ctx):
    for folder, variable in [("python", "PYTHON_HEADERS"), ("nanobind", "NANOBIND_ROOT")]:
        if not ctx.os.environ.get(variable):
            fail("%s is not set. Build the Python package with `pip wheel .`" % variable)

        # A link would not do: pip keeps nanobind under /tmp, which Bazel's sandbox hides.
        copied = ctx.execute(["cp", "-RL", ctx.os.environ[variable], folder])
        if copied.return_code != 0:
            fail("cannot copy what %s names: %s" % (variable, copied.stderr))
    limited_api = ctx.os.environ.get("PYTHON_LIMITED_API")
    ctx.file("BUILD.bazel", _BUILD.format(defines = ["Py_LIMITED_API=" + limited_api] if limited_api else []))

local_python = repository_rule(
    implementation = _local_python_impl,
    environ = ["NANOBIND_ROOT", "PYTHON_HEADERS", "PYTHON_LIMITED_API"],
)
