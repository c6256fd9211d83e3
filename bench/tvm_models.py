"""The models whose operators make up the benchmark's workload, in TVM's `nn` front end."""

from collections.abc import Iterator

from tvm import IRModule
from tvm.relax.frontend import nn
from tvm.relax.frontend.nn import op
from tvm.relax.op import mean
from tvm.relax.op import nn as relax_nn


def _matmul(a: nn.Tensor, b: nn.Tensor) -> nn.Tensor:
    # Sums are kept in float32, as mixed-precision models keep them.
    return op.matmul(a, b, out_dtype="float32").astype(a.dtype)


class Linear(nn.Linear):
    def forward(self, x: nn.Tensor) -> nn.Tensor:
        product = _matmul(x, op.permute_dims(self.weight))
        return product if self.bias is None else product + self.bias


class Conv2D(nn.Conv2D):
    def forward(self, x: nn.Tensor) -> nn.Tensor:
        call = relax_nn.conv2d(
            x._expr, self.weight._expr, self.stride, self.padding, out_dtype="float32"
        )
        return op.wrap_nested(call, "conv2d").astype(x.dtype) + op.reshape(self.bias, [1, -1, 1, 1])


def _attend(qkv: nn.Tensor, heads: int) -> nn.Tensor:
    batch, tokens, width = qkv.shape
    size = width // 3 // heads
    query, key, value = (
        op.permute_dims(op.reshape(part, [batch, tokens, heads, size]), [0, 2, 1, 3])
        for part in op.split(qkv, 3, axis=-1)
    )
    scores = _matmul(query, op.permute_dims(key, [0, 1, 3, 2])) * size**-0.5
    mixed = _matmul(op.softmax(scores), value)
    return op.reshape(op.permute_dims(mixed, [0, 2, 1, 3]), [batch, tokens, width // 3])


class EncoderBlock(nn.Module):
    """A BERT-style block: layer norm, biased projections, GELU."""

    def __init__(self, width: int, heads: int) -> None:
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = Linear(width, 3 * width), Linear(width, width)
        self.up, self.down = Linear(width, 4 * width), Linear(4 * width, width)

    def forward(self, x: nn.Tensor) -> nn.Tensor:
        x = x + self.out(_attend(self.qkv(self.norm1(x)), self.heads))
        return x + self.down(op.gelu(self.up(self.norm2(x))))


class DecoderBlock(nn.Module):
    """A Llama-style block: RMS norm, no biases, a gated SiLU."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        self.heads = heads
        self.norm1 = nn.RMSNorm(width, -1, bias=False)
        self.norm2 = nn.RMSNorm(width, -1, bias=False)
        self.qkv = Linear(width, 3 * width, bias=False)
        self.out = Linear(width, width, bias=False)
        self.gate_up = Linear(width, 2 * hidden, bias=False)
        self.down = Linear(hidden, width, bias=False)

    def forward(self, x: nn.Tensor) -> nn.Tensor:
        x = x + self.out(_attend(self.qkv(self.norm1(x)), self.heads))
        gate, up = op.split(self.gate_up(self.norm2(x)), 2, axis=-1)
        return x + self.down(op.silu(gate) * up)


class ResidualStage(nn.Module):
    """Two 3x3 convolutions and a projected shortcut, batch norm folded into the biases."""

    def __init__(self, before: int, after: int) -> None:
        self.first = Conv2D(before, after, 3, stride=2, padding=1)
        self.second = Conv2D(after, after, 3, padding=1)
        self.shortcut = Conv2D(before, after, 1, stride=2)

    def forward(self, x: nn.Tensor) -> nn.Tensor:
        return op.relu(self.second(op.relu(self.first(x))) + self.shortcut(x))


class ResNet(nn.Module):
    """A stem, three residual stages, average pooling and a classifier."""

    def __init__(self) -> None:
        self.stem = Conv2D(3, 32, 7, stride=2, padding=3)
        self.stages = nn.ModuleList([ResidualStage(c, 2 * c) for c in (32, 64, 128)])
        self.head = Linear(256, 1000)

    def forward(self, x: nn.Tensor) -> nn.Tensor:
        x = op.relu(self.stem(x))
        x = op.wrap_nested(relax_nn.max_pool2d(x._expr, (3, 3), (2, 2), (1, 1)), "pool")
        for stage in self.stages:
            x = stage(x)
        return op.softmax(self.head(op.wrap_nested(mean(x._expr, [2, 3]), "mean")))


def models() -> Iterator[tuple[str, IRModule]]:
    """Yields each model in float32 and in float16, as a Relax module."""
    for dtype in ("float32", "float16"):
        for name, model, shape in (
            ("encoder", EncoderBlock(768, 12), [1, 128, 768]),
            ("prefill", DecoderBlock(1024, 16, 2816), [1, 256, 1024]),
            ("decode", DecoderBlock(1024, 16, 2816), [1, 4, 1024]),
            ("resnet", ResNet(), [1, 3, 128, 128]),
        ):
            model.to(dtype)
            module, _ = model.export_tvm({"forward": {"x": nn.spec.Tensor(shape, dtype)}})
            yield f"{name}_{dtype}", module
