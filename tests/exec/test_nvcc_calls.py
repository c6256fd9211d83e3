import os
import subprocess

import pytest
from machine_code import machine_code
from sessions import HEAVY, MULTIPLY_ADD, path_of, registers, under_kiln

# The kind of command line that DeepGEMM has.
JIT_FLAGS = [
    "-std=c++20",
    "--diag-suppress=39,161",
    "--ptxas-options=--register-usage-level=10,--warn-on-local-memory-usage",
    "--gpu-architecture=sm_90a",
    "--compiler-options=-fPIC,-O3,-fconcepts,-Wno-abi",
    "-O3",
    "--expt-relaxed-constexpr",
    "-cubin",
]


@pytest.fixture
def nvcc(tmp_path):
    def run(source, flags, prefix=(), folder="a", **variables):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "k.cu").write_text(source)
        output = tmp_path / "output"
        output.unlink(missing_ok=True)
        done = subprocess.run(
            [*prefix, path_of("nvcc"), tmp_path / folder / "k.cu", *flags, "-o", output],
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        made = output.read_bytes() if output.exists() else b""
        return done.returncode, done.stdout, done.stderr, made

    return run


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (HEAVY, JIT_FLAGS),
        (HEAVY, ["--cubin", "-gencode", "arch=compute_80,code=sm_80", "-maxrregcount", "32"]),
        (MULTIPLY_ADD + "__global__ void w() { int unused; }", ["-cubin", "-use_fast_math"]),
        (MULTIPLY_ADD, ["-ptx", "-arch=sm_90", "-DN=(1+2)"]),
        (HEAVY, ["-ptx", "-arch=sm_90", "-maxrregcount=24", "-Xptxas=-v"]),
        (MULTIPLY_ADD, ["-ptx", "-arch=sm_90", "-Xptxas=-O9"]),
        ("__global__ void k() { oops; }", ["-cubin"]),
    ],
)
def test_with_nothing_set_a_program_gets_nvccs_own_answers(nvcc, log, source, flags):
    *theirs, their_output = nvcc(source, flags)
    *ours, our_output = nvcc(source, flags, under_kiln())
    assert ours == theirs
    if their_output.startswith(b"\x7fELF"):
        assert machine_code(our_output) == machine_code(their_output)
    else:
        assert our_output == their_output
    assert [(line["route"], line["bypass"]) for line in log.lines()] == [(["nvcc"], "")]


def test_a_pre_included_header_comes_after_nvccs_own(nvcc, log, tmp_path):
    (tmp_path / "n.h").write_text("#ifdef CUDART_VERSION\n#define N 1\n#else\n#define N 2\n#endif")
    arguments = ("__device__ int n = N;", ["-ptx", "-include", tmp_path / "n.h"])
    assert nvcc(*arguments, under_kiln()) == nvcc(*arguments)
    assert [line["ok"] for line in log.lines()] == [True]


def test_options_reach_it_beside_nvccs_own_variables(nvcc):
    source = "static_assert(N == 3);\n" + HEAVY
    status, *_, cubin = nvcc(
        source, JIT_FLAGS, under_kiln("max_register_count=32"), NVCC_APPEND_FLAGS="-DN=3"
    )
    assert status == 0 and registers(cubin) <= 32


def test_host_code_goes_to_nvcc_and_is_reported(nvcc, log):
    status, _, errors, output = nvcc(MULTIPLY_ADD, ["-c"], under_kiln("fma=false"))
    assert status == 0 and b".nv_fatbin" in output
    assert "fma=false (from --set) has no effect" in errors
    assert [line["bypass"] for line in log.lines()] == ["Kiln does not take the flag -c"]


def test_its_version_is_its_own(log):
    command = [path_of("nvcc"), "--version"]
    assert subprocess.check_output([*under_kiln(), *command]) == subprocess.check_output(command)
    assert not log.lines()


def test_a_later_process_finds_the_parked_front_end(tmp_path, log):
    for folder, source in (("a", MULTIPLY_ADD), ("b", HEAVY)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "k.cu").write_text("#include <cuda_fp16.h>\n" + source)
    script = 'for f in a b; do OWN=$f "$@" "$PWD/$f/k.cu" -o $f.cubin; done'
    command = [*under_kiln(), "sh", "-c", script, "sh", path_of("nvcc"), *JIT_FLAGS]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert [line["shortcuts"] for line in log.lines()] == [[], ["parked front end"]]


def test_with_nothing_set_no_kernel_or_debug_information_names_kilns_copy(nvcc, log):
    local = "namespace { __global__ void k(int* p) { *p = 1; } } void f() { k<<<1, 1>>>(0); }"
    for source, flags in ((local, ["-ptx"]), (MULTIPLY_ADD, ["-cubin", "-G"])):
        status, _, _, output = nvcc(source, flags, under_kiln())
        assert status == 0 and output and b"input" not in output
    assert [bool(line["bypass"]) for line in log.lines()] == [True, True]
