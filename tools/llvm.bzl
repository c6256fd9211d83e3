"""Finds LLVM 22's static libraries through llvm-config. Without them the plugin is left out."""

_COMPONENTS = ["irreader", "bitwriter", "linker", "passes", "nvptx"]

_BUILD = """\
load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "llvm",
    srcs = {archives},
    hdrs = glob(["include/**"], allow_empty = True),
    includes = ["include"],
    linkopts = {linkopts},
    linkstatic = True,
    visibility = ["//visibility:public"],
)
"""

def _ask(ctx, tool, *arguments):
    result = ctx.execute([tool] + list(arguments))
    if result.return_code:
        fail("%s %s failed: %s" % (tool, " ".join(arguments), result.stderr))
    return [word for word in result.stdout.strip().split(" ") if word]

def _has_archives(ctx, tool):
    """A distribution may have llvm-config without the libraries, or with shared ones alone."""
    return ctx.execute([tool, "--link-static", "--libfiles"] + _COMPONENTS).return_code == 0

def _find_tool(ctx):
    wanted = ctx.os.environ.get("LLVM_CONFIG")
    if wanted == "none":
        return None
    for name in [wanted] if wanted else ["llvm-config-22", "llvm-config"]:
        tool = ctx.path(name) if "/" in name else ctx.which(name)
        if tool and tool.exists and _ask(ctx, tool, "--version")[0].startswith("22."):
            if wanted or _has_archives(ctx, tool):
                return tool
    if wanted:
        fail("LLVM_CONFIG=%s is not the llvm-config of LLVM 22" % wanted)
    return None

def _local_llvm_impl(ctx):
    tool = _find_tool(ctx)
    archives = []
    linkopts = []
    if tool:
        include = _ask(ctx, tool, "--includedir")[0]
        for name in ["llvm", "llvm-c"]:
            ctx.symlink(include + "/" + name, "include/" + name)
        for path in _ask(ctx, tool, "--link-static", "--libfiles", *_COMPONENTS):
            archives.append("lib/" + ctx.path(path).basename)
            ctx.symlink(path, archives[-1])
        system = _ask(ctx, tool, "--link-static", "--system-libs", *_COMPONENTS)
        linkopts = [library for library in system if "z3" not in library and "xml2" not in library]

        # The compression libraries that are installed with LLVM are not on the compiler's path.
        folder = _ask(ctx, tool, "--libdir")[0]
        for name in ["z", "zstd"]:
            if "-l" + name in linkopts and ctx.path("%s/lib%s.a" % (folder, name)).exists:
                linkopts.remove("-l" + name)
                archives.append("lib/lib%s.a" % name)
                ctx.symlink("%s/lib%s.a" % (folder, name), archives[-1])
    ctx.file("BUILD.bazel", _BUILD.format(archives = archives, linkopts = linkopts))
    ctx.file("found.bzl", "HAVE_LLVM = %s\n" % bool(tool))

local_llvm = repository_rule(
    implementation = _local_llvm_impl,
    environ = ["LLVM_CONFIG"],
    configure = True,
)
