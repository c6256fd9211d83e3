"""libNVVM, nvJitLink, ptxas and the driver's own compiler under `kiln exec`."""

import os
import re
import subprocess
import sys

import pytest
from compare_library_calls import STEPS, differing_seeds
from library_inputs import LTO_IR, PTX, compiled, ir_module, libdevice, run_scripts
from machine_code import machine_code
from sessions import HEAVY, KILN, MULTIPLY_ADD, in_python, path_of, registers, under_kiln

import kiln

FAST_IR = ir_module(
    "%m = fmul fast float %a, %b\n %s = fadd fast float %m, %c\n %r = fdiv fast float %s, %a"
)
XLA_FLAGS = ["IN", "-o", "OUT", "-arch=sm_90a", "--warn-on-spills"]
# As Numba does: IR to LTO IR or PTX, and that to a cubin.
PIPELINE = """
from library_client import call_nvjitlink, call_nvvm
def build(ir, lto=True, link=("GetLinkedCubin",)):
    flags = ["-arch=compute_90"] + ["-gen-lto"] * lto
    steps = [("AddModuleToProgram", ir, b""), ("CompileProgram", flags), ("GetCompiledResult",)]
    *_, (_, made), _ = call_nvvm({nvvm!r}, steps)
    flags = ["-arch=sm_90"] + ["-lto"] * lto + ["-ptx"] * ("Ptx" in link[0])
    add = ("AddData", 3, made[:-2], b"k") if lto else ("AddData", 2, made[:-3].strip(), b"k")
    return call_nvjitlink({link!r}, [("", flags), add, ("Complete",), link])[-2][1][:-2]
"""


def compile_ir(ir, *flags):
    steps = [("AddModuleToProgram", ir, b"m"), ("LazyAddModuleToProgram", libdevice(), b"")]
    return "nvvm", [
        *steps,
        ("CompileProgram", ["-arch=compute_90", *flags]),
        ("GetCompiledResult",),
    ]


def link(kind, data, *more):
    flags = ["-arch=sm_90", *more] + ["-lto"] * (kind == LTO_IR)
    return "nvjitlink", [
        ("", flags),
        ("AddData", kind, data, b"k"),
        ("Complete",),
        ("GetLinkedCubin",),
    ]


def output_of(script, *settings):
    (seen,), said = run_scripts([script], under_kiln(*settings))
    return seen[-1] if script[0] == "ptxas" else seen[-2][1][:-2], said


def pipeline(script):
    return in_python(PIPELINE.format(nvvm=path_of("nvvm"), link=path_of("nvjitlink")) + script)


def run(*command, **variables):
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)


@pytest.mark.parametrize("tool", STEPS)
def test_random_calls_end_as_they_do_alone(tool, tmp_path, log):
    assert differing_seeds(tool, range(12), tmp_path / "cache") == []
    assert sum(line["cache"] == "hit" for line in log.lines()) >= 3


@pytest.mark.slow
@pytest.mark.parametrize("tool", STEPS)
def test_many_more_random_calls(tool, tmp_path):
    batches = (range(first, first + 10) for first in range(100, 200, 10))
    assert [seed for seeds in batches for seed in differing_seeds(tool, seeds, tmp_path)] == []


def test_the_same_modules_under_other_flags_are_compiled_again():
    scripts = [compile_ir(FAST_IR, flag) for flag in ("-ftz=0", "-ftz=1")]
    assert run_scripts(scripts, under_kiln()) == run_scripts(scripts)


def test_options_beat_the_flags_and_the_fast_math_of_ir():
    script = compile_ir(FAST_IR, "-ftz=1", "-prec-div=0", "-fma=1")
    assert re.search(rb"fma\.rn\.ftz.*div\.full", output_of(script)[0], re.DOTALL)
    ptx, said = output_of(script, "fast_math=false", "fma=false", "strict=true")
    assert b"div.rn" in ptx and not re.search(rb"fma|ftz|approx", ptx) and not said


def test_what_a_program_has_decided_is_reported_once():
    script = compile_ir(ir_module("%r = call float @__nv_fast_sinf(float %a)"))
    assert "does not reach __nv_fast_sinf" in output_of(script, "fast_math=false")[1]
    sources = [
        f'extern "C" __global__ void k(float* p) {{ *p = expf(*p * {n}) / p[1]; }}' for n in (2, 3)
    ]
    scripts = [("ptxas", (kiln.compile(s, arch="compute_90").image, XLA_FLAGS)) for s in sources]
    seen, said = run_scripts(scripts, under_kiln("fast_math=false"))
    assert [each[0] for each in seen] == [0, 0]
    assert re.findall(r"does not reach (\S+\.\w+), which", said) == ["div.approx", "ex2.approx"]
    assert run_scripts(scripts, under_kiln("fast_math=false", "strict=true"))[0][0][0] == 1
    precise = ("ptxas", (compiled(MULTIPLY_ADD, "ptx"), XLA_FLAGS))
    assert output_of(precise, "fast_math=false", "strict=true")[0].startswith(b"\x7fELF")
    assert (
        "compiled already"
        in output_of(link(LTO_IR, compiled(HEAVY, "ltoir")), "fast_math=false")[1]
    )


def test_every_way_in_which_a_program_asks_for_fusing_is_reported():
    declared = "declare float @llvm.fmuladd.f32(float, float, float)"
    calls = ir_module(
        "%r = call float @llvm.fmuladd.f32(float %a, float %b, float %c)", more=declared
    )
    marked = ir_module("%r = fadd float %a, %b").replace(b"%c) {", b'%c) "unsafe-fp-math"="true" {')
    ptx = kiln.compile(
        'extern "C" __global__ void k(float* p) { *p = fmaf(p[1], p[2], p[3]); }', "compute_90"
    ).image.replace(b"fma.rn", b"mad.rn")
    for script in (compile_ir(calls), compile_ir(marked), ("ptxas", (ptx, XLA_FLAGS))):
        assert re.search("fma=false .* does not reach", output_of(script, "fma=false")[1])


def test_a_rule_finds_a_multiplication_whatever_the_order_of_its_modifiers():
    kernel = """.visible .entry k(.param .u64 p) { .reg .b64 at; .reg .f32 x, y;
        ld.param.u64 at, [p]; ld.global.f32 x, [at]; ld.global.f32 y, [at+4];
        mul.f32.ftz x, x, x; add.f32.ftz x, x, y; st.global.f32 [at], x; ret; }\n"""
    ptx = f".version 8.0\n.target sm_90\n.address_size 64\n{kernel}{kernel.replace(' k(', ' b(')}"

    def code(*settings):
        return machine_code(output_of(("ptxas", (ptx.encode(), XLA_FLAGS)), *settings)[0])

    assert code("kernel.k.fma=false")["k"] == code("fma=false")["k"] != code()["k"]


def test_a_rule_that_cannot_reach_a_helper_in_another_module_is_reported():
    calls = ir_module("%r = call float @helper(float %a)", more="declare float @helper(float)")
    for flags in ([], ["-gen-lto"]):
        _, said = output_of(compile_ir(calls, *flags), "kernel.k.fma=false")
        assert "does not reach helper, which" in said


def test_a_cap_replaces_the_programs_own_lower_one():
    ptx = compiled(HEAVY.replace("__launch_bounds__(128)", ""), "ptx")
    for script in (
        ("ptxas", (ptx, [*XLA_FLAGS, "-maxrregcount=32"])),
        link(PTX, ptx, "-maxrregcount=32"),
        link(PTX, ptx, "-Xptxas=-maxrregcount=32"),
    ):
        assert registers(output_of(script)[0]) <= 32
        assert 32 < registers(output_of(script, "max_register_count=128")[0]) <= 128


@pytest.mark.parametrize("bounds", ["", "__launch_bounds__(128)"])
def test_the_register_cap_holds_in_each_tool(bounds):
    text = HEAVY.replace("__launch_bounds__(128)", bounds)
    ptx = compiled(text, "ptx")
    for script in (
        link(PTX, ptx),
        link(LTO_IR, compiled(text, "ltoir")),
        ("ptxas", (ptx, XLA_FLAGS)),
    ):
        assert registers(output_of(script)[0]) > 40
        assert registers(output_of(script, "max_register_count=40", "strict=true")[0]) <= 40


def test_an_option_holds_through_link_time_optimisation_and_one_digest_too(log):
    script = f"sys.exit(b'fma' in build({FAST_IR!r}, link=('GetLinkedPtx',)))"
    assert run(*under_kiln(), *pipeline(script)).returncode == 1
    digest = log.lines()[-1]["kernels"][0]["digest"]
    for setting in ("fma=false", f"kernel.k@{digest}.fma=false"):
        done = run(*under_kiln(setting, "fast_math=false", "strict=true"), *pipeline(script))
        assert (done.returncode, done.stderr) == (0, "")
    assert {k["digest"] for line in log.lines() for k in line["kernels"]} == {digest}


@pytest.mark.parametrize("lto", [True, False])
def test_an_option_for_the_link_is_no_fault_of_the_compile(lto):
    settings = ("max_register_count=32", "ftz=true", "strict=true")
    program = pipeline(f"print(build({FAST_IR!r}, {lto}).hex())")
    codes = []
    for more in ((), ("ptxas_options=-O0",)):
        done = run(*under_kiln(*settings, *more), *program)
        assert (done.returncode, done.stderr) == (0, "")
        codes.append(machine_code(bytes.fromhex(done.stdout)))
    assert codes[0] != codes[1]
    _, said = run_scripts(
        [compile_ir(FAST_IR, *["-gen-lto"] * lto)], under_kiln("ptxas_options=-O1")
    )
    assert "where Kiln did not see it" in said


def test_another_kernels_link_does_not_stand_for_the_one_that_a_rule_waits_for():
    steps = [("AddModuleToProgram", FAST_IR, b""), ("CompileProgram", ["-arch=compute_90"])]
    other = FAST_IR.replace(b"@k", b"@other")
    script = f"call_nvvm({path_of('nvvm')!r}, {steps!r})\nbuild({other!r})"
    done = run(*under_kiln("kernel.k.ptxas_options=-O1"), *pipeline(script))
    assert "where Kiln did not see it" in done.stderr


def test_bisect_finds_a_kernel_of_ir(tmp_path):
    modules = [FAST_IR.replace(b"@k", b"@k%d" % n) for n in range(5)]
    script = f"sys.exit(b'fma' in [build(m, link=('GetLinkedPtx',)) for m in {modules!r}][3])"
    done = run(
        KILN, "bisect", "--set", "fma=false", "-o", tmp_path / "r.toml", "--", *pipeline(script)
    )
    assert '[kernel."k3"]\nfma = false\n\nUse' in done.stdout, done.stderr


def test_a_rule_mixes_the_ptx_that_ptxas_gets():
    ptx = compiled(HEAVY + HEAVY.replace(" k(", " other("), "ptx")
    cubin, said = output_of(
        ("ptxas", (ptx, XLA_FLAGS)), "kernel.k.max_register_count=32", "strict=true"
    )
    over = {k.name: k.registers > 32 for k in kiln.Bundle.parse(cubin).images[0].kernels}
    assert over == {"k": False, "other": True} and not said


def test_the_calls_are_recorded_compactly_and_warmed(tmp_path):
    ptx = compiled(MULTIPLY_ADD, "ptx")
    scripts = [
        compile_ir(FAST_IR),
        link(PTX, ptx),
        link(LTO_IR, compiled(HEAVY, "ltoir")),
        ("ptxas", (ptx, XLA_FLAGS)),
    ]
    recording = tmp_path / "recording"
    for _ in range(2):
        first, _ = run_scripts(scripts, under_kiln(f"record_file={recording}"))
    assert recording.stat().st_size < 20_000
    cache = f"cache_dir={tmp_path / 'other'}"
    assert run(KILN, "warm", recording, "--set", cache).stdout.startswith("4 requests: 4 compiled")
    assert run_scripts(scripts, under_kiln(cache, "on_miss=error")) == (first, "")


def test_ptx_for_the_drivers_compiler_is_reported_unless_kiln_has_made_it(tmp_path):
    (tmp_path / "driver.c").write_text("""
        static int load(void** module, const char* image) { return 0; }
        int cuModuleLoadData(void** module, const char* image) { return 0; }
        int cuGetProcAddress_v2(const char* name, void** found) { *found = load; return 0; }""")
    subprocess.run(
        "cc -shared -fPIC -Wl,-soname,libcuda.so.1 driver.c -o libcuda.so.1",
        shell=True,
        cwd=tmp_path,
        check=True,
    )
    start = f"""driver, found = ctypes.CDLL({str(tmp_path / "libcuda.so.1")!r}), ctypes.c_void_p()
driver.cuGetProcAddress_v2(b"cuLibraryLoadData", ctypes.byref(found))
asked = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p)(found.value)
made = run(nvrtc, {MULTIPLY_ADD!r}, ["-arch=compute_90"], outputs=["PTX"])["PTX"].encode()
own = {compiled(HEAVY, "ptx")!r}
xlas = b".version 4.0\\n.target sm_50\\n.address_size 64\\n.visible .entry noop() {{ ret; }}"
images, loads = (b"\\x7fELF", made, xlas, own), (driver.cuModuleLoadData, asked)
print(*(load(None, image) for image in images for load in loads))"""
    assert run(*under_kiln(), *in_python(start)).stderr == ""
    done = run(*under_kiln("fma=false"), *in_python(start))
    assert (
        done.stdout == "0 0 0 0 0 0 0 0\n" and done.stderr.count("the driver's own compiler") == 1
    )
    assert (
        run(*under_kiln("fma=false", "strict=true"), *in_python(start)).stdout
        == "0 0 0 0 0 0 218 218\n"
    )


def test_warp_is_reported(tmp_path):
    (tmp_path / "warp.py").write_text("launch = kernel = None")
    command = [sys.executable, "-c", "import warp"]
    assert run(*under_kiln(), *command, PYTHONPATH=str(tmp_path)).stderr == ""
    assert (
        "linked statically"
        in run(*under_kiln("fma=false"), *command, PYTHONPATH=str(tmp_path)).stderr
    )
    assert run(
        *under_kiln("fma=false", "strict=true"), *command, PYTHONPATH=str(tmp_path)
    ).returncode


@pytest.mark.parametrize(
    ("package", "is_own"),
    [
        ("numba", "numba.config.CACHE_DIR == ''"),
        (
            "jax",
            "jax.config.update('jax_enable_compilation_cache', True) or "
            "jax._src.compilation_cache._is_cache_enabled()",
        ),
    ],
)
def test_a_programs_own_cache_is_used_only_while_no_option_changes_code(package, is_own):
    pytest.importorskip(package)
    command = [sys.executable, "-c", f"import {package}; print({is_own})"]
    assert [run(*under_kiln(*s), *command).stdout for s in ([], ["fma=0"])] == ["True\n", "False\n"]
