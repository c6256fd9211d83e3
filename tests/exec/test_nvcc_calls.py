import os
import re
import subprocess
import time

import pytest
from machine_code import machine_code, sections
from nvcc_outputs import comparable_output
from sessions import HEAVY, MULTIPLY_ADD, path_of, registers, under_kiln

import kiln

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


def ptx_in(output):
    fatbin = sections(output)[".nv_fatbin"] if output.startswith(b"\x7fELF") else output
    return [bytes(i.image).decode() for i in kiln.Bundle.parse(fatbin).images if i.format == "ptx"]


TWO_ARCHS = [f"-gencode=arch=compute_{n},code=[sm_{n},compute_{n}]" for n in (80, 90)]


@pytest.mark.parametrize("more", [[], ["--keep"], ["-Xcompiler=-fstack-usage"]])
def test_an_option_reaches_every_arch_of_an_object(nvcc, log, tmp_path, monkeypatch, more):
    """With the further flags nvcc itself runs, and the option is among its arguments."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flags.rsp").write_text("--fmad=true -DUNUSED")
    flags = ["-c", *TWO_ARCHS, "--options-file", "flags.rsp", *more]
    status, _, errors, output = nvcc(MULTIPLY_ADD, flags, under_kiln("fma=false", "strict=true"))
    assert (status, errors) == (0, "")
    assert ["fma." in ptx for ptx in ptx_in(output)] == [False, False]
    (line,) = log.lines()
    assert bool(line["bypass"]) == bool(more)
    assert line["name"].endswith("k.cu") and line["seconds"] > 0.1


def test_a_register_cap_holds_in_an_object_under_launch_bounds(nvcc):
    status, *_, output = nvcc(HEAVY, ["-c", *TWO_ARCHS], under_kiln("max_register_count=32"))
    images = kiln.Bundle.parse(sections(output)[".nv_fatbin"]).images
    assert status == 0 and [".maxnreg 32" in ptx for ptx in ptx_in(output)] == [True, True]
    assert [i.kernels[0].registers <= 32 for i in images if i.format == "cubin"] == [True, True]


def test_an_option_that_an_object_cannot_take_is_reported(nvcc):
    status, _, errors, _ = nvcc(MULTIPLY_ADD, ["-c"], under_kiln("backend=nvrtc", "strict=true"))
    assert status != 0 and "backend=nvrtc (from --set) has no effect" in errors


def test_a_link_and_a_host_compile_stay_with_nvcc(tmp_path, log):
    (tmp_path / "main.cc").write_text("int main() { return 7; }")
    script = '"$0" -c main.cc && "$0" main.o -o main && ./main'
    command = [*under_kiln("fma=false", "strict=true"), "sh", "-c", script, path_of("nvcc")]
    assert subprocess.run(command, cwd=tmp_path).returncode == 7
    assert not log.lines()


def test_a_hit_follows_what_the_host_compiler_really_sees(nvcc, log, tmp_path):
    for name, text in {
        "second/tile.h": "#define TILE 1",
        "first/other.h": "",
        "site-flags": "",
        "site-g++": f'#!/bin/sh\nexec g++ $(cat {tmp_path}/site-flags) $SITE_FLAGS "$@"',
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    source = (
        "#include <tile.h>\n#ifndef MORE\n#define MORE 0\n#endif\n__device__ int n = TILE + MORE;"
    )

    def value(**variables):
        time.sleep(0.05)
        variables["CPATH"] = f"{tmp_path}/first:{tmp_path}/second"
        ptx = nvcc(source, ["-ptx", "-ccbin", tmp_path / "site-g++"], under_kiln(), **variables)[3]
        return int(re.search(rb" n = (\d+);", ptx)[1]), log.lines()[-1]["cache"]

    assert [value(), value(UNRELATED="1")] == [(1, "miss"), (1, "hit")]
    assert value(SITE_FLAGS="-DMORE=10") == (11, "miss")
    (tmp_path / "site-flags").write_text("-DMORE=20")
    assert value() == (21, "miss")
    (tmp_path / "first/tile.h").write_text("#define TILE 2")
    assert value() == (22, "miss")


def test_its_version_is_its_own(log):
    command = [path_of("nvcc"), "--version"]
    assert subprocess.check_output([*under_kiln(), *command]) == subprocess.check_output(command)
    assert not log.lines()


@pytest.mark.parametrize("mode", ["-cubin", "-c"])
def test_a_parked_front_end_serves_another_name_in_another_folder(tmp_path, log, mode):
    local = (
        "namespace { __global__ void local(int* p) { *p = 1; } } void* f() { return (void*)local; }"
    )
    for name, source in (("a", MULTIPLY_ADD), ("b", HEAVY), ("longer", local)):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.cu").write_text("#include <cuda_fp16.h>\n" + source)
    script = 'for f in a b longer; do (cd $f; OWN=$f "$@" "$PWD/$f.cu" -o ../output) || exit; done'
    outputs = []
    for prefix in ([], under_kiln()):
        command = [*prefix, "sh", "-c", script, "sh", path_of("nvcc"), mode, "-arch=sm_90"]
        subprocess.run(command, cwd=tmp_path, check=True)
        outputs.append(comparable_output((tmp_path / "output").read_bytes()))
    assert outputs[0] == outputs[1]
    assert "parked front end" in log.lines()[-1]["shortcuts"]


def test_a_front_end_that_has_made_its_modules_id_serves_a_name_that_is_as_long(tmp_path, log):
    (tmp_path / "shared.h").write_text("__device__ int first() { return 1; }")
    for name in ("one", "two"):
        (tmp_path / f"{name}.cu").write_text(
            '#include "shared.h"\nnamespace { __device__ int value; }\n'
            f"__global__ void {name}(int* p) {{ *p = value++ + first(); }}"
        )
    script = 'for f in one two; do "$@" "$PWD/$f.cu" -o output || exit; done'
    outputs = []
    for prefix in ([], under_kiln()):
        command = [*prefix, "sh", "-c", script, "sh", path_of("nvcc"), "-ptx", "-arch=sm_90"]
        subprocess.run(command, cwd=tmp_path, check=True)
        outputs.append((tmp_path / "output").read_text())
    assert outputs[0] == outputs[1] and "_two_cu_" in outputs[0]
    assert "parked front end" in log.lines()[-1]["shortcuts"]


def test_a_librarys_header_does_not_find_a_file_beside_one_of_kilns_own_sources(tmp_path):
    path_of("nvcc")  # It skips the test where there is none.
    for name, text in {
        "lib/config.h": "#define TILE 111",
        "lib/sub/tile.h": '#include "config.h"',
        "src/config.h": "#define TILE 222",
        "src/own.h": "#define OWN 1000",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    source = (
        '#include <sub/tile.h>\n#include "own.h"\n__global__ void k(int* p) { *p = TILE + OWN; }'
    )
    options = {
        "backend": "nvcc",
        "include_path": str(tmp_path / "lib"),
        "name": str(tmp_path / "src/k.cu"),
    }
    assert b", 1111;" in bytes(kiln.compile(source, "compute_90", **options).image)
