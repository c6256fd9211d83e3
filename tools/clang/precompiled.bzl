"""A precompiled header, which halves the time of clang-tidy and of the sanitizers' builds."""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("//tools:cc.bzl", "COPTS")
load(":flags.bzl", "compile_flags")

def _precompiled_impl(ctx):
    output = ctx.actions.declare_file(ctx.label.name + ".pch")
    ctx.actions.run_shell(
        outputs = [output],
        command = 'out=$1 text=$2; shift 2; "$@" -xc++-header - -o "$out" <<<"$text"',
        arguments = [
            output.path,
            "".join(["#include <%s>\n" % name for name in ctx.attr.headers]),
            find_cc_toolchain(ctx).compiler_executable,
            "-fpch-instantiate-templates",
        ] + compile_flags(ctx, COPTS, cc_common.create_compilation_context()),
        use_default_shell_env = True,
        mnemonic = "ClangPch",
    )
    context = cc_common.create_compilation_context(headers = depset([output]))
    return [DefaultInfo(files = depset([output])), CcInfo(compilation_context = context)]

precompiled = rule(
    doc = "System headers that most sources read, parsed once. The compiler must be clang.",
    implementation = _precompiled_impl,
    fragments = ["cpp"],
    attrs = {"headers": attr.string_list()},
    toolchains = use_cc_toolchain(),
)
