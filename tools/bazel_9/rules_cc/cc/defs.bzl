"""As much of rules_cc as Kiln and its example hosts use, for Bazel 9 with no registry.

Every object is optimised and position independent, and a program links all that it depends on.
"""

load(":compiler.bzl", "COMPILER", "LIBRARY_FOLDER")

CcInfo = provider(
    "What a target gives to those that depend on it.",
    fields = ["headers", "compile_flags", "link_inputs", "link_flags"],
)
cc_common = None

def _collect(field, own, targets):
    return depset(own, transitive = [getattr(target[CcInfo], field) for target in targets])

def _expand(ctx, flags):
    inputs = ctx.attr.additional_linker_inputs
    return [ctx.expand_location(flag, inputs).replace('\\"', '"') for flag in flags]

def _headers_under_prefix(ctx, package):
    """Returns links to the headers under the names by which others include them, and their folder."""
    folder = "_virtual_includes/" + ctx.label.name
    strip = ctx.attr.strip_include_prefix
    links = []
    for header in ctx.files.hdrs:
        name = header.owner.name
        if strip.startswith("/"):
            name = header.owner.package + "/" + name
        name = name.removeprefix(strip.strip("/") + "/")
        links.append(ctx.actions.declare_file("/".join([folder, ctx.attr.include_prefix or ".", name])))
        ctx.actions.symlink(output = links[-1], target_file = header)
    return links, "/".join([ctx.bin_dir.path, package, folder])

def _compile(ctx):
    root = ctx.label.workspace_root or "."
    package = root + "/" + ctx.label.package
    built = [file for file in ctx.files.srcs if file.basename.endswith((".a", ".so", ".so.1"))]
    sources = [file for file in ctx.files.srcs if file.extension in ("c", "cc", "cpp")]
    headers = ctx.files.hdrs + ctx.files.textual_hdrs
    headers += [file for file in ctx.files.srcs if file not in built and file not in sources]
    search = "-isystem" if ctx.label.workspace_root else "-I"
    flags = ["-iquote" + root, "-iquote%s/%s" % (ctx.bin_dir.path, root)]
    flags += ["-isystem%s/%s" % (package, folder) for folder in ctx.attr.includes]
    flags += ["-D" + define for define in _expand(ctx, ctx.attr.defines)]
    if ctx.attr.include_prefix or ctx.attr.strip_include_prefix:
        links, folder = _headers_under_prefix(ctx, package)
        headers += links
        flags.append(search + folder)

    every = ctx.attr.deps + ctx.attr.implementation_deps
    own_flags = ["-D" + define for define in _expand(ctx, ctx.attr.local_defines)]
    own_flags += _collect("compile_flags", flags, every).to_list() + ctx.attr.copts
    objects = []
    for source in sources:
        objects.append(ctx.actions.declare_file("_objs/%s/%s.o" % (ctx.label.name, source.owner.name)))
        ctx.actions.run(
            executable = COMPILER,
            arguments = ["-O1", "-fPIC", "-c", source.path, "-o", objects[-1].path] + own_flags,
            inputs = _collect("headers", headers + [source], every),
            outputs = objects[-1:],
            use_default_shell_env = True,
            mnemonic = "CppCompile",
        )
    return CcInfo(
        headers = _collect("headers", headers, ctx.attr.deps),
        compile_flags = _collect("compile_flags", flags, ctx.attr.deps),
        link_inputs = _collect("link_inputs", objects + built, every),
        link_flags = _collect("link_flags", _expand(ctx, ctx.attr.linkopts), every),
    )

def _runfiles(ctx):
    targets = ctx.attr.data + ctx.attr.deps + ctx.attr.implementation_deps
    return ctx.runfiles(ctx.files.data).merge_all([target[DefaultInfo].default_runfiles for target in targets])

def _library_impl(ctx):
    info = _compile(ctx)
    return [info, DefaultInfo(files = info.link_inputs, runfiles = _runfiles(ctx))]

def _program_impl(ctx):
    info = _compile(ctx)
    output = ctx.actions.declare_file(ctx.label.name)

    # lld finds a symbol in an archive wherever that stands.
    arguments = ["-fuse-ld=lld", "-o", output.path, "-Wl,--as-needed,-rpath," + LIBRARY_FOLDER]
    arguments += ["-shared"] if ctx.attr.linkshared else []
    arguments += [file.path for file in info.link_inputs.to_list()] + info.link_flags.to_list()
    ctx.actions.run(
        executable = COMPILER,
        arguments = arguments + ["-l:libstdc++.a", "-lm", "-shared-libgcc", "-pthread"],
        inputs = depset(ctx.files.additional_linker_inputs, transitive = [info.link_inputs]),
        outputs = [output],
        use_default_shell_env = True,
        mnemonic = "CppLink",
    )
    return [info, DefaultInfo(executable = output, runfiles = _runfiles(ctx))]

_FILES = ["additional_linker_inputs", "data", "hdrs", "srcs", "textual_hdrs"]
_ATTRIBUTES = (
    {name: attr.label_list(allow_files = True) for name in _FILES} |
    {name: attr.label_list(providers = [CcInfo]) for name in ["deps", "implementation_deps"]} |
    {name: attr.string_list() for name in ["copts", "defines", "includes", "linkopts", "local_defines"]} |
    {name: attr.string() for name in ["include_prefix", "strip_include_prefix"]} |
    {name: attr.bool() for name in ["alwayslink", "linkshared", "linkstatic"]}
)

cc_library = rule(_library_impl, attrs = _ATTRIBUTES)
cc_binary = rule(_program_impl, attrs = _ATTRIBUTES, executable = True)
cc_test = rule(_program_impl, attrs = _ATTRIBUTES, test = True)
