"""Apache TVM 0.24 to 0.27, through `tvm_callback_cuda_compile`."""

import os
import re
from collections.abc import Callable
from typing import Any

from kiln._native import Source
from kiln.integrations._host import CUDA_PROBE, Host, Patches

_patches = Patches()
_host = Host("TVM", CUDA_PROBE)

# What TVM's generated code counts on under NVRTC.
_INTEGERS = [f"cuda::std::{sign}int{bits}_t" for sign in ("u", "") for bits in (8, 16, 32, 64)]
_NAMES = f"""#include <cuda/std/cstdint>
#include <cuda/std/limits>
{" ".join(f"using {name};" for name in _INTEGERS)}
#define __asm__ asm
#define __volatile__ volatile
#ifndef INFINITY
#define INFINITY (::cuda::std::numeric_limits<float>::infinity())
#endif
"""
_TENSOR_MAP = (
    "typedef struct alignas(64) CUtensorMap_st { unsigned long long opaque[16]; } CUtensorMap;\n"
)
_UNDEFINED = [
    f"__CUDA_NO_{kind}_{part}__"
    for kind in ("HALF", "BFLOAT16", "BFLOAT162")
    for part in ("OPERATORS", "CONVERSIONS")
]
_SILENCED = [
    f"__NV_SILENCE_{side}DEPRECATION_{edge}=" for side in ("", "HOST_") for edge in ("BEGIN", "END")
]


def install() -> None:
    """Routes this process's compiles through Kiln. A tuner's pool takes it as its initializer."""
    import tvm.support.nvcc  # noqa: F401  It registers the callback that this replaces.

    if not _patches:
        _patches.register("tvm_callback_cuda_compile", _compile)


def uninstall() -> None:
    _patches.undo()


def _for_nvrtc(code: str) -> str:
    """The guards keep it right when the user picks nvcc."""
    names = _NAMES + (_TENSOR_MAP if "CUtensorMap" in code else "")
    if "<cuda.h>" in code:
        code = re.sub(
            r"(?m)^\s*#include <cuda\.h>\s*$", "#ifndef __CUDACC_RTC__\n\\g<0>\n#endif", code
        )
    return f"#ifdef __CUDACC_RTC__\n{names}#endif\n{code}"


def _flags(uses_nvcc: bool) -> dict[str, Any]:
    level = os.environ.get("TVM_CUDA_PTXAS_REG_LEVEL", "10")
    flags: dict[str, Any] = {
        "fast_math": True,
        "undefine_macro": _UNDEFINED,
        "ptxas_options": ["-v", f"--register-usage-level={level}", "--warn-on-local-memory-usage"],
    }
    if uses_nvcc:
        flags["extra_options"] = ["-O3", "--expt-relaxed-constexpr", "--expt-extended-lambda"]
        flags["debug"] = os.environ.get("TVM_KERNEL_DEBUG") == "1" or None
        return flags
    return flags | {
        "device_as_default_execution_space": True,
        "device_int128": True,
        "define_macro": _SILENCED,
    }


def _why_not_kiln(code: str, uses_nvcc: bool, more: tuple[object, ...]) -> str | None:
    import tvm

    if more:
        return "a compile by a TVM whose callback Kiln does not know"
    if "#include <nvshmem.h>" in code or "#include <nvshmemx.h>" in code:
        return "source that uses NVSHMEM"
    config = tvm.transform.PassContext.current().config
    if uses_nvcc and ("TVM_KERNEL_DUMP" in os.environ or "cuda.kernels_output_dir" in config):
        return "a compile that keeps nvcc's files"
    return None


def _compile(own_path: Callable[..., object], code: str, *more: object) -> object:
    from tvm.support.nvcc import get_target_compute_version
    from tvm.target import Target

    code = str(code)
    uses_nvcc = os.environ.get("TVM_CUDA_COMPILE_MODE", "").lower() == "nvcc"
    if reason := _why_not_kiln(code, uses_nvcc, more):
        handled = ("_EXTRA_OPTS", "_COMPILE_MODE", *(["_NVCC_NO_FAST_MATH"] if uses_nvcc else []))
        _host.report_bypass(reason, handled)
        return own_path(code, *more)
    arch = "sm_" + get_target_compute_version(Target.current(allow_none=True)).replace(".", "")
    source = Source(code if uses_nvcc else _for_nvrtc(code), "tvm_kernels.cu")
    return bytearray(_host.compile(source, arch, _flags(uses_nvcc)).image)
