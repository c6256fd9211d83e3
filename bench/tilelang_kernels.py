"""TileLang kernels for the benchmark and the tests. Their annotations are TileLang's language."""
# mypy: ignore-errors

import tilelang.language as T

TARGET = {"kind": "cuda", "arch": "sm_90a"}


def gemm(size: int):
    @T.prim_func
    def main(
        a: T.Tensor((size, size), "float16"),
        b: T.Tensor((size, size), "float16"),
        c: T.Tensor((size, size), "float16"),
    ):
        with T.Kernel(size // 128, size // 128, threads=128) as (x, y):
            tile_a = T.alloc_shared((128, 32), "float16")
            tile_b = T.alloc_shared((32, 128), "float16")
            sums = T.alloc_fragment((128, 128), "float32")
            T.clear(sums)
            for k in T.Pipelined(size // 32, num_stages=3):
                T.copy(a[y * 128, k * 32], tile_a)
                T.copy(b[k * 32, x * 128], tile_b)
                T.gemm(tile_a, tile_b, sums)
            T.copy(sums, c[y * 128, x * 128])

    return main


def softmax(size: int):
    @T.prim_func
    def main(x: T.Tensor((size, 256), "float32"), out: T.Tensor((size, 256), "float32")):
        with T.Kernel(size // 4, threads=128) as block:
            rows = T.alloc_fragment((4, 256), "float32")
            totals = T.alloc_fragment((4,), "float32")
            for i, j in T.Parallel(4, 256):
                rows[i, j] = T.exp(x[block * 4 + i, j])
            T.reduce_sum(rows, totals, dim=1)
            for i, j in T.Parallel(4, 256):
                out[block * 4 + i, j] = rows[i, j] / totals[i]

    return main
