"""TileLang 0.1.16, through `tilelang_callback_cuda_compile`."""

import concurrent.futures
import functools
import hashlib
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from kiln._compiler import in_this_scope
from kiln._native import Source
from kiln.integrations._host import CUDA_PROBE, Host, Patches

_patches = Patches()
_NVRTC_NAMES = "#ifdef __CUDACC_RTC__\n#include <tl_templates/cuda/nvrtc_std.h>\n#endif\n"


def install() -> None:
    """Routes this process's compiles through Kiln, with TileLang's own toolkit."""
    import tilelang.cache
    from tilelang.autotuner.tuner import AutoTuneImpl, AutoTuner
    from tilelang.cache.kernel_cache import KernelCache
    from tilelang.env import CUDA_HOME
    from tilelang.jit import JITImpl

    if _patches:
        return
    host = Host(
        "TileLang", CUDA_PROBE, {"backend": "nvcc", "fast_math": False}, toolkit=CUDA_HOME or None
    )
    _patches.register("tilelang_callback_cuda_compile", functools.partial(_compile, host))

    # TileLang keeps kernels on disk and in each function, under keys that know no policy.
    for owner, name in ((KernelCache, "_generate_key"), (AutoTuner, "generate_cache_key")):
        _patches.set(owner, name, _stamped(host, getattr(owner, name)))
    for owner, name in (
        (JITImpl, "_kernel_cache"),
        (JITImpl, "_call_form_cache"),
        (AutoTuneImpl, "_tuner_cache"),
    ):
        _patches.set(owner, name, _one_for_each_policy(host, name))

    # Its pools must compile under the policy that their keys were made with.
    pools = {"ThreadPoolExecutor": _Threads, "ProcessPoolExecutor": _Processes}
    futures = SimpleNamespace(**vars(concurrent.futures) | pools)
    for module in (JITImpl.__module__, AutoTuner.__module__):
        _patches.set(sys.modules[module], "concurrent", SimpleNamespace(futures=futures))

    resolve = tilelang.cache._resolve_cache_dispatch

    def resolve_and_report(*args: object, **kwargs: object) -> object:
        resolved = resolve(*args, **kwargs)
        backend = resolved[1].execution_backend.name
        if resolved[1].target.kind.name == "cuda" and backend != "tvm_ffi":
            host.report_bypass(f"the execution backend {backend}")
        return resolved

    _patches.set(tilelang.cache, "_resolve_cache_dispatch", resolve_and_report)


def uninstall() -> None:
    _patches.undo()


class _Threads(concurrent.futures.ThreadPoolExecutor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return super().submit(in_this_scope(function), *args, **kwargs)


class _Processes(concurrent.futures.ProcessPoolExecutor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return super().submit(_installed, in_this_scope(function), *args, **kwargs)


def _installed(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    install()
    return function(*args, **kwargs)


def _stamped(host: Host, own_key: Callable[..., str | None]) -> Callable[..., str | None]:
    def key(*args: object, **kwargs: object) -> str | None:
        own = own_key(*args, **kwargs)
        return own and hashlib.sha256(f"{own}{host.toggles().stamp}".encode()).hexdigest()

    return key


def _one_for_each_policy(host: Host, name: str) -> property:
    """Stands in for an attribute that holds a cache. The object's own stays, for `uninstall`."""

    def get(owner: object) -> object:
        caches, stamp = vars(owner).setdefault(f"_kiln{name}", {}), host.toggles().stamp
        return (
            caches[stamp]
            if stamp in caches
            else caches.setdefault(stamp, type(vars(owner)[name])())
        )

    def replace(owner: object, cache: object) -> None:
        vars(owner).update({name: cache, f"_kiln{name}": {}})

    return property(get, replace)


def _flags(config: Any) -> dict[str, Any]:
    from tilelang.contrib import nvcc

    level = config.get("tl.ptxas_register_usage_level")
    return {
        "fast_math": bool(config.get("tl.enable_fast_math")) or None,
        "lineinfo": True,
        "ptxas_options": None if level is None else f"--register-usage-level={int(level)}",
        "extra_options": [
            # A flag, since the user's own --use_fast_math must be able to follow it.
            "--use_fast_math=false",
            *nvcc.default_compile_options(config.get("tl.device_compile_flags")),
        ],
    }


def _compile(
    host: Host, own_path: Callable[..., object], code: str, target: Any, config: Any = None
) -> object:
    from tilelang.contrib import nvcc

    settings = config or {}
    arch, codes = nvcc.get_target_arch_and_code(target)
    if codes not in (None, [], [f"sm_{arch}"]):
        host.report_bypass("a target with other code than its arch")
        return own_path(code, target, config)

    # NVRTC could precompile the headers, but it makes other code than nvcc, TileLang's default:
    # up to CUDA 13.0 it addresses shared memory with 64 bits. So it takes the user's choice.
    backend = str(settings.get("tl.cuda_compiler", "nvcc"))
    flags = _flags(settings) | {"backend": backend}
    if host.toggles().value("backend", backend) != "nvcc":
        code = _NVRTC_NAMES + code
        flags["device_as_default_execution_space"] = True
    return bytearray(host.compile(Source(code, "tvm_kernels.cu"), f"sm_{arch}", flags).image)
