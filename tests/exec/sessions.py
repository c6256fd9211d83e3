"""What the tests of `kiln exec` share."""

import functools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import kiln

KILN = str(Path(kiln.__file__).parent / "_install/bin/kiln")
MULTIPLY_ADD = 'extern "C" __global__ void k(float* p) { p[0] = p[1] * p[2] + p[3] / p[4]; }\n'
# It needs about 70 registers.
HEAVY = """extern "C" __global__ void __launch_bounds__(128) k(float* p) {
  float v[64];
  for (int i = 0; i < 64; ++i) v[i] = p[i * 32 + threadIdx.x];
  for (int n = 0; n < p[0]; ++n) for (int i = 0; i < 64; ++i) v[i] += v[(i + 7) % 64] * n;
  for (int i = 0; i < 64; ++i) p[i * 32 + threadIdx.x] = v[i];
}
"""

needs_namespaces = pytest.mark.skipif(
    subprocess.run("unshare -rpf --mount-proc true", shell=True, capture_output=True).returncode,
    reason="this machine allows no namespaces",
)


@functools.cache
def path_of(backend):
    listing = subprocess.run([KILN, "backends", "--json"], capture_output=True, text=True).stdout
    (line,) = [line for line in listing.splitlines() if json.loads(line)["name"] == backend]
    found = re.search(rf'/[^";]*/(lib)?{backend}(\.so[.\d]*)?(?=[";])', line, re.IGNORECASE)
    return found[0] if found else pytest.skip(f"there is no {backend}")


def under_kiln(*settings):
    return [KILN, "exec", *(word for setting in settings for word in ("--set", setting)), "--"]


def client():
    return [sys.executable, str(Path(__file__).with_name("nvrtc_client.py")), path_of("nvrtc")]


def in_python(script):
    """A command that runs the script, which may call NVRTC by `compiles` and `is_fused`."""
    start = f"""import ctypes, os, sys
sys.path.append({str(Path(__file__).parent)!r})
from nvrtc_client import run
nvrtc = ctypes.CDLL({path_of("nvrtc")!r})
def compiles(source, *flags):
    return run(nvrtc, source, ["-arch=sm_90", *flags])["status"] == 0
def is_fused(library=nvrtc):
    ptx = run(library, {MULTIPLY_ADD!r}, ["-arch=compute_90"], outputs=["PTX"])["PTX"]
    assert ".entry" in ptx
    return "fma." in ptx
"""
    return [sys.executable, "-B", "-c", start + script]


def call_nvrtc(jobs, prefix=(), **variables):
    """What the client says of each job, and the standard error."""
    done = subprocess.run(
        [*prefix, *client()],
        input="".join(json.dumps(job) + "\n" for job in jobs),
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def registers(cubin):
    return kiln.Bundle.parse(cubin).images[0].kernels[0].registers
