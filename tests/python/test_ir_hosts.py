"""Numba and JAX under `kiln exec`, on a GPU."""

import subprocess
import sys

import pytest
from sessions import under_kiln

pytestmark = pytest.mark.gpu

# With one rounding a * a + c is 2**-24, and with two it is 0.
START = """import numpy as np
np.row_stack = np.vstack  # Some releases of numba-cuda need it.
a, c = np.full(32, 1 + 2**-12, "f"), np.full(32, -(1 + 2**-11), "f")
"""
NUMBA = """from numba import cuda
@cuda.jit(cache=True, fastmath={})
def multiply_add(a, c):
    c[cuda.threadIdx.x] += a[cuda.threadIdx.x] * a[cuda.threadIdx.x]
multiply_add[1, 32](a, c)
print(bool(c[0]))
"""
JAX = """import jax
jax.config.update("jax_compilation_cache_dir", "jax-cache")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
print(float(jax.jit(lambda a, c: jax.nn.softmax(a / c)[0])(a, c)))
"""


def run(folder, *settings):
    command = [*under_kiln(*settings), sys.executable, "program.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("fastmath", [False, True])
def test_numbas_cache_neither_defeats_an_option_nor_keeps_it(tmp_path, fastmath):
    pytest.importorskip("numba_cuda")
    (tmp_path / "program.py").write_text(START + NUMBA.format(fastmath))
    rule = "kernel.multiply_add*.fma=false"
    runs = [["fma=false", "strict=true"], [], [rule, "strict=true"], []]
    assert [run(tmp_path, *each).stdout for each in runs] == ["False\n", "True\n"] * 2


def test_jax_is_told_what_stays_approximate_although_its_own_cache_is_warm(tmp_path, log):
    pytest.importorskip("jax")
    (tmp_path / "program.py").write_text(START + JAX)
    plain = run(tmp_path)
    assert any(line["kernels"] and line["route"] == ["ptxas"] for line in log.lines())
    precise = run(tmp_path, "fast_math=false")
    assert precise.stdout == plain.stdout and "does not reach ex2.approx" in precise.stderr
