"""A torch extension and a FlashInfer kernel, built as their users build them, on a GPU."""

import importlib.util
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.gpu

TORCH_EXTENSION = '''
import torch
from torch.utils.cpp_extension import load_inline
SOURCE = """
#include <ATen/core/Tensor.h>
#include <torch/library.h>
__global__ void divide(float* p) { p[threadIdx.x] = 1 / p[threadIdx.x] + sinf(p[threadIdx.x]); }
void run(at::Tensor x) { divide<<<1, 32>>>(x.data_ptr<float>()); }
TORCH_LIBRARY(example, library) { library.def("run", run); }
"""
load_inline("built_here", [], SOURCE, extra_cuda_cflags=["--use_fast_math"],
            is_python_module=False, no_implicit_headers=True)
x = torch.linspace(1, 2, 32, device="cuda")
expected = 1 / x + x.sin()
torch.ops.example.run(x)
torch.testing.assert_close(x, expected, atol=1e-5, rtol=1e-5)
name = "built_here"
'''

FLASHINFER = """
import flashinfer, torch
x = torch.randn(8, 512, device="cuda", dtype=torch.float16)
expected = torch.nn.functional.silu(x[:, :256]) * x[:, 256:]
torch.testing.assert_close(flashinfer.activation.silu_and_mul(x), expected, atol=1e-2, rtol=1e-2)
name = "silu_and_mul"
"""

PRINT_CODE = """
import hashlib, re, subprocess
library = re.search(rf"/\\S*{name}\\.so", open("/proc/self/maps").read())[0]
listing = subprocess.check_output(["cuobjdump", "-sass", library], text=True)
instructions = re.findall(r"/\\* 0x\\w{16} \\*/", listing)
assert instructions
print(hashlib.sha1("".join(instructions).encode()).hexdigest())
"""


@pytest.mark.parametrize("package", ["torch", "flashinfer"])
def test_an_option_changes_the_code_of_a_warm_build_and_only_for_its_own_run(tmp_path, package):
    if importlib.util.find_spec(package) is None:
        pytest.skip(f"there is no {package}")
    program = {"torch": TORCH_EXTENSION, "flashinfer": FLASHINFER}[package] + PRINT_CODE
    folders = ("TORCH_EXTENSIONS_DIR", "FLASHINFER_WORKSPACE_BASE", "CCACHE_DIR")

    def code(*prefix, **variables):
        variables |= {name: str(tmp_path / name) for name in folders}
        output = subprocess.check_output(
            [*prefix, sys.executable, "-c", program], env=os.environ | variables, text=True
        )
        return output.split()[-1]

    under_kiln = [sys.executable, "-m", "kiln", "exec", "--set", "strict=true", "--"]
    untouched = code(*under_kiln)
    assert code(*under_kiln, KILN_NO_FAST_MATH="1") != untouched
    assert code() == untouched
