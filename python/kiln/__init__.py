"""Kiln compiles, caches, loads and launches generated GPU kernels under one policy.

The functions here share one `Compiler`, which follows changes to the environment.
"""

import atexit
import os
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from typing import Any

from kiln import _native, integrations
from kiln._compiler import (
    BatchItem,
    Compiler,
    Emit,
    SourceLike,
    TargetLike,
    options,
    shared_compiler,
)
from kiln._errors import (
    CompileError,
    CompileWarning,
    DeviceError,
    Error,
    KilnWarning,
    UsageError,
    WrongTypeError,
    warn,
)
from kiln._native import (
    Artifact,
    Bundle,
    Device,
    Explanation,
    Graph,
    Kernel,
    KernelInfo,
    Memory,
    Module,
    Occupancy,
    PreparedLaunch,
    Source,
    synchronize,
)
from kiln._tensor_map import TensorMap, tensor_map

__version__: str = _native.version

__all__ = [
    "Artifact",
    "Bundle",
    "CompileError",
    "CompileWarning",
    "Compiler",
    "Device",
    "DeviceError",
    "Error",
    "Explanation",
    "Graph",
    "Kernel",
    "KernelInfo",
    "KilnWarning",
    "Memory",
    "Module",
    "Occupancy",
    "PreparedLaunch",
    "Source",
    "TensorMap",
    "UsageError",
    "bundle",
    "check_rules",
    "compile",
    "compile_async",
    "compile_many",
    "explain",
    "integrations",
    "link",
    "load",
    "options",
    "synchronize",
    "tensor_map",
]


def compile(
    source: SourceLike, target: TargetLike = None, *, emit: Emit = None, **options: Any
) -> Artifact:
    """Compiles CUDA source, IR or PTX. Keywords are options, such as `arch` or `fast_math`."""
    return shared_compiler().compile(source, target, emit=emit, **options)


def compile_async(
    source: SourceLike, target: TargetLike = None, *, emit: Emit = None, **options: Any
) -> Future[Artifact]:
    """As `compile`, without waiting. Cancelling the future ends the compile."""
    return shared_compiler().compile_async(source, target, emit=emit, **options)


def compile_many(
    sources: Iterable[BatchItem], target: TargetLike = None, **options: Any
) -> list[Artifact]:
    """Compiles side by side, and raises the first failure. A pair gives a source its options."""
    results: list[Artifact] = shared_compiler().compile_many(sources, target, **options)
    return results


def link(sources: Iterable[SourceLike], target: TargetLike = None, **options: Any) -> Artifact:
    """One image from any mix of source, IR, PTX, LTO IR, relocatable cubins and libraries."""
    return shared_compiler().link(sources, target, **options)


def bundle(
    parts: Iterable[SourceLike | Bundle],
    archs: Sequence[str] = (),
    target: TargetLike = None,
    **options: Any,
) -> Bundle:
    """A module for each part. Artifacts and cubins go in as they are; sources are compiled."""
    return shared_compiler().bundle(parts, archs, target, independent=True, **options)


def explain(
    source: SourceLike | list[SourceLike] | None = None, target: TargetLike = None, **options: Any
) -> Explanation:
    """Each value with its origin, the route and its flags."""
    return shared_compiler().explain(source, target, **options)


def check_rules() -> None:
    """Warns of each rule that has matched no kernel so far, or raises under `strict`.

    It also runs when the interpreter exits, but can then only print.
    """
    for message in _native.check_rules():
        warn(message)


@atexit.register
def _check_rules_at_exit() -> None:
    try:
        check_rules()
    except (Error, KilnWarning) as error:
        print(f"kiln: error: {error}", file=sys.stderr)


def load(code: Artifact | Bundle | bytes | os.PathLike[str]) -> Module:
    """Loads on the current device. Bytes or a file hold a bundle, a cubin, PTX or a fatbin."""
    if isinstance(code, Artifact | Bundle):
        return _native.load(code)
    if isinstance(code, bytes):
        return _native.load(Bundle.parse(code))
    if not isinstance(code, str | os.PathLike):
        raise WrongTypeError(
            f"load() takes an artifact, a bundle, bytes or a path, not {type(code).__name__}"
        )
    with open(code, "rb") as file:
        return load(file.read())
