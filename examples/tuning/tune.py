"""Tunes a matrix product, and bundles the winner with two other kernels: tune.py OUT.kiln"""

import hashlib
import itertools
import sys
import time
from pathlib import Path

import torch

import kiln

SIZE = 2048
REPEATS = 5
SCALE = """__global__ void __launch_bounds__(256) scale(float* x, float factor) {
  x[blockIdx.x * 256 + threadIdx.x] *= factor;
}"""
RELU = """__global__ void __launch_bounds__(256) relu(float* x) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  x[i] = fmaxf(x[i], 0);
}"""


def seconds_of(artifact: kiln.Artifact, tile: int, a: torch.Tensor, b: torch.Tensor) -> float:
    c = torch.zeros_like(a)
    kernel = kiln.load(artifact).kernel("matmul")
    launch = kernel.prepare(a, b, c, SIZE, SIZE, grid=(SIZE // tile, SIZE // tile))
    graph = kiln.Graph([launch] * REPEATS)
    graph.replay()
    torch.testing.assert_close(c, a @ b, atol=1e-2, rtol=1e-3)
    start = time.perf_counter()
    graph.replay()
    kiln.synchronize()
    return (time.perf_counter() - start) / REPEATS


def main(output: Path) -> None:
    shapes = list(itertools.product((32, 64, 128), (8, 16, 64), (2, 4, 8, 16), (64, 168)))
    source = Path(__file__).with_name("matmul.cu")
    candidates = [
        (
            source,
            {
                "define_macro": {"TILE": tile, "DEPTH": depth, "EACH": each},
                "max_register_count": cap,
            },
        )
        for tile, depth, each, cap in shapes
    ]
    # Some need too many threads, or too much shared memory.
    results = kiln.Compiler().compile_many(candidates, return_exceptions=True)
    a, b = torch.randn(SIZE, SIZE, device="cuda"), torch.randn(SIZE, SIZE, device="cuda")
    timed = [
        (seconds_of(result, shape[0], a, b), shape, result)
        for shape, result in zip(shapes, results, strict=True)
        if isinstance(result, kiln.Artifact)
    ]
    seconds, shape, best = min(timed, key=lambda entry: entry[0])
    output.write_bytes(kiln.bundle([best, SCALE, RELU]).serialize())
    print(f"{len(shapes)} candidates, of which {len(shapes) - len(timed)} do not compile")
    print(f"The best is {shape}, at {seconds * 1e3:.2f} ms")
    print("Its cubin's SHA-256 is", hashlib.sha256(best.image).hexdigest())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
