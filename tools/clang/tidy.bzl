"""Runs clang-tidy on each C and C++ source with the flags Bazel compiles it with."""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load(":flags.bzl", "compile_flags")

def _tidy_impl(target, ctx):
    if CcInfo not in target or not hasattr(ctx.rule.attr, "srcs"):
        return []
    attrs = ctx.rule.attr
    targets = [target] + getattr(attrs, "deps", []) + getattr(attrs, "implementation_deps", [])
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [each[CcInfo].compilation_context for each in targets],
    )
    copts = [ctx.expand_make_variables("copts", flag, {}) for flag in attrs.copts]

    # Bazel would read each as a shell does.
    defines = [define.replace('\\"', '"') for define in attrs.local_defines]
    cxx_flags = compile_flags(ctx, copts, context, defines)
    flags = {"c": [flag for flag in cxx_flags if not flag.startswith("-std=")], "cc": cxx_flags}
    inputs = depset(ctx.rule.files.srcs + [ctx.file._config], transitive = [context.headers])
    stamps = []
    for src in ctx.rule.files.srcs:
        if src.extension not in flags:
            continue
        stamp = ctx.actions.declare_file("%s.tidy/%s.ok" % (target.label.name, src.path))
        ctx.actions.run_shell(
            inputs = inputs,
            outputs = [stamp],
            command = 'out=$1; shift; "${CLANG_TIDY:-clang-tidy}" --quiet "$@" && touch "$out"',
            arguments = [stamp.path, "--config-file=" + ctx.file._config.path, src.path, "--"] +
                        flags[src.extension],
            use_default_shell_env = True,
            mnemonic = "ClangTidy",
        )
        stamps.append(stamp)
    return [OutputGroupInfo(tidy = depset(stamps))]

tidy = aspect(
    implementation = _tidy_impl,
    fragments = ["cpp"],
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
    toolchains = use_cc_toolchain(),
)
