"""Reads what generate_workload.py wrote."""

import json
import re
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parent.parent / "out/workload"
NAME = "tvm_kernels.cu"

# An elementwise kernel with no headers. `@` tells one copy from another.
BARE = """extern "C" __global__ void __launch_bounds__(256) k(float* x, const float* y, int n) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) x[i] = x[i] * @.0f + y[i];
}
"""

CUB = """#include <cub/block/block_reduce.cuh>
extern "C" __global__ void sum_kernel(const float* x, float* total) {
  using Reduce = cub::BlockReduce<float, 256>;
  __shared__ Reduce::TempStorage storage;
  const float sum = Reduce(storage).Sum(x[blockIdx.x * 256 + threadIdx.x]);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}
"""


def manifest() -> dict[str, Any]:
    content: dict[str, Any] = json.loads((FOLDER / "manifest.json").read_text())
    return content


def flags() -> list[str]:
    """TVM's own, less its include folders."""
    return list(manifest()["flags"])


def source(name: str) -> str:
    return (FOLDER / f"{name}.cu").read_text()


def sources(variant: str = "modules") -> list[str]:
    """The `modules`, the `whole` as one source, or the modules `without_libcudacxx`."""
    if variant == "whole":
        return [source("whole")]
    texts = [source(module["name"]) for module in manifest()["modules"]]
    return [without_libcudacxx(text) for text in texts] if variant != "modules" else texts


def without_libcudacxx(text: str) -> str:
    """The kernels use only its integer types."""
    text = re.sub(r"(?m)^.*cuda(/|::)std.*\n", "", text)
    widths = {8: "char", 16: "short", 32: "int", 64: "long long"}
    types = (
        f"typedef signed {t} int{n}_t; typedef unsigned {t} uint{n}_t;\n" for n, t in widths.items()
    )
    return "".join(types) + text


def as_generated(text: str) -> str:
    """Without what TVM's own callback puts in front for NVRTC."""
    return text[text.index("#ifdef __CUDACC_RTC__") :]
