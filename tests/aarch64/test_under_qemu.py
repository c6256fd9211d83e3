"""The aarch64 build under qemu-user, beside the installed x86-64 one. tools/aarch64 runs these."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from library_inputs import ir_module
from machine_code import machine_code

if "AARCH64_TOOLS" not in os.environ:
    pytest.skip("tools/aarch64 runs these", allow_module_level=True)

ROOT = Path(__file__).parent.parent.parent
CASES = ROOT / "tests/cases"
TOOLS = Path(os.environ["AARCH64_TOOLS"])
TOOLKIT = TOOLS / "cuda/nvidia/cu13"
LAUNCHER = TOOLS / "bin/launcher"
KILN = ROOT / "out/aarch64/kiln/bin/kiln"


def on_aarch64(*words):
    variables = os.environ | {"CUDA_HOME": str(TOOLKIT)}
    return subprocess.check_output([LAUNCHER, KILN, *words], env=variables)


def on_x86_64(*words):
    variables = {name: value for name, value in os.environ.items() if name != "KILN_LOG_FILE"}
    return subprocess.check_output([sys.executable, "-m", "kiln", *words], env=variables)


@pytest.mark.parametrize(
    "words",
    [
        ("compile", CASES / "math/kernel.cu"),
        ("compile", CASES / "math/kernel.cu", "--set", "fast_math=false"),
        ("compile", CASES / "math/kernel.cu", "--set", "kernel.*.prec_div=true"),
        ("compile", CASES / "cstdint/kernel.cu"),
        ("compile", "kernel.ll", "--backend", "nvvm"),
        ("compile", CASES / "plain/kernel.ptx"),
        ("link", CASES / "link/caller.cu", CASES / "link/callee.cu"),
        ("link", CASES / "link/caller.cu", CASES / "link/callee.cu", "--set", "lto=true"),
    ],
    ids=lambda words: " ".join(getattr(word, "name", word) for word in words),
)
def test_it_gives_the_instructions_of_x86_64_and_caches_them(words, log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("kernel.ll").write_bytes(ir_module("%m = fmul float %a, %b\n %r = fdiv float %m, %c"))
    words = (*words, "--arch", "sm_90", "-o", "-")
    cubin = on_aarch64(*words)
    assert machine_code(cubin) == machine_code(on_x86_64(*words)) != {}
    assert on_aarch64(*words) == cubin
    assert (log.lines()[0]["cache"], log.lines()[-1]["cache"]) == ("miss", "hit")


def test_the_shortcuts_of_nvrtc_keep_the_instructions(tmp_path, log):
    for factor in range(2, 5):
        source = tmp_path / f"{factor}.cu"
        source.write_text(
            "#include <cuda_fp16.h>\n#include <cuda/std/type_traits>\n"
            "static_assert(cuda::std::is_same_v<int, int>);\n"
            f'extern "C" __global__ void k(__half* p) {{ *p = __hmul(*p, __half({factor})); }}\n'
        )
        words = ("compile", source, "--arch", "sm_90", "-o", "-")
        plain = on_x86_64(*words, "--set", "shortcuts=false")
        assert machine_code(on_aarch64(*words)) == machine_code(plain)
    assert log.lines()[-1]["shortcuts"]


def test_the_limits_of_characters_are_those_of_aarch64(tmp_path):
    (tmp_path / "k.cu").write_text("""#include <climits>
        #include <cstdint>
        static_assert(CHAR_MIN == 0 && CHAR_MAX == char(-1));
        static_assert((WCHAR_MIN == 0) == (wchar_t(-1) > 0) && wchar_t(WCHAR_MAX) > 0);
        extern "C" __global__ void k() {}""")
    words = ("compile", tmp_path / "k.cu", "--backend", "nvrtc", "--arch", "sm_90", "-o", "-")
    assert "k" in machine_code(on_aarch64(*words))


def test_kiln_exec_reaches_nvrtc(tmp_path, log):
    program, libraries = tmp_path / "program", TOOLKIT / "lib"
    source = Path(__file__).with_name("nvrtc_program.c")
    link = [libraries / "libnvrtc.so.13", f"-Wl,-rpath,{libraries},--disable-new-dtags"]
    subprocess.run([TOOLS / "kiln/bin/gcc", source, "-o", program, *link], check=True)
    alone = subprocess.check_output([LAUNCHER, program])
    assert b"fma." in alone
    assert on_aarch64("exec", "--", program) == on_aarch64("exec", "--", program) == alone
    toggled = on_aarch64("exec", "--set", "fma=false", "--", program)
    assert b"mul.rn" in toggled and b"fma." not in toggled
    assert [line["cache"] for line in log.lines()] == ["miss", "hit", "miss"]


def test_doctor_says_what_is_off():
    checks = [json.loads(line) for line in on_aarch64("doctor", "--json").splitlines()]
    (nvcc,) = [check for check in checks if check["check"] == "nvcc"]
    assert "parked front ends and overlapped steps are off" in nvcc["detail"]
