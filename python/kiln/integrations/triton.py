"""Triton 3.6 to 3.9, whose call of ptxas Kiln takes over."""

import dataclasses
import hashlib
import re
from contextvars import ContextVar
from typing import Any

from kiln._compiler import in_this_scope, request, shared_compiler
from kiln._errors import CompileError, UsageError
from kiln._native import Explanation, Source
from kiln.integrations import _dynamo, _inductor
from kiln.integrations._host import Host, Overrides
from kiln.integrations._keys import cache_for_each_policy, with_stamp, without_stamp
from kiln.integrations._patches import Patches
from kiln.integrations._programs import subprocess_for
from kiln.integrations._watch import Watch, watching

_patches = Patches()
# That of the disk key which this thread made last, and so of the kernel that it is compiling.
_stamp_of_key: ContextVar[str] = ContextVar("kiln.triton.stamp")
# A digest of that kernel's Python source, which its PTX is not: that varies with the policy.
_identity: ContextVar[str | None] = ContextVar("kiln.triton.identity", default=None)
_PROBE = Source(".version 7.0 .target sm_80 .address_size 64 .entry probe() { ret; }", "probe.ptx")


def _probe(_: Overrides) -> Explanation:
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
    from triton.runtime import autotuner, jit
    from triton.runtime._async_compile import AsyncCompileMode

    if _patches:
        return
    _patches.set(nvidia, "subprocess", subprocess_for("ptxas"))
    _patches.wrap(nvidia.CUDABackend, "make_ptx", _make_ptx)
    _patches.wrap(nvidia.CUDABackend, "make_cubin", _make_cubin)

    # Triton keeps kernels on disk and in each function, and the autotuner's choices likewise.
    _patches.wrap(compiler, "get_cache_key", _stamp_disk_key)
    _patches.wrap(jit, "compute_cache_key", _stamped)
    _patches.wrap(jit.JITFunction, "_do_compile", _compile_under_current_key)
    _patches.wrap(autotuner, "triton_key", _stamped)
    # A subclass may have put anything in place of the dict, and then keeps that.
    choices = cache_for_each_policy("cache", _stamp, lambda own: {} if type(own) is dict else own)
    _patches.set(autotuner.Autotuner, "cache", choices)

    _patches.wrap(AsyncCompileMode, "submit", _submit)
    _inductor.install(_patches, _host)
    _dynamo.install(_patches, _host)


def uninstall() -> None:
    """Undoes `install`."""
    _patches.undo()


def _stamp() -> str:
    return _host.overrides().stamp


def _stamped(own_key: Any, *args: object, **kwargs: object) -> str:
    return with_stamp(own_key(*args, **kwargs), _stamp())


def _stamp_disk_key(own_key: Any, source: Any, *args: object, **kwargs: object) -> str:
    _stamp_of_key.set(stamp := _stamp())
    # All of an autotuner's configs share it, so that a rule holds whichever of them wins.
    text = getattr(source, "fn", source).src
    _identity.set(hashlib.sha256(text.encode()).hexdigest())
    return with_stamp(own_key(source, *args, **kwargs), stamp)


def _compile_under_current_key(own: Any, function: Any, key: str, *args: Any, **kwargs: Any) -> Any:
    """`preload` passes a key that another run has saved, under that run's policy."""
    return own(function, with_stamp(without_stamp(key), _stamp()), *args, **kwargs)


def _submit(own: Any, mode: Any, key: str, compile: Any, *args: Any, **kwargs: Any) -> Any:
    stamp = _stamp()

    def compile_and_check() -> Any:
        kernel = compile()
        _check_unchanged(stamp, _stamp_of_key.get())
        return kernel

    return own(mode, with_stamp(key, stamp), in_this_scope(compile_and_check), *args, **kwargs)


def _check_unchanged(before: str, after: str) -> None:
    """A change to the environment also reaches a thread whose kernel has its key already."""
    if before != after:
        raise UsageError(
            "Kiln's variables changed while Triton was compiling a kernel on another thread; "
            "wait for such compiles before you change a variable, or use kiln.options"
        )


def _make_ptx(own: Any, backend: Any, ir: str, metadata: Any, options: Any, *more: Any) -> Any:
    """Multiplies and adds are fused, or kept apart, before there is PTX."""
    kernel = re.search(r'^define [^@]*\bptx_kernel [^@]*@"?([^"(]+)', ir, re.MULTILINE)
    overrides = _host.overrides_for(kernel[1], _identity.get()) if kernel else _host.overrides()
    implied = "false" if overrides.value("reference_math", "") == "true" else ""
    if fma := overrides.value("fma", implied):
        options = dataclasses.replace(options, enable_fp_fusion=fma == "true")
    return own(backend, ir, metadata, options, *more)


def _make_cubin(own: Any, backend: Any, ptx: str, metadata: Any, *more: Any) -> Any:
    from triton.runtime.errors import PTXASError

    try:
        name = f"{metadata.get('name', 'kernel')}.ptx"
        with watching(Watch(_host, name, source_identity=_identity.get())):
            cubin = own(backend, ptx, metadata, *more)
    except CompileError as error:
        raise PTXASError(str(error)) from error  # The autotuner skips a config on this one.
    if "hash" in metadata:  # Triton is about to store the cubin under that key.
        _check_unchanged(_stamp_of_key.get(""), _stamp())
    return cubin
