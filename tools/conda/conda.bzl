"""What an install archive needs from the conda environment in which ./bazelw builds."""

_BUILD = """\
# conda-forge has hiredis as a shared library alone, so the archive carries it.
filegroup(
    name = "shipped",
    srcs = glob(["libhiredis.so.*", "licences/**"], allow_empty = True),
    visibility = ["//visibility:public"],
)
"""

def _conda_toolchain_impl(ctx):
    prefix = ctx.os.environ.get("CONDA_TOOLCHAIN")
    if prefix:
        ctx.symlink(prefix + "/lib/libhiredis.so.1", "libhiredis.so.1")
        ctx.symlink(prefix + "/kiln/licences", "licences")
    ctx.file("BUILD.bazel", _BUILD)
    ctx.file("found.bzl", "HAVE_CONDA = %s\n" % bool(prefix))

conda_toolchain = repository_rule(
    doc = "It is empty in a build with any other toolchain.",
    implementation = _conda_toolchain_impl,
    environ = ["CONDA_TOOLCHAIN"],
)
