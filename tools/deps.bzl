"""Kiln's external repositories, for WORKSPACE and for Bzlmod."""

load(":llvm.bzl", "local_llvm")

def kiln_deps():
    """Declares `@kiln_llvm`. The other libraries are headers on the compiler's own path."""
    if not native.existing_rule("kiln_llvm"):
        local_llvm(name = "kiln_llvm")

deps = module_extension(implementation = lambda _ctx: local_llvm(name = "kiln_llvm"))
