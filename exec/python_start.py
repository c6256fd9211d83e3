# libkiln_preload.so runs this in every Python under `kiln exec`, behind a copy of _after_import.py.
# It installs each hook once its host is imported. It must work in Python 3.6, and start quickly.

import importlib
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    from kiln.integrations._after_import import after_import

_HOSTS = ("tilelang", "triton", "tvm")

# These packages read the place of their cache from os.environ, and not through the C library.
_CACHE_VARIABLES = {
    "cupy": "CUPY_CACHE_DIR",
    "deep_gemm": "DG_JIT_CACHE_DIR",
    "flashinfer": "FLASHINFER_WORKSPACE_BASE",
    "jax": "JAX_ENABLE_COMPILATION_CACHE",
    "numba": "NUMBA_CACHE_DIR",
    "sglang": "SGLANG_DG_CACHE_DIR",
    "tinygrad": "CACHEDB",
    "torch.utils.cpp_extension": "TORCH_EXTENSIONS_DIR",
    "tvm_ffi": "TVM_FFI_CACHE_DIR",
}


def _install_hook(host: "ModuleType") -> None:
    # TileLang brings a TVM of its own, whose callback it does not use.
    if host.__name__ == "tvm" and "tilelang" in sys.modules and "tilelang" in str(host.__file__):
        return
    try:
        importlib.import_module(f"kiln.integrations.{host.__name__}").install()
    except Exception as error:
        reason = f"the hook for {host.__name__} cannot be installed in {sys.executable}: {error!r}"
        _report_bypass(host.__name__, reason)


def _report_bypass(name: str, reason: str) -> None:
    import ctypes

    if not ctypes.CDLL(None).kiln_exec_report_bypass(name.encode(), os.fsencode(reason)):
        raise RuntimeError(f"kiln exec runs under strict=true, and {reason}")


def _report_warp(package: "ModuleType") -> None:
    # Its own cache may answer every compile, so this does not wait for one.
    if hasattr(package, "launch") and hasattr(package, "kernel"):
        _report_bypass("warp", "Warp compiles with an NVRTC of its own, which is linked statically")


def _keep_jax_cache_off(cache: "ModuleType") -> None:
    if os.environ.get(_CACHE_VARIABLES["jax"]) != "off":
        return
    for name in ("_is_cache_enabled", "is_persistent_cache_enabled"):
        setattr(cache, name, lambda: False)


def _place_cache(package: str) -> None:
    import ctypes

    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    value = getenv(_CACHE_VARIABLES[package].encode())
    if value is None:
        return
    place = os.environ[_CACHE_VARIABLES[package]] = os.fsdecode(value)
    if package == "flashinfer" and "/kiln-policy-" in place:
        from importlib.util import find_spec

        # The cubins that it has downloaded are the same under every policy.
        if find_spec("flashinfer_cubin") is None:
            cubins = os.path.join(os.path.dirname(place), "cubins")
            os.environ.setdefault("FLASHINFER_CUBIN_DIR", cubins)


def start() -> None:
    sys.builtin_module_names = tuple(
        name for name in sys.builtin_module_names if name != "sitecustomize"
    )
    for host in _HOSTS:
        after_import(host, _install_hook)
    for package in _CACHE_VARIABLES:
        after_import(package, before=_place_cache)
    after_import("jax._src.compilation_cache", _keep_jax_cache_off)
    after_import("warp", _report_warp)


def start_from_site() -> None:
    """`site` takes this function for the module sitecustomize, and ignores its absence."""
    start()
    importlib.import_module("sitecustomize")
    raise ImportError("the program's own sitecustomize has run", name="sitecustomize")
