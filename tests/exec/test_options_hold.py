"""Options hold, or their loss is reported, whatever a program does to its surroundings."""

import os
import subprocess
import sys

import pytest
from sessions import in_python, path_of, under_kiln

STRICT = under_kiln("fma=false", "strict=true")
FUSED = "print(is_fused())"


def output_of(*command, **keywords):
    done = subprocess.run(command, capture_output=True, text=True, **keywords)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


@pytest.mark.parametrize(
    "launcher",
    [
        ["env", "-i"],
        ["env", "LD_PRELOAD="],
        ["env", "-u", "LD_PRELOAD", "-u", "KILN_EXEC_OPTIONS", "sh", "-c", 'exec "$@"', "sh"],
        [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:], env={})"],
        [sys.executable, "-c", "import os, sys; os.posix_spawn(sys.argv[1], sys.argv[1:], {})"],
    ],
)
def test_a_launch_script_cannot_drop_them(launcher):
    command = ["sh", "-c", '"$@" | cat', "sh", *launcher, *in_python(FUSED)]
    assert output_of(*command) == "True"
    assert output_of(*STRICT, *command) == "False"


@pytest.mark.parametrize("change", ["os.environ.clear()", "os.closerange(3, 999)", "os.chdir('/')"])
def test_a_variable_holds_after_the_program_has_changed_itself(change):
    environment = os.environ | {"KILN_FMA": "0"}
    assert output_of(*under_kiln(), *in_python(f"{change}; {FUSED}"), env=environment) == "False"


def test_a_program_may_still_change_an_option():
    script = f"{FUSED}; os.environ['KILN_FMA'] = '0'; {FUSED}"
    assert output_of(*under_kiln(), *in_python(script)).split() == ["True", "False"]


@pytest.mark.parametrize("variable", ["HOME", "XDG_CONFIG_HOME"])
def test_the_config_file_holds_under_another_home(tmp_path, monkeypatch, variable):
    (tmp_path / ".config/kiln").mkdir(parents=True)
    (tmp_path / ".config/kiln/kiln.toml").write_text("fma = false")
    monkeypatch.delenv("KILN_CONFIG")
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert output_of(*under_kiln(), "env", f"{variable}=/absent", *in_python(FUSED)) == "False"


@pytest.mark.parametrize(
    "start",
    [under_kiln("include_path=include"), ["env", "KILN_INCLUDE_PATH=include", *under_kiln()]],
)
def test_a_relative_path_keeps_its_meaning_in_another_folder(tmp_path, start):
    (tmp_path / "include").mkdir()
    (tmp_path / "include/v.h").touch()
    script = "os.chdir('/'); print(compiles('#include <v.h>'))"
    assert output_of(*start, *in_python(script), cwd=tmp_path) == "True"


def test_they_reach_a_library_in_a_namespace_of_its_own():
    script = f"""dlmopen = ctypes.CDLL(None).dlmopen
dlmopen.restype = ctypes.c_void_p
handle = dlmopen(ctypes.c_long(-1), {path_of("nvrtc").encode()}, os.RTLD_NOW)
print(is_fused(ctypes.CDLL("", handle=handle)))"""
    assert output_of(*STRICT, *in_python(script)) == "False"


@pytest.mark.parametrize("flags", [[], ["-I"], ["-E"]])
def test_a_host_that_cannot_be_hooked_is_reported_whatever_the_path(tmp_path, flags):
    (tmp_path / "triton.py").touch()
    script = f"import sys; sys.path[:0] = [{str(tmp_path)!r}]; import triton"
    command = ["env", "PYTHONPATH=/absent", sys.executable, *flags, "-c", script]
    assert output_of(*under_kiln(), *command) == ""
    done = subprocess.run([*STRICT, *command], capture_output=True, text=True)
    assert done.returncode == 1 and "fma=false (from --set) has no effect" in done.stderr


@pytest.mark.parametrize(
    "variable", ["CUPY_CACHE_DIR", "DG_JIT_CACHE_DIR", "SGLANG_DG_CACHE_DIR", "CACHEDB"]
)
def test_a_programs_cache_moves_only_while_an_option_changes_code(variable):
    script = f"""print(os.environ["{variable}"])
os.environ["{variable}"] = "/own"
getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
print(getenv(b"{variable}").decode())"""
    environment = os.environ | {variable: "/own"}
    assert output_of(*under_kiln(), *in_python(script), env=environment).split() == ["/own"] * 2
    assert "/own" not in output_of(*STRICT, *in_python(script), env=environment).split()
