"""TileLang 0.1.16, whose call of nvcc or NVRTC Kiln takes over."""

import concurrent.futures
import shlex
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from kiln._compiler import request, shared_compiler
from kiln._native import Explanation, Source
from kiln.integrations import _nvrtc, _watch
from kiln.integrations._host import Host, Overrides
from kiln.integrations._keys import cache_for_each_policy, digest_with_stamp
from kiln.integrations._patches import Patches
from kiln.integrations._pools import executors
from kiln.integrations._programs import subprocess_for

_patches = Patches()
_PROBE = Source('extern "C" __global__ void probe() {}', "probe.cu")


def _compiler_for(overrides: Overrides) -> str | None:
    """The one that the user's options ask for. Only NVRTC has reference_math."""
    implied = "nvrtc" if overrides.value("reference_math", "") == "true" else "auto"
    named = overrides.value("backend", "auto")
    return {"nvcc": "nvcc", "nvrtc": "nvrtc"}.get(implied if named == "auto" else named)


def _probe(overrides: Overrides) -> Explanation:
    from tilelang.env import CUDA_HOME

    flags = {"backend": _compiler_for(overrides) or "nvcc", "fast_math": False}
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
    # Under an option, Kiln's cache replaces this one, which knows neither policies nor headers.
    for name in ("load", "save"):
        _patches.wrap(CUDABinaryCache, name, _only_if_plain)

    # TileLang keeps kernels on disk and in each function, under keys that know no policy.
    for owner, name in ((KernelCache, "_generate_key"), (AutoTuner, "generate_cache_key")):
        _patches.wrap(owner, name, _stamped)
    for owner, name in (
        (JITImpl, "_kernel_cache"),
        (JITImpl, "_call_form_cache"),
        (AutoTuneImpl, "_tuner_cache"),
    ):
        caches = cache_for_each_policy(name, _stamp_with_headers, lambda own: type(own)())
        _patches.set(owner, name, caches)

    # Its pools must compile under the policy that their keys were made with.
    futures = SimpleNamespace(**vars(concurrent.futures) | executors("tilelang", _patches))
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
    """Undoes `install`."""
    _patches.undo()


def _users_headers() -> list[Path]:
    """The files and folders that pre_include and include_path name."""
    lists = [
        value for name, value in _host.overrides().values if name in ("pre_include", "include_path")
    ]
    return [Path(path) for paths in lists for path in shlex.split(paths)]


def _stamp_with_headers() -> str:
    """For the caches that a launch goes through, which must answer until a header is edited."""
    files = [file for path in _users_headers() for file in (path, *path.glob("**/*"))]
    changes = "".join(f" {file.stat().st_ctime_ns}" for file in files if file.is_file())
    return _host.overrides().stamp + changes


def _stamped(own_key: Callable[..., str | None], *args: object, **kwargs: object) -> str | None:
    own = own_key(*args, **kwargs)
    # Only Kiln's cache knows all that a header includes. A new key leaves the answer to that.
    stamp = uuid.uuid4().hex if _users_headers() else _host.overrides().stamp
    return own and digest_with_stamp(own, stamp)


def _only_if_plain(own: Callable[..., object], *args: object, **kwargs: object) -> object:
    return None if _host.overrides().stamp else own(*args, **kwargs)


def _compile(own_path: Callable[..., object], code: str, target: Any, config: Any = None) -> object:
    from tilelang import tvm

    # NVRTC makes other code than nvcc, TileLang's default, so only the user's choice leads to it.
    if (compiler := _compiler_for(_host.overrides())) is not None:
        config = {**(config or {}), "tl.cuda_compiler": compiler}
    keeps_files = "cuda.kernels_output_dir" in tvm.transform.PassContext.current().config
    with _watch.watching(_watch.Watch(_host, "" if keeps_files else "tvm_kernels.cu")):
        return own_path(code, target, config)
