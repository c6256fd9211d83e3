"""Triton kernels for the benchmark and the tests. Their annotations are Triton's language."""
# mypy: ignore-errors

import triton
import triton.language as tl


@triton.jit
def add(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, i < n) * 3 + tl.load(y + i, i < n), i < n)


@triton.jit
def softmax(x, out, N: tl.constexpr):
    i = tl.program_id(0) * N + tl.arange(0, N)
    row = tl.load(x + i)
    weights = tl.exp(row - tl.max(row))
    tl.store(out + i, weights / tl.sum(weights))


@triton.jit
def matmul(a, b, out, N: tl.constexpr):
    i = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    tl.store(out + i, tl.dot(tl.load(a + i), tl.load(b + i)))
