"""NVRTC with nothing around it: the floor for speed, and the reference for machine code."""

import ctypes
import functools
import os
from pathlib import Path

TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
INCLUDES = [str(path) for path in (TOOLKIT / "include", TOOLKIT / "include/cccl") if path.exists()]


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(str(next(TOOLKIT.glob("lib*/libnvrtc.so.*"))))


def compile_cubin(source: str, name: str, flags: list[str], cache: bool = False) -> bytes:
    nvrtc, program, size = library(), ctypes.c_void_p(), ctypes.c_size_t()
    flags = flags if cache else [*flags, "--no-cache"]
    words = [flag.encode() for flag in (*flags, *(f"-I{i}" for i in INCLUDES))]
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), name.encode(), 0, None, None)
    if code := nvrtc.nvrtcCompileProgram(
        program, len(words), (ctypes.c_char_p * len(words))(*words)
    ):
        raise RuntimeError(f"NVRTC failed on {name} with error {code}")
    nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    cubin = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetCUBIN(program, cubin)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return cubin.raw
