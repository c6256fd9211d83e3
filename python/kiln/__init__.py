"""Kiln compiles, caches, loads and launches generated GPU kernels under one policy.

The functions here share one `Compiler`, which follows changes to the environment.
"""

import os
from collections.abc import Iterable
from typing import Any

from kiln import _native, integrations
from kiln._compiler import Compiler, Emit, SourceLike, TargetLike, options, shared_compiler
from kiln._errors import CompileError, CompileWarning, DeviceError, Error, KilnWarning, UsageError
from kiln._native import Artifact, Bundle, Explanation, Kernel, KernelInfo, Module, Source

__all__ = [
    "Artifact",
    "Bundle",
    "CompileError",
    "CompileWarning",
    "Compiler",
    "DeviceError",
    "Error",
    "Explanation",
    "Kernel",
    "KernelInfo",
    "KilnWarning",
    "Module",
    "Source",
    "UsageError",
    "compile",
    "compile_many",
    "explain",
    "integrations",
    "link",
    "load",
    "options",
]


def compile(
    source: SourceLike, target: TargetLike = None, *, emit: Emit = None, **options: Any
) -> Artifact:
    """Compiles CUDA source, IR or PTX. Keywords are options, such as `arch` or `fast_math`."""
    return shared_compiler().compile(source, target, emit=emit, **options)


def compile_many(
    sources: Iterable[SourceLike], target: TargetLike = None, **options: Any
) -> list[Artifact]:
    """Compiles side by side, and raises the first failure."""
    results: list[Artifact] = shared_compiler().compile_many(sources, target, **options)
    return results


def link(sources: Iterable[SourceLike], target: TargetLike = None, **options: Any) -> Artifact:
    """One image from any mix of source, IR, PTX, LTO IR and relocatable cubins."""
    return shared_compiler().link(sources, target, **options)


def explain(
    source: SourceLike | list[SourceLike] | None = None, target: TargetLike = None, **options: Any
) -> Explanation:
    """Each value with its origin, the route and its flags."""
    return shared_compiler().explain(source, target, **options)


def load(code: Artifact | Bundle | bytes | os.PathLike[str]) -> Module:
    """Loads on the current device. Bytes or a file hold a bundle, a cubin, PTX or a fatbin."""
    if isinstance(code, Artifact | Bundle):
        return _native.load(code)
    if isinstance(code, bytes):
        return _native.load(Bundle.parse(code))
    with open(code, "rb") as file:
        return load(file.read())
