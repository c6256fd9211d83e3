"""Options for single kernels."""

import json
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from machine_code import machine_code, sections
from sessions import HEAVY, KILN, in_python, path_of, under_kiln

import kiln

MODULE = """__device__ __noinline__ float helper(float x) { return logf(x); }
extern "C" __global__ void innocent(float* p) { *p = sinf(*p) + helper(p[1]); }
namespace ops { template <class T> __global__ void culprit(T* p) { *p = cosf(*p) + helper(p[1]); } }
template __global__ void ops::culprit<float>(float*);
"""
SOURCE = kiln.Source(MODULE, "module.cu", name_expressions=["ops::culprit<float>"])
CULPRIT = "_ZN3ops7culpritIfEEvPT_"


@pytest.fixture(autouse=True)
def no_rule_outlives_its_test():
    yield
    with warnings.catch_warnings(action="ignore"):
        try:  # noqa: SIM105
            kiln.check_rules()
        except kiln.UsageError:
            pass


def is_mixed(ptx):
    return "sin.approx" in ptx and "cos.approx" not in ptx


def ptx_of(*arguments, source=SOURCE, **options):
    return kiln.compile(source, *arguments, arch="compute_90", **options).image.decode()


def run(*command, **keywords):
    return subprocess.run(command, capture_output=True, text=True, **keywords)


@pytest.mark.parametrize(
    "pattern",
    [
        "culprit",
        "cul*",
        "ops::culprit",
        "culprit<float>",
        "ops::*",
        "culprit<*>(float\\*)",
        CULPRIT,
    ],
)
def test_a_pattern_matches_the_symbol_or_any_form_of_the_name(pattern):
    assert is_mixed(ptx_of(kernel={pattern: {"fast_math": False}}))


def test_every_way_to_give_a_rule(monkeypatch, tmp_path):
    assert not is_mixed(ptx_of())
    assert is_mixed(ptx_of(**{"kernel.culprit.use_fast_math": 0}))
    assert is_mixed(ptx_of(kernel={"culprit": {"extra_options": "--use_fast_math=false"}}))
    assert is_mixed(ptx_of("cuda -kernel.culprit.fast_math=0"))
    assert is_mixed(ptx_of({"kernel": {"culprit": {"fast_math": False}}}))
    assert is_mixed(ptx_of({"feature.kiln.kernel.culprit.fast_math": False}))
    with kiln.options(kernel={"culprit": {"fast_math": False}}):
        assert is_mixed(ptx_of())
    (tmp_path / "base.toml").write_text('[kernel."cul*"]\nfast_math = false\n')
    (tmp_path / "kiln.toml").write_text('extends = "base.toml"\nstrict = true\n')
    for name, value in [
        ("CONFIG", tmp_path / "kiln.toml"),
        ("KERNEL", "'culprit<float>.fast_math=0'"),
    ]:
        with monkeypatch.context() as patch:
            patch.setenv(f"KILN_{name}", str(value))
            assert is_mixed(ptx_of())


def test_a_rule_beats_its_own_layer_and_no_higher_one(monkeypatch):
    assert is_mixed(ptx_of(kernel={"culprit": {"fast_math": False}}, fast_math=True, ftz=True))
    monkeypatch.setenv("KILN_KERNEL", "culprit.fast_math=0")
    assert "cos.approx" in ptx_of(fast_math=True)
    assert is_mixed(ptx_of(kernel={"*": {"fast_math": False}, "innocent": {"fast_math": True}}))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kernel.k.arch": "sm_80"}, "cannot be set for the kernels k alone"),
        ({"kernel.k.cache": False}, "cannot be set for the kernels k alone"),
        ({"kernel.k.fast_mth": False}, "did you mean fast_math"),
        ({"kernel.fma": False}, "is no rule"),
    ],
)
def test_a_bad_rule_is_an_error(options, words):
    with pytest.raises(kiln.UsageError, match=words):
        ptx_of(**options)


def test_a_config_file_may_not_extend_itself(tmp_path):
    (tmp_path / "a.toml").write_text('extends = "a.toml"')
    with pytest.raises(kiln.UsageError, match="extends itself"):
        kiln.Compiler(config=tmp_path / "a.toml")


def test_a_mixed_cubin_keeps_its_neighbours_and_its_types(log):
    fast, precise = (kiln.compile(SOURCE, arch="sm_90", fast_math=each) for each in (True, False))
    rule = {"culprit": {"fast_math": False}}
    mixed, again = (kiln.compile(SOURCE, arch="sm_90", kernel=rule, strict=True) for _ in range(2))
    assert machine_code(mixed.image) == {
        "innocent": machine_code(fast.image)["innocent"],
        CULPRIT: machine_code(precise.image)[CULPRIT],
    }
    assert [k.types for k in mixed.kernels] == [k.types for k in fast.kernels]
    assert (mixed.cache, again.cache, again.image) == ("miss", "hit", mixed.image)
    assert {k["name"]: k["rules"] for k in log.lines()[-1]["kernels"]} == {
        "innocent": [],
        CULPRIT: ["culprit"],
    }


def test_a_digest_tells_kernels_of_one_name_apart_and_survives_options(log):
    sources = [
        f'extern "C" __global__ void step(float* p) {{ *p = sinf(*p * {n}); }}' for n in (2, 3)
    ]
    for options in ({}, {"fast_math": False, "name": "other.cu"}):
        for source in sources:
            ptx_of(source=source, **options)
    first, second, *again = (line["kernels"][0]["digest"] for line in log.lines())
    assert first != second and again == [first, second]
    for pattern in (f"step@{second}", f"@{second}", second):
        rule = {pattern: {"fast_math": False}}
        assert ["approx" in ptx_of(source=s, kernel=rule) for s in sources] == [True, False]


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        (MODULE, {"kernel.innocent.ptxas_options": "-O1"}, "ptxas_options cannot differ"),
        (MODULE, {"kernel.innocent.fast_math": 0, "rdc": True}, "relocatable_device_code=true"),
        (
            MODULE + "__device__ float (*chosen)(float) = helper;\n"
            'extern "C" __global__ void jump(float* p) { *p = chosen(*p); }',
            {"kernel.innocent.fast_math": False},
            "through pointers",
        ),
    ],
)
def test_what_cannot_be_mixed_takes_the_rule_as_a_whole_and_says_so(text, options, reason):
    whole = {name.split(".")[-1]: value for name, value in options.items()}
    with pytest.warns(kiln.KilnWarning, match=f"holds for every kernel of .*{reason}"):
        ruled = kiln.compile(text, arch="sm_90", strict=True, **options)
    assert ruled.image == kiln.compile(text, arch="sm_90", **whole).image


def test_a_setting_that_loses_to_such_a_rule_is_reported():
    rules = {"innocent": {"optimization_level": 1}, "culprit": {"optimization_level": 2}}
    with pytest.raises(
        kiln.UsageError, match=r"optimization_level=1 .* does not hold for innocent"
    ):
        kiln.compile(SOURCE, arch="sm_90", strict=True, kernel=rules)


def test_a_rule_reaches_lto_ir():
    rule = {"culprit": {"fast_math": False}}
    with pytest.warns(kiln.KilnWarning, match="holds for every kernel"):
        ruled = kiln.compile(SOURCE, arch="sm_90", emit="ltoir", lto=True, kernel=rule)
    assert b"cos.approx" not in kiln.link([ruled], arch="compute_90").image


def test_a_rule_that_matched_nothing_is_reported_at_the_end(tmp_path):
    (tmp_path / "a.cu").write_text(MODULE)
    (tmp_path / "b.cu").write_text(HEAVY)
    rules = ["--set", "kernel.k.fma=0", "--set", "kernel.typo.fma=0"]
    command = [KILN, "compile", "a.cu", "b.cu", "--arch=sm_90", "--out-dir=out", *rules]
    script = "import kiln; kiln.compile(open('b.cu').read(), arch='sm_90')"
    in_library = [KILN, "exec", *rules, "--", sys.executable, "-c", script]
    by_nvrtc = [KILN, "exec", *rules, "--", *in_python("assert not is_fused()")]
    alone = ["env", "KILN_KERNEL=k.fma=0 typo.fma=0", sys.executable, "-c", script]
    for each in (command, in_library, by_nvrtc, alone):
        done = run(*each, cwd=tmp_path)
        assert done.returncode == 0
        assert re.findall(r"kernel\.(\w+)\.fma=false .* matched no kernel", done.stderr) == ["typo"]
        if each is not alone:
            assert run(*each, cwd=tmp_path, env=os.environ | {"KILN_STRICT": "1"}).returncode == 2


def test_a_digest_that_has_changed_is_pointed_out():
    ptx_of(kernel={"innocent@000000000000": {"fma": False}})
    with pytest.warns(
        kiln.KilnWarning, match=r"matched no kernel, though there is innocent@\w{12}"
    ):
        kiln.check_rules()


def test_an_object_for_two_archs_is_mixed_and_links(tmp_path):
    (tmp_path / "a.cu").write_text(
        MODULE + "namespace { __global__ void hidden(float* p) { *p = expf(*p); } }\n"
        "int main(int count, char**) { if (count > 1) hidden<<<1, 1>>>(nullptr); }"
    )
    archs = ["-gencode=arch=compute_80,code=sm_80", "-arch=sm_90"]

    def build(*settings):
        nvcc = [path_of("nvcc"), "-c", "a.cu", "--use_fast_math", *archs]
        done = run(*under_kiln("strict=true", *settings), *nvcc, cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, "")
        fatbin = sections((tmp_path / "a.o").read_bytes())[".nv_fatbin"]
        return {each.arch: each.image for each in kiln.Bundle.parse(fatbin).images}

    fast, precise = build(), build("fast_math=false")
    mixed = build("kernel.culprit.fast_math=false", "kernel.hidden.fast_math=false")
    assert is_mixed(mixed["compute_90"].decode())
    for arch in ("sm_80", "sm_90"):
        code = machine_code(mixed[arch])
        assert code == machine_code(precise[arch]) | {
            "innocent": machine_code(fast[arch])["innocent"]
        }
    assert (
        run(
            path_of("nvcc"), "a.o", "-arch=sm_90", "-L", Path(path_of("nvrtc")).parent, cwd=tmp_path
        ).returncode
        == 0
    )


def test_the_log_and_the_report_name_kernels_with_registers_and_spills(log):
    kiln.compile(kiln.Source(HEAVY, "<null>"), arch="sm_90", max_register_count=24)
    ((kernel,),) = (line["kernels"] for line in log.lines())
    assert (kernel["name"], kernel["registers"]) == ("k", 24)
    assert kernel["spills"] > 0 and kernel["local_bytes"] > 0
    text = run(KILN, "report", log.path).stdout
    assert "k in <null>" in text
    assert re.search(rf"24 +{kernel['spills']} +\d+  k@{kernel['digest']}", text)
    assert json.loads(run(KILN, "report", "--json", log.path).stdout)["kernels"] == [kernel]


def test_explain_says_which_kernels_a_rule_is_for():
    text = str(kiln.explain(SOURCE, arch="sm_90", kernel={"cul*": {"fma": 0}, "x": {"fma": 0}}))
    assert re.search(r"kernel\.cul\*\.fma.*for ops::culprit<float>@", text)
    assert "for no kernel here" in text


@pytest.mark.parametrize("backend", ["nvrtc", "nvcc"])
def test_line_information_names_files_that_hold_the_generated_text(backend, tmp_path):
    header = "__device__ __noinline__ int twice(int x) { return 2 * x; }\n"
    text = '#include "twice.h"\n__global__ void k(int* p) { *p = twice(*p); }\n'
    source = kiln.Source(text, "<null>", headers={"twice.h": header})
    ptx = ptx_of(source=source, backend=backend, lineinfo=True, dump_dir=tmp_path / "a b")
    assert {Path(p).read_text() for p in re.findall(r'\.file\s+\d+ "(.*?)"', ptx)} == {text, header}
    assert re.search(r"\.loc\s+\d 2 ", ptx)


def test_a_loss_of_performance_in_ptxas_is_a_warning_also_on_a_hit():
    source = """extern "C" __global__ void roles(float* p) {
      if (threadIdx.x < 128) { asm volatile("setmaxnreg.dec.sync.aligned.u32 40;"); p[0] = 1; }
      else { asm volatile("setmaxnreg.inc.sync.aligned.u32 232;"); p[threadIdx.x] *= 2; }
    }"""
    for _ in range(2):
        with pytest.warns(kiln.KilnWarning, match="slower code .*setmaxnreg"):
            kiln.compile(source, arch="sm_90a", strict=True)


@pytest.mark.gpu
def test_a_mixed_module_gives_each_kernel_its_own_bits():
    import numpy as np

    text = """__device__ int calls;
    __device__ __noinline__ float helper(float x) {
      atomicAdd(&calls, 1);
      return expf(x) * x + sinf(x);
    }
    extern "C" __global__ void exact(float* p) { p[threadIdx.x] = helper(p[threadIdx.x]); }
    extern "C" __global__ void quick(float* p) { p[threadIdx.x] = helper(p[threadIdx.x]); }"""
    x = np.linspace(0.1, 9, 256, dtype=np.float32)

    def results(**options):
        module = kiln.load(kiln.compile(text, strict=True, **options))
        found = []
        for name in ("exact", "quick"):
            memory = kiln.Memory(x.nbytes)
            memory.write(x)
            module.kernel(name).launch(memory, grid=1, block=256)
            found.append(np.frombuffer(memory.read(), np.float32))
        return *found, np.frombuffer(module.variable("calls").read(), np.int32)[0]

    exact, quick, calls = results(kernel={"exact": {"reference_math": True}})
    on_cpu = np.exp(x.astype(float)).astype("f") * x + np.sin(x.astype(float)).astype("f")
    assert np.array_equal(exact, on_cpu) and calls == 512
    assert np.array_equal(quick, results()[1]) and not np.array_equal(quick, on_cpu)


def test_a_rule_on_a_kernel_with_a_helper_in_another_file_is_reported(tmp_path):
    source = tmp_path / "k.cu"
    source.write_text("""#include <cstdio>
        extern "C" __device__ float helper(float);
        extern "C" __global__ void k(float* p) { printf("%f", helper(*p)); }""")
    nvcc = ["nvcc", "-arch=sm_90", "-dc", source, "-o", tmp_path / "k.o"]
    done = run(*under_kiln("kernel.k.fma=false", "strict=true"), *nvcc)
    assert done.returncode != 0 and "does not reach helper, which" in done.stderr


def test_a_cap_replaces_a_lower_one_that_nvcc_forwards(tmp_path):
    (tmp_path / "k.cu").write_text(HEAVY.replace("__launch_bounds__(128)", ""))
    nvcc = ["nvcc", "-arch=sm_90", "-cubin", "k.cu", "-Xptxas", "-maxrregcount,32,-v"]
    done = run(*under_kiln("max_register_count=128"), *nvcc, cwd=tmp_path)
    assert 32 < int(re.search(r"Used (\d+) registers", done.stderr)[1]) <= 128
