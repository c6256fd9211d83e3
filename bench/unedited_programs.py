"""As timings.py, for programs that do not import Kiln. Each runs with and without `kiln exec`."""

import hashlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import raw_nvrtc
import workload
from machine_code import machine_code

DEEPGEMM_FLAGS = [
    "-cubin",
    "-std=c++20",
    "-O3",
    "--gpu-architecture=sm_90a",
    "--diag-suppress=39,161,174,177,186,940",
    "--ptxas-options=--register-usage-level=10",
    "--compiler-options=-fPIC,-O3,-fconcepts,-Wno-deprecated-declarations,-Wno-abi",
    "--expt-relaxed-constexpr",
    "--expt-extended-lambda",
]

# One instance of DeepGEMM's FP8 product for Hopper, with tiles of 128 and five stages.
DEEPGEMM_SOURCE = """#include <deep_gemm/impls/sm90_fp8_gemm_1d2d.cuh>
using namespace deep_gemm;
static void instantiate() {
  auto kernel = &sm90_fp8_gemm_1d2d_impl<
      cute::UMMA::Major::K, 0, COLUMNS, 7168, 1, 128, 128, 128, 128, 128, 128, 5, 128, 256, 2, true,
      132, GemmType::Normal, cutlass::bfloat16_t, epilogue::transform::EpilogueIdentity>;
}
"""


def compile_deepgemm(checkout: str, columns: int) -> tuple[float, bytes]:
    """Compiles one shape as DeepGEMM does: in a new folder, by an nvcc process of its own."""
    folders = ["deep_gemm/include", "third-party/cutlass/include"]
    includes = [f"-I{Path(checkout, folder).resolve()}" for folder in folders]
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "kernel.cu"), Path(folder, "kernel.cubin")
        source.write_text(DEEPGEMM_SOURCE.replace("COLUMNS", str(columns)))
        start = time.perf_counter()
        subprocess.run(["nvcc", source, "-o", output, *DEEPGEMM_FLAGS, *includes], check=True)
        return time.perf_counter() - start, output.read_bytes()


def second_deepgemm(checkout: str) -> dict[str, Any]:
    first, _ = compile_deepgemm(checkout, 4096)
    second, cubin = compile_deepgemm(checkout, 8192)
    return {"seconds": second, "first": first, "code": machine_code(cubin)}


def digest_of(cubins: list[bytes]) -> str:
    return hashlib.sha256(repr([machine_code(cubin) for cubin in cubins]).encode()).hexdigest()[:16]


def forty_deepgemms(checkout: str) -> dict[str, Any]:
    results = [compile_deepgemm(checkout, 1024 * i) for i in range(1, 41)]
    return {
        "seconds": sum(seconds for seconds, _ in results),
        "code": digest_of([cubin for _, cubin in results]),
    }


def tvm_workload() -> dict[str, Any]:
    """Hands NVRTC one module after another, as TVM does."""
    sources, flags, start = workload.sources(), workload.flags(), time.perf_counter()
    cubins = [
        raw_nvrtc.compile_cubin(source, workload.NAME, flags, cache=True) for source in sources
    ]
    return {"seconds": time.perf_counter() - start, "code": digest_of(cubins)}


def time_cupys_compiles() -> list[float]:
    """The list gets the duration of each later call of NVRTC by CuPy."""
    from cupy.cuda.compiler import _NVRTCProgram

    durations = []
    compile_program = _NVRTCProgram.compile

    def timed_compile(*arguments: object, **keywords: object) -> object:
        start = time.perf_counter()
        result = compile_program(*arguments, **keywords)
        durations.append(time.perf_counter() - start)
        return result

    _NVRTCProgram.compile = timed_compile
    return durations


def cupy_program() -> dict[str, Any]:
    """Smooths an image and takes statistics of it, in two precisions."""
    import cupy
    from cupyx.scipy import ndimage

    durations, total = time_cupys_compiles(), 0.0
    for dtype in (cupy.float32, cupy.float64):
        image = cupy.sin(cupy.arange(1 << 14, dtype=dtype)).reshape(128, 128)
        smooth = ndimage.uniform_filter(image, 3)
        scores = (smooth - smooth.mean()) / smooth.std()
        bright = cupy.maximum(scores, 0) ** 2
        results = [bright.sum(axis=0), bright.argmax(axis=1), scores[scores > 1], image.cumsum()]
        total += sum(float(cupy.abs(result).max()) for result in results)
    return {"seconds": sum(durations), "compiles": len(durations), "code": total}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
