"""Triton 3.6 to 3.9, whose call of ptxas Kiln takes over."""

import dataclasses
import functools
import re
from typing import Any

from kiln._compiler import in_this_scope, request, shared_compiler
from kiln._errors import CompileError
from kiln._native import Explanation, Source
from kiln.integrations import _inductor
from kiln.integrations._host import Host, Toggles
from kiln.integrations._patches import Patches
from kiln.integrations._programs import subprocess_for
from kiln.integrations._watch import Watch, watching

_patches = Patches()
_PROBE = Source(".version 7.0 .target sm_80 .address_size 64 .entry probe() { ret; }", "probe.ptx")


def _probe(_: Toggles) -> Explanation:
    from triton import knobs

    compiler = shared_compiler(False, (("ptxas_program", knobs.nvidia.ptxas.path),))
    return compiler._native.explain([_PROBE], request("sm_80", None, {}))


def _reword(message: str) -> str:
    return re.sub(
        r"(reference_math=true \(.*\)) has no effect: .*",
        r"\1 only turns fma off: Triton has chosen its approximate functions before Kiln's stage",
        message,
    )


_host = Host("Triton", "ptxas", _probe, _reword)


def install() -> None:
    """Routes this process's compiles through Kiln, and those of Inductor's processes."""
    from triton.backends.nvidia import compiler as nvidia
    from triton.compiler import compiler
    from triton.runtime import jit
    from triton.runtime._async_compile import AsyncCompileMode

    if _patches:
        return
    backend = nvidia.CUDABackend
    make_ptx, make_cubin, submit = backend.make_ptx, backend.make_cubin, AsyncCompileMode.submit
    _patches.set(nvidia, "subprocess", subprocess_for("ptxas"))
    _patches.set(backend, "make_ptx", functools.partialmethod(_make_ptx, make_ptx))
    _patches.set(backend, "make_cubin", functools.partialmethod(_make_cubin, make_cubin))

    # Triton has two keys: that of the disk, and that of each function.
    for module, name in ((compiler, "get_cache_key"), (jit, "compute_cache_key")):
        _patches.set(module, name, functools.partial(_stamped, getattr(module, name)))

    def submit_in_scope(mode: object, key: object, compile: Any, *more: Any, **named: Any) -> Any:
        return submit(mode, key, in_this_scope(compile), *more, **named)

    _patches.set(AsyncCompileMode, "submit", submit_in_scope)
    _inductor.install(_patches, _host)


def uninstall() -> None:
    _patches.undo()


def _stamped(own_key: Any, *args: object, **kwargs: object) -> str:
    return f"{own_key(*args, **kwargs)}-kiln-{_host.toggles().stamp}"


def _make_ptx(backend: Any, own: Any, ir: str, metadata: Any, options: Any, *more: Any) -> Any:
    """Multiplies and adds are fused, or kept apart, before there is PTX."""
    toggles = _host.toggles()
    implied = "false" if toggles.value("reference_math", "") == "true" else ""
    if fma := toggles.value("fma", implied):
        options = dataclasses.replace(options, enable_fp_fusion=fma == "true")
    return own(backend, ir, metadata, options, *more)


def _make_cubin(backend: Any, own: Any, ptx: str, metadata: Any, *more: Any) -> Any:
    from triton.runtime.errors import PTXASError

    try:
        with watching(Watch(_host, f"{metadata.get('name', 'kernel')}.ptx")):
            return own(backend, ptx, metadata, *more)
    except CompileError as error:
        raise PTXASError(str(error)) from error  # The autotuner skips a config on this one.
