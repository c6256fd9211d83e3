"""CMake, ninja and compiler caches around nvcc, under `kiln exec`."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from sessions import MULTIPLY_ADD, path_of, under_kiln


def needs(*programs):
    absent = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(absent), reason=f"there is no {', '.join(absent)}")


def run(folder, *command, **variables):
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


@pytest.fixture
def project(tmp_path):
    """A build folder of ninja's, and a function that says whether its object has an fma."""

    def make(launcher=""):
        (tmp_path / "k.cu").write_text(MULTIPLY_ADD)
        command = (
            f"{launcher} {path_of('nvcc')} -c -arch=compute_90 -Xfatbin=-compress=false $in -o $out"
        )
        (tmp_path / "build.ninja").write_text(
            f"rule cuda\n  command = {command}\nbuild k.o: cuda k.cu\n"
        )
        return lambda: b"fma.rn" in (tmp_path / "k.o").read_bytes()

    return make


@needs("ninja")
def test_a_build_folder_that_defeats_an_option_or_keeps_its_code_is_reported(project, tmp_path):
    is_fused = project()
    assert run(tmp_path, *under_kiln(), "ninja")[0] == 0
    status, said = run(tmp_path, *under_kiln("fma=false", "strict=true"), "ninja")
    assert status != 0 and "fma=false (from --set) has no effect" in said and "k.o" in said

    (tmp_path / "k.o").unlink()
    for _ in range(2):
        status, said = run(tmp_path, *under_kiln("fma=false", "strict=true"), "ninja")
        assert status == 0 and "a later build without them will keep those objects" in said
    assert not is_fused()


@pytest.mark.slow
@pytest.mark.parametrize("cache", ["ccache", "sccache"])
@needs("ninja", "ccache", "sccache")
def test_a_cache_in_front_of_nvcc_neither_defeats_an_option_nor_keeps_its_code(
    project, tmp_path, cache
):
    is_fused = project(cache)
    places = {name: str(tmp_path / cache) for name in ("CCACHE_DIR", "SCCACHE_DIR")}
    places["SCCACHE_SERVER_UDS"] = str(tmp_path / "socket")
    toggled_in_a_script = [*under_kiln(), "env", "KILN_FMA=0"]
    found = []
    try:
        for prefix in ([], under_kiln("fma=false"), [], toggled_in_a_script, []):
            (tmp_path / "k.o").unlink(missing_ok=True)
            assert run(tmp_path, *prefix, "ninja", **places)[0] == 0
            found.append(is_fused())
    finally:
        run(tmp_path, "sccache", "--stop-server", **places)
    assert found == [True, False, True, False, True]


@pytest.mark.parametrize(
    "name", ["TORCH_EXTENSIONS_DIR", "TVM_FFI_CACHE_DIR", "FLASHINFER_WORKSPACE_BASE"]
)
def test_each_policy_has_a_lasting_build_folder_of_its_own(tmp_path, name):
    def folder(*settings):
        return run(tmp_path, *under_kiln(*settings), "printenv", name, **{name: "/builds"})[
            1
        ].strip()

    assert folder() == "/builds"
    assert folder("fma=false").startswith("/builds/")
    assert folder("fma=false") == folder("fma=false") != folder("ftz=true")


def test_a_prebuilt_module_of_flashinfers_is_reported(tmp_path):
    library = tmp_path / "flashinfer_jit_cache/norm.so"
    library.parent.mkdir()
    subprocess.run(["gcc", "-shared", "-xc", os.devnull, "-o", library], check=True)
    load = [sys.executable, "-c", f"import ctypes; ctypes.CDLL({str(library)!r})"]
    assert run(tmp_path, *under_kiln(), *load) == (0, "")
    assert "FlashInfer loads a prebuilt module" in run(tmp_path, *under_kiln("fma=false"), *load)[1]


@pytest.mark.slow
@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
@needs("cmake", "ninja", "make")
def test_a_cmake_project_rebuilds_what_a_header_touches_and_survives_ctrl_c(
    tmp_path, log, generator
):
    for name, text in {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(p CUDA CXX)\n"
        "include_directories(include)\nadd_executable(main a.cu b.cu main.cc)",
        "include/a.h": "#define A 1",
        "a.cu": "#include <a.h>\n__global__ void k() {}\nint a() { return A; }",
        "b.cu": "__global__ void l() {}\nint b() { return 10; }",
        "main.cc": "int a(); int b(); int main() { return a() + b(); }",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    options = [f"-DCMAKE_CUDA_COMPILER={path_of('nvcc')}", "-DCMAKE_CUDA_ARCHITECTURES=80;90"]
    status, said = run(tmp_path, *under_kiln(), "cmake", "-B", "build", "-G", generator, *options)
    assert status == 0, said
    build = [*under_kiln(), "cmake", "--build", "build"]

    def compiled():
        log.clear()
        status, said = run(tmp_path, *build)
        assert status == 0 and not any(line["bypass"] for line in log.lines()), said
        return sorted(os.path.basename(line["name"]) for line in log.lines()), run(
            tmp_path, "build/main"
        )[0]

    assert compiled() == (["a.cu", "b.cu"], 11)
    assert compiled() == ([], 11)
    (tmp_path / "include/a.h").write_text("#define A 2\n")
    assert compiled() == (["a.cu"], 12)

    for value, delay in enumerate((0.3, 0.8, 1.3), 3):
        (tmp_path / "include/a.h").write_text(f"#define A {value}\n")
        process = subprocess.Popen(build, cwd=tmp_path, start_new_session=True)
        time.sleep(delay)
        os.killpg(process.pid, signal.SIGINT)
        process.wait(timeout=20)
        assert not list(tmp_path.glob("build/**/*.tmp*.o")) + list(
            tmp_path.glob("build/**/*.o.tmp*")
        )
        assert compiled()[1] == 10 + value


@needs("make")
@pytest.mark.parametrize("flags", ["-cubin -o k.cubin", "-c --keep -o k.o"])
def test_the_folder_of_make_is_checked_wherever_make_starts(tmp_path, flags):
    folder, output = tmp_path / "build", flags.split()[-1]
    folder.mkdir()
    (tmp_path / "elsewhere").mkdir()
    (folder / "k.cu").write_text(MULTIPLY_ADD)
    (folder / "Makefile").write_text(f"{output}: k.cu\n\t{path_of('nvcc')} {flags} k.cu\n")
    toggled = [*under_kiln("fma=false", "strict=true"), "make", "-C", "../build"]
    assert run(folder, "make")[0] == 0
    status, said = run(tmp_path / "elsewhere", *toggled)
    assert status != 0 and output in said
    for path in folder.glob("k.*"):
        if path.suffix != ".cu":
            path.unlink()
    assert run(tmp_path / "elsewhere", *toggled)[0] == 0


@pytest.mark.slow
@needs("ccache")
def test_ccache_with_settings_before_nvcc_keeps_no_toggled_object(tmp_path):
    (tmp_path / "k.cu").write_text(MULTIPLY_ADD)
    command = ["ccache", "compiler_check=content", path_of("nvcc"), "-c", "k.cu"]
    command += ["-arch=compute_90", "-Xfatbin=-compress=false"]
    for prefix, is_fused in ((under_kiln("fma=false"), False), ([], True)):
        assert run(tmp_path, *prefix, *command, CCACHE_DIR=f"{tmp_path}/ccache")[0] == 0
        assert (b"fma.rn" in (tmp_path / "k.o").read_bytes()) == is_fused


def write_wrapper(folder, line):
    (folder / "wrapper").write_text(f'#!/bin/sh\n{line}\nexec g++ "$@"\n')
    (folder / "wrapper").chmod(0o755)
    return [path_of("nvcc"), "-ccbin", f"{folder}/wrapper"]


def test_what_a_wrapper_adds_only_to_the_preprocessor_is_in_the_key(tmp_path):
    nvcc = write_wrapper(tmp_path, 'case " $* " in *" -E "*) exec g++ -DV=$V "$@";; esac')
    (tmp_path / "k.cu").write_text("__global__ void k(int* p) { *p = V; }")
    for value in ("41", "42"):
        assert run(tmp_path, *under_kiln(), *nvcc, "-ptx", "k.cu", V=value)[0] == 0
        assert f", {value};" in (tmp_path / "k.ptx").read_text()


def test_a_wrapper_that_asks_for_coverage_gets_its_files(tmp_path):
    nvcc = write_wrapper(tmp_path, 'set -- --coverage "$@"')
    (tmp_path / "k.cu").write_text(MULTIPLY_ADD)
    assert run(tmp_path, *under_kiln(), *nvcc, "-c", "k.cu")[0] == 0
    assert (tmp_path / "k.gcno").exists()


def test_a_front_end_that_makes_no_code_ends_the_call_as_it_ends_nvccs(tmp_path):
    (tmp_path / "k.cu").write_text(MULTIPLY_ADD)
    command = ["timeout", "60", path_of("nvcc"), "-c", "-Xcudafe", "--no_code_gen", "k.cu"]
    assert run(tmp_path, *under_kiln(), *command)[0] == run(tmp_path, *command)[0] == 1


def test_a_failed_compile_does_not_say_that_an_option_was_lost(tmp_path):
    (tmp_path / "k.cu").write_text("int x = y;")
    status, said = run(tmp_path, *under_kiln("fma=false"), path_of("nvcc"), "-ptx", "k.cu")
    assert status != 0 and '"y" is undefined' in said and "no effect" not in said
