"""The public surface. Each header's first line says why it is here."""

RUNTIME_HEADERS = [
    "//artifact:artifact.h",
    "//artifact:bundle.h",
    "//runtime:device.h",
    "//runtime:graph.h",
    "//runtime:kernel.h",
    "//runtime:launch_config.h",
    "//runtime:memory.h",
    "//runtime:module.h",
    "//runtime:tensor_map.h",
    "//support:environment.h",
    "//support:result.h",
]

COMPILER_HEADERS = [
    "//codegen:compiler.h",
    "//codegen:explanation.h",
    "//codegen:inventory.h",
    "//codegen:source.h",
    "//config:option.h",
    "//config:target.h",
]
