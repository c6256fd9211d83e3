"""Shortcuts give way when memory, address space or disk space is short."""

import json
import subprocess
import sys

import pytest

import kiln

MANY_KERNELS = "".join(
    f'extern "C" __global__ void k{i}(float* p, int n) {{ int t = threadIdx.x + blockIdx.x * {i};'
    f" if (t < n) p[t] = p[t] * {i}.5f + p[t + 1]; }}\n"
    for i in range(700)
)


def run_kiln(prelude, *arguments, wrapper=()):
    script = f'{prelude} && exec "$0" -m kiln "$@"'
    command = [*wrapper, "bash", "-c", script, sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.fixture
def own_mounts():
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("this system has no user namespaces")
    return ["unshare", "-rm"]


def test_a_limited_address_space_gets_a_plain_compile(tmp_path):
    (tmp_path / "k.cu").write_text(MANY_KERNELS)
    result = run_kiln("ulimit -v 2000000", "explain", tmp_path / "k.cu", "--arch", "sm_90")
    assert result.returncode == 0
    assert "no spreading: the address space is limited" in result.stdout
    doctor = run_kiln("ulimit -v 2000000", "doctor").stdout
    assert "cannot share precompiled preambles, because the address space is limited" in doctor


def test_a_shortcut_that_passes_the_memory_limit_gives_way():
    compiler = kiln.Compiler(arch="sm_90", memory_limit="200MiB")
    assert len(compiler.compile(MANY_KERNELS).kernels) == 700


@pytest.mark.parametrize("size", ["4m", "35m"])
def test_a_preamble_that_does_not_fit_leaves_room_for_entries(tmp_path, own_mounts, size):
    (tmp_path / "cache").mkdir()
    (tmp_path / "k.cu").write_text("#include <cuda_fp16.h>\n__global__ void k(half* p) { *p = 1; }")
    words = f"compile k.cu --arch sm_90 -o k.cubin --json --set cache_dir={tmp_path}/cache"
    prelude = f'cd {tmp_path} && mount -t tmpfs -o size={size} x cache && "$0" -m kiln {words}'
    prelude += " && ! ls cache/*/work | grep pch"
    result = run_kiln(prelude, *words.split(), wrapper=own_mounts)
    assert [json.loads(line)["cache"] for line in result.stdout.splitlines()] == ["miss", "hit"]


@pytest.mark.slow
@pytest.mark.parametrize("file", ["memory.max", "memory/memory.limit_in_bytes"])
def test_a_containers_limit_bounds_the_workers_and_stops_a_runaway(tmp_path, own_mounts, file):
    prelude = "mount -t tmpfs x /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory"
    prelude += f" && echo {600 << 20} > /sys/fs/cgroup/{file}"
    assert "up to 1 at once" in run_kiln(prelude, "doctor", wrapper=own_mounts).stdout
    macros = "".join(f"#define M{i + 1}(x) M{i}(M{i}(x))\n" for i in range(40))
    (tmp_path / "k.cu").write_text(f"#define M0(x) x + x\n{macros}int runaway = M40(1);\n")
    words = ["compile", tmp_path / "k.cu", "--arch", "sm_90", "-o", tmp_path / "k.cubin"]
    result = run_kiln(prelude, *words, wrapper=own_mounts)
    assert "would have passed the container's memory limit of 600 MiB" in result.stderr
