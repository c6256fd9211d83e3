"""Runs what tune.py has shipped, as a torch custom op inside a CUDA graph: serve.py IN.kiln"""

import hashlib
import sys
from pathlib import Path

import torch

import kiln

bundle = kiln.Bundle.parse(Path(sys.argv[1]).read_bytes())
module = kiln.load(bundle)
matmul, scale, relu = (module.kernel(name) for name in ("matmul", "scale", "relu"))
tile = int.from_bytes(module.variable("matmul_tile").read(), "little")


@torch.library.custom_op("example::layer", mutates_args=(), device_types="cuda")
def layer(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    (rows, depth), columns = a.shape, b.shape[1]
    c = a.new_empty(rows, columns)
    matmul.launch(a, b, c, columns, depth, grid=(columns // tile, rows // tile))
    scale.launch(c, depth**-0.5, grid=c.numel() // 256)
    relu.launch(c, grid=c.numel() // 256)
    return c


def main() -> None:
    a, b = torch.zeros(512, 1024, device="cuda"), torch.randn(1024, 256, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        c = layer(a, b)
    a.normal_()
    graph.replay()
    torch.testing.assert_close(c, (a @ b / 32).relu(), atol=1e-3, rtol=1e-3)
    print(
        "The graph is right. The cubin's SHA-256 is",
        hashlib.sha256(bundle.images[0].image).hexdigest(),
    )


if __name__ == "__main__":
    main()
