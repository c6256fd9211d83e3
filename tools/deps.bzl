"""Kiln's external repositories, for WORKSPACE and for Bzlmod."""

load(":cuda.bzl", "local_cuda")
load(":llvm.bzl", "local_llvm")

def kiln_deps():
    """Declares `@kiln_llvm` and `@kiln_cuda`. Other libraries are on the compiler's own path."""
    if not native.existing_rule("kiln_llvm"):
        local_llvm(name = "kiln_llvm")
    if not native.existing_rule("kiln_cuda"):
        local_cuda(name = "kiln_cuda")

def _deps_impl(_ctx):
    local_llvm(name = "kiln_llvm")
    local_cuda(name = "kiln_cuda")

deps = module_extension(implementation = _deps_impl)
