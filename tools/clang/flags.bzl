"""The flags with which Bazel would compile a C++ source, for rules that run clang themselves."""

load("@rules_cc//cc:defs.bzl", "cc_common")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain")

def compile_flags(ctx, copts, context, local_defines = []):
    """Returns the flags, without a source or an output.

    Args:
      ctx: Of a rule or an aspect that uses the C++ toolchain.
      copts: The target's own flags.
      context: The compilation context of the target and its dependencies.
      local_defines: The target's own macros.

    Returns:
      A list of strings.
    """
    toolchain = find_cc_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    variables = cc_common.create_compile_variables(
        feature_configuration = features,
        cc_toolchain = toolchain,
        user_compile_flags = ctx.fragments.cpp.cxxopts + ctx.fragments.cpp.copts + copts,
        include_directories = context.includes,
        quote_include_directories = context.quote_includes,
        system_include_directories = depset(
            transitive = [context.system_includes, context.external_includes],
        ),
        preprocessor_defines = depset(local_defines, transitive = [context.defines]),
        use_pic = True,
    )
    return list(cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-compile",
        variables = variables,
    ))
