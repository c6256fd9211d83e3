"""TileLang 0.1.16, whose call of nvcc or NVRTC Kiln takes over."""

import concurrent.futures
import hashlib
import shlex
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from kiln._compiler import in_this_scope, request, shared_compiler
from kiln._native import Explanation, Source
from kiln.integrations import _nvrtc, _watch
from kiln.integrations._host import Host, Toggles
from kiln.integrations._patches import Patches
from kiln.integrations._pools import in_another_process
from kiln.integrations._programs import subprocess_for

_patches = Patches()
_PROBE = Source('extern "C" __global__ void probe() {}', "probe.cu")


def _compiler_for(toggles: Toggles) -> str | None:
    """The one that the user's options ask for. Only NVRTC has reference_math."""
    implied = "nvrtc" if toggles.value("reference_math", "") == "true" else "auto"
    named = toggles.value("backend", "auto")
    return {"nvcc": "nvcc", "nvrtc": "nvrtc"}.get(implied if named == "auto" else named)


def _probe(toggles: Toggles) -> Explanation:
    from tilelang.env import CUDA_HOME

    flags = {"backend": _compiler_for(toggles) or "nvcc", "fast_math": False}
    compiler = shared_compiler(False, (("toolkit", CUDA_HOME or None),))
    return compiler._native.explain([_PROBE], request("sm_80", None, {}, flags))


_host = Host("TileLang", "nvcc", _probe)


def install() -> None:
    """Routes this process's compiles through Kiln, and those of TileLang's pools."""
    import tilelang.cache
    from tilelang.autotuner.tuner import AutoTuneImpl, AutoTuner
    from tilelang.cache.cuda_binary_cache import CUDABinaryCache
    from tilelang.cache.kernel_cache import KernelCache
    from tilelang.contrib import nvcc
    from tilelang.jit import JITImpl

    if _patches:
        return
    _nvrtc.intercept()
    _patches.set(nvcc, "subprocess", subprocess_for("nvcc"))
    _patches.register("tilelang_callback_cuda_compile", _compile)
    # Kiln's cache takes the place of this one, which knows neither policies nor headers.
    for name in ("load", "save"):
        _patches.set(CUDABinaryCache, name, staticmethod(lambda *_, **__: None))

    # TileLang keeps kernels on disk and in each function, under keys that know no policy.
    for owner, name in ((KernelCache, "_generate_key"), (AutoTuner, "generate_cache_key")):
        _patches.set(owner, name, _stamped(getattr(owner, name)))
    for owner, name in (
        (JITImpl, "_kernel_cache"),
        (JITImpl, "_call_form_cache"),
        (AutoTuneImpl, "_tuner_cache"),
    ):
        _patches.set(owner, name, _one_for_each_policy(name))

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
            _host.report_unhooked(f"TileLang's execution backend {backend} has no callback")
        return resolved

    _patches.set(tilelang.cache, "_resolve_cache_dispatch", resolve_and_report)


def uninstall() -> None:
    _patches.undo()


class _Threads(concurrent.futures.ThreadPoolExecutor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return super().submit(in_this_scope(function), *args, **kwargs)


class _Processes(concurrent.futures.ProcessPoolExecutor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return super().submit(in_another_process("tilelang", function), *args, **kwargs)


def _users_headers() -> list[Path]:
    """The files and folders that pre_include and include_path name."""
    lists = [
        value for name, value in _host.toggles().values if name in ("pre_include", "include_path")
    ]
    return [Path(path) for paths in lists for path in shlex.split(paths)]


def _stamp_with_headers() -> str:
    """For the caches that a launch goes through, which must answer until a header is edited."""
    files = [file for path in _users_headers() for file in (path, *path.glob("**/*"))]
    changes = [file.stat().st_ctime_ns for file in files if file.is_file()]
    return f"{_host.toggles().stamp}{changes}"


def _stamped(own_key: Callable[..., str | None]) -> Callable[..., str | None]:
    def key(*args: object, **kwargs: object) -> str | None:
        own = own_key(*args, **kwargs)
        # Only Kiln's cache knows all that a header includes. A new key leaves the answer to that.
        stamp = uuid.uuid4().hex if _users_headers() else _host.toggles().stamp
        return own and hashlib.sha256(f"{own}-kiln-{stamp}".encode()).hexdigest()

    return key


def _one_for_each_policy(name: str) -> property:
    """Stands in for an attribute that holds a cache. The object's own stays, for `uninstall`."""

    def get(owner: object) -> object:
        caches, stamp = vars(owner).setdefault(f"_kiln{name}", {}), _stamp_with_headers()
        return (
            caches[stamp]
            if stamp in caches
            else caches.setdefault(stamp, type(vars(owner)[name])())
        )

    def replace(owner: object, cache: object) -> None:
        vars(owner).update({name: cache, f"_kiln{name}": {}})

    return property(get, replace)


def _compile(own_path: Callable[..., object], code: str, target: Any, config: Any = None) -> object:
    from tilelang import tvm

    # NVRTC makes other code than nvcc, TileLang's default, so only the user's choice leads to it.
    if (compiler := _compiler_for(_host.toggles())) is not None:
        config = {**(config or {}), "tl.cuda_compiler": compiler}
    keeps_files = "cuda.kernels_output_dir" in tvm.transform.PassContext.current().config
    with _watch.watching(_watch.Watch(_host, "" if keeps_files else "tvm_kernels.cu")):
        return own_path(code, target, config)
