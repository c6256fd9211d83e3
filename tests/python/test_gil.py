"""Python must not hold the GIL across a call of the driver that can wait."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SET_BESIDE_LAUNCHES = """
import concurrent.futures, kiln
kernel = kiln.load(kiln.compile("__global__ void k(long n) {}", "sm_90")).kernel("k")
prepared = kernel.prepare(0, grid=1, block=1)
with concurrent.futures.ThreadPoolExecutor() as pool:
    launches = [pool.submit(prepared.launch) for _ in range(100)]
    graphs = [pool.submit(kiln.Graph, [prepared, prepared]) for _ in range(20)]
    number = 0
    while not all(future.done() for future in launches + graphs):
        prepared.set(0, number := number + 1)
assert number > 0 and [future.result() for future in launches + graphs]
"""


@pytest.fixture
def fake_driver(root, tmp_path, monkeypatch):
    symbols = re.findall(r'X\((\w+), "(\w*)"', (root / "support/driver.h").read_text())
    source = (HERE / "gil_driver.c").read_text()
    source += "".join(f"DEFINE({name}, {suffix})\n" for name, suffix in symbols)
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(command, input=source, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=os.pathsep)


@pytest.mark.gpu
def test_no_call_hangs_behind_a_python_callback():
    subprocess.run([sys.executable, HERE / "waiting_calls.py"], check=True)


def test_every_call_of_the_driver_is_made_without_the_gil(fake_driver):
    output = subprocess.check_output([sys.executable, HERE / "waiting_calls.py"], text=True)
    # These two only read the thread's own state, to check an array's device.
    assert set(re.findall(r"(\w+) held", output)) <= {"CtxGetCurrent", "CtxGetDevice"}
    assert set(re.findall(r"(\w+) released", output)) >= {
        *("MemAlloc", "MemFree", "MemcpyDtoH", "LibraryLoadData", "LibraryUnload"),
        *("KernelGetFunction", "LibraryGetGlobal", "FuncSetAttribute", "TensorMapEncodeTiled"),
        *("LaunchKernelEx", "LaunchHostFunc", "GraphLaunch", "GraphExecDestroy"),
    }


def test_set_waits_for_a_launch_on_another_thread(fake_driver, monkeypatch):
    monkeypatch.setenv("SLOW_LAUNCHES", "1")
    subprocess.run([sys.executable, "-c", SET_BESIDE_LAUNCHES], check=True, timeout=120)
