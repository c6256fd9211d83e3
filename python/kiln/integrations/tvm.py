"""Apache TVM from 0.25, whose call of NVRTC or nvcc Kiln takes over."""

import dataclasses
import json
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from kiln.integrations import _nvrtc
from kiln.integrations._host import Host
from kiln.integrations._patches import Patches
from kiln.integrations._programs import subprocess_for
from kiln.integrations._watch import Watch, watching

_patches = Patches()
_host = Host("TVM", "nvrtc")


@dataclasses.dataclass
class _Build:
    """TVM's making of one device module. Only this step is told the target."""

    attributes: dict[str, Any]
    has_compiled: bool = False


_build: ContextVar[_Build | None] = ContextVar("kiln.tvm.build", default=None)


def install() -> None:
    """Routes this process's compiles through Kiln. A tuner's pool takes it as its initializer."""
    import tvm.support.nvcc
    import tvm_ffi

    if _patches:
        return
    _nvrtc.intercept()
    _patches.set(tvm.support.nvcc, "subprocess", subprocess_for("nvcc"))
    _patches.register("tvm_callback_cuda_compile", _compile)
    for kind in ("cuda", "nvptx"):
        if tvm_ffi.get_global_func(f"target.build.{kind}", allow_missing=True) is not None:
            _patches.register(f"target.build.{kind}", _build_module)


def uninstall() -> None:
    """Undoes `install`."""
    _patches.undo()


def _attributes(target: Any) -> dict[str, Any]:
    every = {} if target is None else json.loads(str(target))
    return {name: value for name, value in every.items() if name.startswith("feature.kiln.")}


def _build_module(own_path: Callable[..., object], module: Any, target: Any, *more: Any) -> object:
    build = _Build(_attributes(target))
    token = _build.set(build)
    try:
        built = own_path(module, target, *more)
    finally:
        _build.reset(token)
    if not build.has_compiled:
        reason = (
            "TVM's nvptx target has no callback"
            if target.kind.name == "nvptx"
            else "with no CUDA driver, TVM keeps the source, and compiles it where it is loaded"
        )
        _host.report_bypass(reason, build.attributes)
    return built


def _compile(own_path: Callable[..., Any], *arguments: object) -> object:
    import tvm

    build = _build.get() or _Build(_attributes(tvm.target.Target.current(allow_none=True)))
    build.has_compiled = True
    # TVM links these itself, which decides the registers.
    if "#include <nvshmem" in str(arguments[0]):
        _host.report_unhooked("the source uses NVSHMEM", build.attributes)
        return own_path(*arguments)
    keeps_files = "cuda.kernels_output_dir" in tvm.transform.PassContext.current().config
    name = "" if keeps_files else "tvm_kernels.cu"
    # TVM's fatbin holds one cubin and no PTX.
    with watching(Watch(_host, name, build.attributes, cubin_serves_as_fatbin=not keeps_files)):
        result = own_path(*arguments)
    if isinstance(result, bytes | bytearray):
        return result
    # With `backend_config`, the callback also says what it has made.
    image, kind = result
    return [image, {b"\x7fE": "cubin", b"//": "ptx"}.get(bytes(image)[:2], kind)]
