"""Compiles kernels at build time, and checks their budgets at test time."""

load("@rules_cc//cc:defs.bzl", "cc_library")

_SettingInfo = provider("The value of a build flag.", fields = ["value"])

def _setting_impl(ctx):
    return [_SettingInfo(value = ctx.build_setting_value)]

string_flag = rule(implementation = _setting_impl, build_setting = config.string(flag = True))
list_flag = rule(
    implementation = _setting_impl,
    build_setting = config.string_list(flag = True, repeatable = True),
)

_ATTRIBUTES = {
    "archs": attr.string_list(mandatory = True, allow_empty = False, doc = "compute_90 adds PTX."),
    "hdrs": attr.label_list(allow_files = True, doc = "Included beside a source or from the root."),
    "independent": attr.bool(doc = "Makes a module of each source, and links none of them."),
    "kernels": attr.string_list(doc = "Name expressions of template kernels."),
    "srcs": attr.label_list(mandatory = True, allow_empty = False, allow_files = True),
    "target": attr.string(doc = "Target attributes, such as 'cuda -fast_math=0'."),
    "_fast_math": attr.label(default = "//:fast_math"),
    "_options": attr.label(default = "//:options"),
    "_toolkit": attr.label(default = "@kiln_cuda//:toolkit"),
}

def _link_arguments(ctx, path_of):
    """`kiln link` or `kiln bundle` with nothing of the user's: no kiln.toml, no cache, only the declared toolkit."""
    marker = [file for file in ctx.files._toolkit if file.basename == "BUILD.bazel"][0]
    settings = ["toolkit=" + path_of(marker).rpartition("/")[0], "cache=false", "workers=2"]
    roots = {}
    for header in ctx.files.hdrs:
        within = header.short_path.split("/", 2)[2] if header.owner.repo_name else header.short_path
        roots[path_of(header).removesuffix(within) or "."] = True
    settings += ["include_path=" + root for root in roots]
    if ctx.attr._fast_math[_SettingInfo].value:
        settings.append("fast_math=" + ctx.attr._fast_math[_SettingInfo].value)
    arguments = ["bundle"] if ctx.attr.independent else ["link", "--emit", "bundle"]
    arguments += [path_of(file) for file in ctx.files.srcs] + ["--config", "/dev/null"]
    for flag, values in [
        ("--target", [ctx.attr.target] if ctx.attr.target else []),
        ("--arch", ctx.attr.archs),
        ("--kernel", ctx.attr.kernels),
        ("--set", settings + ctx.attr._options[_SettingInfo].value),
    ]:
        for value in values:
            arguments += [flag, value]
    return arguments

_HEADER = """\
#pragma once

#include <string_view>

// The bytes of a bundle, for kiln::Bundle::Parse.
std::string_view {function}();
"""

_EMBED = r"""
{
  echo '#include <string_view>'
  echo "std::string_view $3() { static const char bytes[] ="
  od -An -v -to1 "$1" | sed 's/ /\\/g; s/.*/"&"/'
  echo '; return {bytes, sizeof(bytes) - 1}; }'
} >"$2"
"""

def _bundle_impl(ctx):
    ctx.actions.run(
        executable = ctx.executable._kiln,
        arguments = _link_arguments(ctx, lambda file: file.path) + ["-o", ctx.outputs.bundle.path],
        inputs = ctx.files.srcs + ctx.files.hdrs + ctx.files._toolkit,
        outputs = [ctx.outputs.bundle],
        mnemonic = "KilnCompile",
        progress_message = "Compiling kernels %{label}",
    )
    ctx.actions.run_shell(
        command = _EMBED,
        arguments = [ctx.outputs.bundle.path, ctx.outputs.source.path, ctx.attr.function],
        inputs = [ctx.outputs.bundle],
        outputs = [ctx.outputs.source],
        mnemonic = "KilnEmbed",
    )
    ctx.actions.write(ctx.outputs.header, _HEADER.format(function = ctx.attr.function))

_bundle = rule(
    implementation = _bundle_impl,
    attrs = _ATTRIBUTES | {
        "bundle": attr.output(),
        "function": attr.string(),
        "header": attr.output(),
        "source": attr.output(),
        "_kiln": attr.label(default = "//cli:kiln", executable = True, cfg = "exec"),
    },
)

def kiln_kernels(name, srcs, archs, hdrs = [], target = "", kernels = [], function = None, independent = False, **kwargs):
    """Links `srcs` into NAME.kiln, and makes a `cc_library` that holds it.

    Args:
      name: The library. Its header is NAME.h.
      srcs: CUDA source, IR or PTX.
      archs: One image each; a compute_ arch adds PTX.
      hdrs: The headers that the sources include, other than the toolkit's.
      target: Target attributes, such as "cuda -fast_math=0".
      kernels: Name expressions of template kernels.
      function: The function that returns the bundle's bytes; NAME_bundle by default.
      independent: Makes a module of each source instead of linking them. Finished cubins and
        other bundles may then be among `srcs`.
      **kwargs: Common attributes, such as visibility.
    """
    _bundle(
        name = name + "_bundle",
        srcs = srcs,
        hdrs = hdrs,
        archs = archs,
        target = target,
        kernels = kernels,
        independent = independent,
        function = function or name.replace("-", "_").replace("/", "_") + "_bundle",
        bundle = name + ".kiln",
        header = name + ".h",
        source = name + ".cc",
        **kwargs
    )
    cc_library(
        name = name,
        srcs = [name + ".cc"],
        hdrs = [name + ".h"],
        copts = ["-std=c++20"],
        deps = [Label("//:runtime")],
        **kwargs
    )

def _command(words):
    return " ".join(["'%s'" % word.replace("'", "'\\''") for word in words])

def _kernel_test_impl(ctx):
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    bundle = ' "$TEST_TMPDIR/kernels.kiln"'
    link = [ctx.executable._kiln.short_path] + _link_arguments(ctx, lambda file: file.short_path)
    limits = [str(ctx.attr.max_registers), str(ctx.attr.max_shared_bytes)]
    ctx.actions.write(script, "\n".join([
        "#!/bin/sh -e",
        _command(link + ["-o"]) + bundle,
        _command([ctx.executable._budget.short_path] + limits) + bundle,
        "",
    ]), is_executable = True)
    runfiles = ctx.runfiles(ctx.files.srcs + ctx.files.hdrs + ctx.files._toolkit).merge_all(
        [tool[DefaultInfo].default_runfiles for tool in [ctx.attr._kiln, ctx.attr._budget]],
    )
    return [DefaultInfo(executable = script, runfiles = runfiles)]

kiln_kernel_test = rule(
    doc = "Checks, with no GPU, that kernels compile for each arch and stay within a budget.",
    implementation = _kernel_test_impl,
    test = True,
    attrs = _ATTRIBUTES | {
        "max_registers": attr.int(default = 255),
        "max_shared_bytes": attr.int(default = 48 * 1024, doc = "Static bytes of a kernel."),
        "_budget": attr.label(default = "//tools:budget", executable = True, cfg = "target"),
        "_kiln": attr.label(default = "//cli:kiln", executable = True, cfg = "target"),
    },
)
