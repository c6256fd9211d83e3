"""What the tests hand to libNVVM, nvJitLink and ptxas, and the way to run library_client.py."""

import functools
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from sessions import path_of

import kiln

CUBIN, PTX, LTO_IR, FATBIN, ANY = 1, 2, 3, 4, 10


def ir_module(body, name="k", more=""):
    """`body` makes %r of %a, %b and %c."""
    return f"""target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
declare float @__nv_sinf(float)
declare float @__nv_fast_sinf(float)
{more}
define void @{name}(float* %p, float %a, float %b, float %c) {{
  {body}
  store float %r, float* %p
  ret void
}}
@llvm.used = appending global [1 x i8*]
  [i8* bitcast (void (float*, float, float, float)* @{name} to i8*)], section "llvm.metadata"
!nvvm.annotations = !{{!0}}
!nvvmir.version = !{{!1}}
!0 = !{{void (float*, float, float, float)* @{name}, !"kernel", i32 1}}
!1 = !{{i32 2, i32 0}}
""".encode()


@functools.cache
def libdevice():
    folders = Path(path_of("nvvm")).parents[1:3]
    return next(p for f in folders for p in f.glob("**/libdevice.10.bc")).read_bytes()


@functools.cache
def compiled(text, emit, **options):
    return kiln.compile(text, arch="sm_80", emit=emit, fast_math=False, **options).image


def run_scripts(scripts, prefix=()):
    """What the client has seen of each script, and its standard error. Nothing if it has died."""
    with tempfile.TemporaryDirectory() as folder:
        given, results = Path(folder, "scripts"), Path(folder, "results")
        given.write_bytes(pickle.dumps([(tool, path_of(tool), steps) for tool, steps in scripts]))
        client = [sys.executable, Path(__file__).with_name("library_client.py"), given, results]
        done = subprocess.run([*prefix, *client], capture_output=True, text=True)
        return pickle.loads(results.read_bytes()) if results.exists() else None, done.stderr
