workspace(name = "kiln")

load("//tools:deps.bzl", "kiln_deps")

kiln_deps()
