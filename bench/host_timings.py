"""As timings.py, for what runs inside TVM, TileLang, torch or Triton."""

import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import workload
from timings import Figures, in_turns, timed

import kiln


def start_tvm(who: str) -> None:
    import cuda.bindings.nvrtc  # noqa: F401
    import tvm.support.nvcc  # noqa: F401

    if who == "kiln":
        kiln.integrations.tvm.install()


def time_in_callback(code: str) -> float:
    import tvm

    with tvm.target.Target({"kind": "cuda", "arch": "sm_90"}):
        return timed(lambda: tvm.get_global_func("tvm_callback_cuda_compile")(code))


def tuning_round(who: str) -> Figures:
    import multiprocessing

    modules = [m["name"] for m in workload.manifest()["modules"] if len(m["launches"]) == 1]
    chosen = (workload.source(modules[i * len(modules) // 32]) for i in range(32))
    codes = [
        re.sub(r"\w+_kernel\(", "main_kernel(", workload.as_generated(text)) for text in chosen
    ]

    def one_round(kernel: str) -> float:
        with multiprocessing.get_context("spawn").Pool(None, start_tvm, [who]) as pool:
            # All workers have imported TVM before the first is timed.
            pool.map(time.sleep, [0.5] * 32, chunksize=1)
            return sum(
                pool.map(
                    time_in_callback, [c.replace("main_kernel", kernel) for c in codes], chunksize=1
                )
            )

    return {"seconds": one_round("main_kernel"), "later": one_round("next_kernel")}


def second_gemm(who: str) -> Figures:
    import tilelang
    import tvm_ffi
    from tilelang_kernels import TARGET, gemm

    if who != "tilelang":
        os.environ["KILN_BACKEND"] = who
        kiln.integrations.tilelang.install()
    name, seconds = "tilelang_callback_cuda_compile", []
    callback = tvm_ffi.get_global_func(name)

    def timed_callback(*arguments: object) -> object:
        start = time.perf_counter()
        result = callback(*arguments)
        seconds.append(time.perf_counter() - start)
        return result

    tvm_ffi.register_global_func(name, timed_callback, override=True)
    for size in (1024, 2048):
        tilelang.compile(gemm(size), target=TARGET, execution_backend="tvm_ffi")
    return {"seconds": seconds[1], "first": seconds[0]}


def raw_launcher(kernel: kiln.Kernel, x: int, y: int, count: int) -> Callable[[], None]:
    """A burst of launches of the same kernel from C++, straight through the driver."""
    source = Path(__file__).with_name("raw_launches.cc")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["g++", "-O2", "-shared", "-fPIC", source, "-o", f"{folder}/raw.so"], check=True
        )
        launches = ctypes.CDLL(f"{folder}/raw.so").raw_launches
    driver = ctypes.CDLL("libcuda.so.1").cuLaunchKernelEx
    arguments = [driver, *map(ctypes.c_void_p, (kernel.function_handle, x, y)), count]

    def burst() -> None:
        if launches(*arguments) != 0:
            raise RuntimeError("cuLaunchKernelEx failed")

    return burst


def python_launches() -> Figures:
    import torch
    from cuda.core import Device, LaunchConfig, ObjectCode, launch
    from triton_kernels import add

    x, y = torch.zeros(256, device="cuda"), torch.zeros(256, device="cuda")
    artifact = kiln.compile(workload.BARE.replace("@", "1"))
    ours = kiln.load(artifact).kernel("k")
    theirs = ObjectCode.from_cubin(artifact.image).get_kernel("k")
    Device().set_current()
    stream, config = Device().default_stream, LaunchConfig(grid=1, block=256)
    prepared = ours.prepare(x, y, 256, grid=1)
    burst = range(200)
    raw = raw_launcher(ours, x.data_ptr(), y.data_ptr(), len(burst))

    def way(call: Callable[[], Any]) -> Callable[[int], object]:
        return lambda _: [call() for _ in burst]

    figures = in_turns(
        301,
        seconds=way(lambda: ours.launch(x, y, 256, grid=1)),
        wait_1=lambda _: torch.cuda.synchronize(),
        core=way(lambda: launch(stream, config, theirs, x.data_ptr(), y.data_ptr(), 256)),
        wait_2=lambda _: torch.cuda.synchronize(),
        triton=way(lambda: add[(1,)](x, y, 256, BLOCK=256)),
        wait_3=lambda _: torch.cuda.synchronize(),
        prepared=way(prepared.launch),
        wait_4=lambda _: torch.cuda.synchronize(),
        raw=lambda _: raw(),
        wait_5=lambda _: torch.cuda.synchronize(),
    )
    return {
        name: figures[name] / len(burst)
        for name in ("seconds", "core", "triton", "prepared", "raw")
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
