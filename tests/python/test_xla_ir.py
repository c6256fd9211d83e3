"""Runs IR that XLA wrote. IR_CORPUS names the folder that holds xla/*.ll."""

import os
from pathlib import Path

import pytest

import kiln

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif("IR_CORPUS" not in os.environ, reason="no corpus"),
]


@pytest.mark.parametrize("stage", ["optimized", "unoptimized"])
@pytest.mark.parametrize(
    ("name", "grid"), [("gelu", 2000), ("softmax", 128), ("transpose", 256), ("colsum", 16)]
)
def test_a_module_gives_torchs_values(name, grid, stage):
    torch = pytest.importorskip("torch")
    x = torch.randn(256, 1000, device="cuda")
    wanted = {
        "gelu": torch.nn.functional.gelu(x),
        "softmax": x.softmax(-1),
        "transpose": x.T + 1,
        "colsum": x.sum(0),
    }[name]
    artifact = kiln.compile(
        Path(os.environ["IR_CORPUS"], f"xla/{name}.{stage}.ll"), fast_math=False
    )
    out = torch.zeros(wanted.shape, device="cuda")
    kiln.load(artifact).kernel(artifact.kernels[0].name).launch(
        x, out, grid=grid, shared_bytes=1024
    )
    torch.testing.assert_close(out, wanted, rtol=1e-5, atol=1e-5 * wanted.abs().max().item())
