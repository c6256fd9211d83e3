"""A unity build compiles a target's sources in one folder as one file, which is much faster.

Most of a compile goes into the headers and templates that every source repeats. The price is that
names in unnamed namespaces must differ within a folder.
"""

def _when_unity(values, otherwise):
    return select({Label("//tools:is_unity_build"): values, "//conditions:default": otherwise})

def _joined_impl(ctx):
    ctx.actions.run_shell(
        inputs = ctx.files.srcs,
        outputs = [ctx.outputs.out],
        command = 'out=$1; shift; for file; do echo "#line 1 \\"$file\\""; cat "$file"; done >"$out"',
        arguments = [ctx.outputs.out.path] + [file.path for file in ctx.files.srcs],
        mnemonic = "JoinSources",
    )

_joined = rule(
    implementation = _joined_impl,
    attrs = {"out": attr.output(), "srcs": attr.label_list(allow_files = True)},
)

def unity_sources(name, srcs):
    """Declares the joined files of a target.

    Args:
      name: The target's.
      srcs: Its sources.

    Returns:
      The value for its `srcs`, and flags to add to its `copts`.
    """
    by_folder = {}
    for src in [src for src in srcs if src.endswith(".cc")]:
        by_folder.setdefault(src[:src.rfind("/") + 1], []).append(src)
    joined = [src for src in srcs if not src.endswith(".cc")]
    flags = []
    root = native.package_relative_label(":all").workspace_root or "."
    for folder, files in by_folder.items():
        if len(files) > 1:
            out = "%s%s.unity.cc" % (folder, name)
            _joined(name = out + ".join", srcs = files, out = out, tags = ["manual"])
            files = [out]

            # The joined file is not beside the headers that it includes by their bare names.
            flags.append("-iquote%s/%s/%s" % (root, native.package_name(), folder))
        joined += files
    return _when_unity(joined, srcs), _when_unity(flags, [])
