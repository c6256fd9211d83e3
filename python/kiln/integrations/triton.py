"""Triton 3.6, whose last stage, PTX to cubin, Kiln takes over."""

import dataclasses
import functools
from typing import Any

from kiln._compiler import in_this_scope
from kiln._errors import CompileError
from kiln._native import Source
from kiln.integrations._host import Host, Patches

_patches = Patches()
_PROBE = Source(".version 7.0 .target sm_80 .address_size 64 .entry probe() { ret; }", "probe.ptx")


def install() -> None:
    """Routes this process's compiles through Kiln, with Triton's own ptxas."""
    from triton import knobs
    from triton.compiler import compiler
    from triton.runtime import jit
    from triton.runtime._async_compile import AsyncCompileMode

    if _patches:
        return
    earlier = knobs.runtime.add_stages_inspection_hook
    _patches.set(knobs.runtime, "add_stages_inspection_hook", functools.partial(_hook, earlier))

    # Triton leaves the hook out of both its keys: that of the disk, and that of each function.
    host = _host(knobs.nvidia.ptxas.path)
    for module, name in ((compiler, "get_cache_key"), (jit, "compute_cache_key")):
        _patches.set(module, name, functools.partial(_stamped, host, getattr(module, name)))

    submit = AsyncCompileMode.submit
    _patches.set(
        AsyncCompileMode,
        "submit",
        lambda mode, key, compile, finish: submit(mode, key, in_this_scope(compile), finish),
    )


def uninstall() -> None:
    _patches.undo()


@functools.cache
def _host(ptxas: str) -> Host:
    return Host("Triton", _PROBE, ptxas_program=ptxas)


def _stamped(host: Host, own_key: Any, *args: object, **kwargs: object) -> str:
    return f"{own_key(*args, **kwargs)}-kiln-{host.toggles().stamp}"


def _flags(options: Any) -> dict[str, Any]:
    from triton import knobs

    flags = ["-v", *(options.ptx_options or "").split()]
    no_lines, no_optimising = knobs.compilation.disable_line_info, knobs.nvidia.disable_ptxas_opt
    debug = no_optimising and not no_lines
    return {
        "debug": debug or None,
        "lineinfo": not debug,
        "fma": options.enable_fp_fusion,
        "optimization_level": 0 if no_optimising else None,
        "ptxas_options": [*flags, "-suppress-debug-info"] if no_lines else flags,
    }


def _hook(earlier: Any, *arguments: Any) -> object:
    # Later releases also call it with no arguments, for a part of their key.
    if not arguments:
        return earlier() if earlier else ("kiln", "kiln")
    backend, stages, options = arguments[:3]
    if backend.target.backend == "cuda":
        _replace_stages(backend, stages, options)
    return earlier(*arguments) if earlier else None


def _replace_stages(backend: Any, stages: dict[str, Any], options: Any) -> None:
    from triton import knobs
    from triton.backends.nvidia.compiler import get_ptxas, sm_arch_from_capability
    from triton.runtime.errors import PTXASError

    capability = backend.target.arch
    host = _host(get_ptxas(capability).path)
    if fma := host.toggles().value("fma", ""):
        # Multiplies and adds are fused, or kept apart, before there is PTX.
        changed = dataclasses.replace(options, enable_fp_fusion=fma == "true")
        stages["ptx"] = lambda ir, metadata: backend.make_ptx(ir, metadata, changed, capability)

    def assemble(ptx: str, metadata: dict[str, Any]) -> bytes:
        source = Source(ptx, f"{metadata.get('name', 'kernel')}.ptx")
        try:
            artifact = host.compile(source, sm_arch_from_capability(capability), _flags(options))
        except CompileError as error:
            raise PTXASError(str(error)) from error  # The autotuner skips a config on this one.
        if knobs.nvidia.dump_ptxas_log:
            print(artifact.log)
        return artifact.image

    stages["cubin"] = assemble
