import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from machine_code import machine_code
from sessions import HEAVY, MULTIPLY_ADD, call_nvrtc, path_of, registers, under_kiln

import kiln

ARCH = "--gpu-architecture=sm_90"
EVERY_OUTPUT = ("CUBIN", "PTX", "LTOIR")
ASSERTS = "__global__ void k(int* p) { assert(*p); }"
TEMPLATE = "template <class T> __global__ void k(T* p) { int unused; *p = 1; }"


def job(source=MULTIPLY_ADD, *flags, **more):
    return {"source": source, "flags": [ARCH, *flags], **more}


def comparable(said):
    cubin = said["CUBIN"].encode("latin-1")
    # Only a finished cubin that has kernels can be taken apart.
    with contextlib.suppress(kiln.Error):
        cubin = cubin and machine_code(cubin)
    return said | {"CUBIN": cubin}


def toolkit_flags():
    explanation = str(kiln.explain(MULTIPLY_ADD, "sm_90"))
    return [word for word in explanation.split() if word.startswith("-I/")]


def test_with_nothing_set_a_program_gets_nvrtcs_own_answers(log):
    taken = [
        job(outputs=EVERY_OUTPUT),
        job(MULTIPLY_ADD, "--use_fast_math", "-ftz=false", outputs=EVERY_OUTPUT),
        job(MULTIPLY_ADD, "--fmad", "false", "-lineinfo", "-std=c++20"),
        job(MULTIPLY_ADD, "-G"),
        job(MULTIPLY_ADD, "-rdc=true", outputs=EVERY_OUTPUT),
        job(MULTIPLY_ADD, "-dlto", outputs=EVERY_OUTPUT),
        job(HEAVY, "--maxrregcount=32"),
        job(HEAVY.replace("__launch_bounds__(128)", ""), "-maxrregcount=32", "-Xptxas=-O1"),
        job(TEMPLATE, names=["k<int>", "k<float>"]),
        job(TEMPLATE, "--diag-suppress=177", names=["k<int>"], name=""),
        job('#include "a/b.h"\n', "-D N=1, 2", headers={"a/b.h": "__device__ int x[] = {N};"}),
        job("#include <cuda_fp16.h>\n" + MULTIPLY_ADD, *toolkit_flags()),
        job("__device__ int f() { return 1; }"),
        job("__device__ char table[] = {" + "'('," * 4200 + "};"),
        job("__global__ void k(int* p) { *p = sizeof(__FILE__); }", name="/tmp/tmpabc/k.cu"),
        job(ASSERTS, name="/tmp/tmpabc/k.cu", outputs=EVERY_OUTPUT),
        job(ASSERTS, name="/tmp/tmpabc/k.cu", outputs=("CUBIN", "PTX")) | {"flags": []},
        {"source": "", "flags": ["-arch=compute_90"], "outputs": EVERY_OUTPUT},
        {"source": MULTIPLY_ADD, "flags": [], "outputs": EVERY_OUTPUT},
    ]
    failing = [
        job("__global__ void k() { oops; }", names=["k"]),
        job("#include <cstdint>\n" + MULTIPLY_ADD),
        job("#include <cuda_fp16.h>\n" + MULTIPLY_ADD),
        job("#include <cuda/std/cstdint>\n" + MULTIPLY_ADD),
        job("float f() { return INFINITY; }\n" + MULTIPLY_ADD),
        {"source": MULTIPLY_ADD, "flags": ["-arch=sm_11"]},
    ]
    left = [
        job(MULTIPLY_ADD, "-O3"),
        job(MULTIPLY_ADD, "--ftz=1"),
        job(HEAVY, "-maxrregcount=040"),
        job(MULTIPLY_ADD, "--ftz=true", "--ftz=false"),
        job(MULTIPLY_ADD, "--expt-relaxed-constexpr"),
        job("\ufeff" + MULTIPLY_ADD),
        job('#include "a.h"\n', headers={"a.h": "\ufeff" + MULTIPLY_ADD}),
    ]
    jobs = taken + failing + left
    if ".so.12" in path_of("nvrtc"):
        left += [each for each in taken if not each["flags"]]
    theirs, _ = call_nvrtc(jobs)
    for cache in ("miss", "hit"):
        log.clear()
        ours, errors = call_nvrtc(jobs, under_kiln())
        assert errors == ""
        for each, our, their in zip(jobs, ours, theirs, strict=True):
            assert comparable(our) == comparable(their), each
        lines = log.lines()
        assert len(lines) == len(jobs)
        assert sum(line["ok"] is False for line in lines) == len(failing)
        assert sum(bool(line["bypass"]) for line in lines) == len(left)
        assert lines[0]["cache"] == cache


def test_an_option_beats_the_programs_flags():
    jobs = [job(MULTIPLY_ADD, "--use_fast_math", outputs=("PTX",)), job(HEAVY, "-maxrregcount=64")]
    (precise, capped), _ = call_nvrtc(
        jobs, under_kiln("max_register_count=32"), KILN_NO_FAST_MATH="1"
    )
    assert "div.rn.f32" in precise["PTX"] and "approx" not in precise["PTX"]
    assert registers(capped["CUBIN"].encode("latin-1")) <= 32


def test_a_programs_own_register_flag_is_not_mistaken_for_a_cap():
    (flagged,), _ = call_nvrtc([job(HEAVY, "-maxrregcount=32")], under_kiln())
    (capped,), _ = call_nvrtc([job(HEAVY)], under_kiln("max_register_count=32"))
    counts = [registers(said["CUBIN"].encode("latin-1")) for said in (capped, flagged)]
    assert counts[0] <= 32 < counts[1]


def test_what_goes_around_kiln_is_reported_once_and_fails_under_strict():
    jobs = [job(MULTIPLY_ADD, "--split-compile=2")] * 2
    said, errors = call_nvrtc(jobs, under_kiln("fma=false"))
    assert [each["status"] for each in said] == [0, 0]
    assert errors.count("\n") == 1
    assert "fma=false (from --set) has no effect" in errors and "--split-compile=2" in errors
    said, _ = call_nvrtc(jobs, under_kiln("fma=false", "strict=true"))
    assert said[0]["status"] == 5 and "strict" in said[0]["ProgramLog"] and not said[0]["CUBIN"]


def test_a_failure_that_an_option_causes_is_not_hidden():
    (said,), _ = call_nvrtc([job()], under_kiln("define_macro=float=absent"))
    assert said["status"] == 6 and "absent" in said["ProgramLog"] and not said["CUBIN"]


def test_a_new_temporary_name_is_a_hit_unless_the_code_holds_it(log):
    names = [f"/tmp/tmp{letter * 8}/k.cu" for letter in "ab"]
    warns = "__global__ void k() { int unused; }"
    holds = "__global__ void k(const char** p) { *p = __FILE__; }"
    jobs = [job(source, name=name) for source in (warns, holds) for name in names]
    ours, _ = call_nvrtc(jobs, under_kiln())
    assert [line["cache"] for line in log.lines()] == ["miss", "hit", "miss", "miss"]
    assert names[1] in ours[1]["ProgramLog"] and names[1] in ours[3]["CUBIN"]


@pytest.mark.parametrize(
    ("source", "second"),
    [
        ("#include <cuda/std/tuple>\n__global__ void k() { int unused; }", "hit"),
        ("__global__ void k(int* p) { *p = __FILE__[20]; }", "miss"),
        ("namespace { __global__ void k() {} }", "miss"),
        ("namespace n { static __device__ int v; } __global__ void k() { ++n::v; }", "miss"),
    ],
)
def test_a_source_named_after_a_digest_of_its_moved_folders_as_cupys_are(log, source, second):
    include = f"-I{Path(path_of('nvcc')).parent.parent}/include"
    names = [f"/tmp/tmp{digit * 8}/{digit * 40}.cubin.cu" for digit in "ab"]
    jobs = [job(source, include, f"{include}/cccl", name=name) for name in names]
    ours, _ = call_nvrtc(
        [*jobs, jobs[1] | {"name": names[1].replace("tmpb", "tmpc")}], under_kiln()
    )
    assert [line["cache"] for line in log.lines()][:2] == ["miss", second]
    assert ours[1]["ProgramLog"] == call_nvrtc(jobs)[0][1]["ProgramLog"]
    if "__FILE__" not in source:
        assert log.lines()[2]["cache"] == "hit"


@pytest.mark.parametrize("use", ["sizeof(__FILE__)", "__FILE__[9]", "sizeof(JOIN(__FI, LE__))"])
def test_a_headers_macro_sees_the_real_name(tmp_path, use):
    (tmp_path / "n.h").write_text(f"#define JOIN(a, b) a##b\n#define N {use}")
    source = "#include <n.h>\n__device__ int n = N;"
    jobs = [job(source, f"-I{tmp_path}", name="/tmp/tmpabc/k.cu", outputs=("CUBIN", "PTX"))]
    assert call_nvrtc(jobs, under_kiln())[0][0]["PTX"] == call_nvrtc(jobs)[0][0]["PTX"]


def test_a_header_beside_a_temporary_source_is_found(tmp_path):
    (tmp_path / "n.h").write_text("#define N 77")
    source = '#include "n.h"\nstatic_assert(N == 77);\n' + MULTIPLY_ADD
    (said,), _ = call_nvrtc([job(source, name=str(tmp_path / "tmp123.cu"))], under_kiln("fma=0"))
    assert said["status"] == 0


@pytest.mark.parametrize("settings", [(), ("max_register_count=32",)])
def test_the_ptx_has_the_lowered_name_of_a_cached_cubin(settings):
    source = "namespace {" + HEAVY.replace('extern "C"', "template <int N>") + "}"
    call_nvrtc([job(source, names=["k<1>"])], under_kiln(*settings))
    (said,), _ = call_nvrtc(
        [job(source, names=["k<1>"], outputs=("CUBIN", "PTX"))], under_kiln(*settings)
    )
    assert said["k<1>"][1] in said["CUBIN"] and said["k<1>"][1] in said["PTX"]


def test_a_virtual_arch_does_not_give_a_program_an_empty_cubin():
    (said,), _ = call_nvrtc([job()], under_kiln("arch=compute_90"))
    assert said["status"] == 5 and "gives only PTX" in said["ProgramLog"]


@pytest.mark.parametrize("flags", [[], ["-fno-plt"], ["-Wl,-z,now"], ["-fno-pie", "-no-pie"]])
def test_a_linked_program_is_reached_by_call_and_by_pointer(tmp_path, log, flags):
    library = Path(path_of("nvrtc"))
    (tmp_path / "main.c").write_text(f"""
        int nvrtcCreateProgram(void**, const char*, const char*, int, void*, void*);
        int nvrtcCompileProgram(void*, int, const char**);
        int nvrtcGetCUBINSize(void*, long*);
        int (*volatile get_size)(void*, long*) = nvrtcGetCUBINSize;
        int main() {{
          long size = 0;
          void* program;
          const char* flag = "{ARCH}";
          nvrtcCreateProgram(&program, {json.dumps(MULTIPLY_ADD)}, "linked.cu", 0, 0, 0);
          return nvrtcCompileProgram(program, 1, &flag) || get_size(program, &size) || !size;
        }}""")
    link = ["cc", *flags, "main.c", library, f"-Wl,-rpath,{library.parent}"]
    subprocess.run(link, cwd=tmp_path, check=True)
    subprocess.run([*under_kiln(), tmp_path / "a.out"], check=True)
    assert [line["name"] for line in log.lines()] == ["linked.cu"]


@pytest.mark.gpu
def test_cupys_cache_neither_defeats_an_option_nor_keeps_it(tmp_path, log):
    pytest.importorskip("cupy")
    # Only a fused multiply and add sees the last bit of the product.
    script = """import cupy as cp
x = cp.asarray([1 + 2**-12], "f"); y = cp.asarray([-(1 + 2**-11)], "f")
print(cp.ElementwiseKernel("T x, T y", "T z", "z = x * x + y")(x, y).get()[0] != 0)"""

    def is_fused(prefix):
        environment = os.environ | {"CUPY_CACHE_DIR": str(tmp_path / "cupy")}
        command = [*prefix, sys.executable, "-c", script]
        return subprocess.check_output(command, env=environment, text=True) == "True\n"

    assert [is_fused(each) for each in ([], under_kiln("fma=0"), [])] == [True, False, True]
    log.clear()
    assert not is_fused(under_kiln("fma=0"))
    assert {line["cache"] for line in log.lines()} == {"hit"}
