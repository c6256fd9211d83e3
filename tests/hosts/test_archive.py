"""The install archive and the wheel, from outside the checkout."""

import os
import platform
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def wheel(root, tmp_path_factory):
    """Built here, unless WHEEL_DIR names the folder of one that was just built."""
    if not (folder := os.environ.get("WHEEL_DIR")):
        folder = tmp_path_factory.mktemp("wheel")
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, root)
    (path,) = Path(folder).resolve().glob("kiln_cuda-*.whl")
    return path


@pytest.fixture(scope="module")
def prefix(root, wheel, tmp_path_factory):
    """Unpacked in one place and moved to another. Building the wheel builds the archive too."""
    folder = tmp_path_factory.mktemp("archive")
    run("tar", "-xf", root / "bazel-bin/tools/install/kiln.tar.gz", "-C", folder)
    return (folder / "kiln").rename(folder / "moved here")


def test_only_kilns_symbols_are_exported(prefix):
    def exported(library):
        return run("nm", "-DCj", "--defined-only", prefix / library).splitlines()

    assert exported("libexec/kiln/libkiln_llvm.so") == ["kiln_plugin_entry"]
    assert [s for s in exported("lib/libkiln.so") if not s.startswith(("kiln_", "kiln::"))] == []
    assert "kiln_compile" in exported("lib/libkiln.so")


def test_the_hosts_operator_new_is_used_and_its_hiredis_is_not(root, prefix, tmp_path):
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", "-lkiln", f"-Wl,-rpath,{prefix}/lib"]
    run("g++", "-std=c++20", root / "tests/hosts/own_runtime.cc", "-rdynamic", *flags, cwd=tmp_path)
    assert run(tmp_path / "a.out").split("\n") == ["compiled", "cannot connect", "caught", ""]


def test_nothing_refers_to_the_machine_that_built_it(prefix):
    for program in [*prefix.glob("bin/*"), *prefix.glob("lib/*.so"), *prefix.glob("libexec/*/*")]:
        if program.suffix == ".py":
            continue
        paths = re.findall(r"R(?:UN)?PATH.*\[(.*)\]", run("readelf", "-d", program))
        assert paths in ([], ["$ORIGIN/."], ["$ORIGIN/../lib"], ["$ORIGIN/../../lib"]), program


def test_the_licences_of_what_is_linked_in_come_along(wheel):
    names = " ".join(zipfile.ZipFile(wheel).namelist())
    linked = (
        "cli11 fmt libhiredis libstdc++ llvmdev nanobind nlohmann_json tomlplusplus "
        "xxhash zlib zstd"
    )
    assert [name for name in linked.split() if f"licences/{name}/" not in names] == []


def test_auditwheel_confirms_the_tag(wheel):
    said = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    (needed,) = re.findall(r'following platform tag: "manylinux_2_(\d+)_', said)
    assert wheel.name.endswith(f"-manylinux_2_28_{platform.machine()}.whl") and int(needed) <= 28


def test_the_wheel_compiles_on_the_oldest_glibc(root, wheel, tmp_path):
    """Python and each of Kiln's programs are started by the loader of the toolchain's sysroot."""
    toolchain = Path(run("bash", "-c", 'source tools/setup.sh; echo -n "$toolchain"', cwd=root))
    libraries = toolchain / f"{platform.machine()}-conda-linux-gnu/sysroot/lib64"
    (loader,) = libraries.glob("ld-linux-*")
    zipfile.ZipFile(wheel).extractall(tmp_path)
    worker = tmp_path / "kiln/_install/libexec/kiln/kiln-worker"
    worker.chmod(0o755)
    run(toolchain / "bin/patchelf", "--set-interpreter", loader, worker)
    script = """if True:
        import os, pathlib, sys, kiln
        ir = pathlib.Path(sys.argv[1])
        print(os.confstr("CS_GNU_LIBC_VERSION"), kiln.__path__[0])
        print(kiln.compile("__global__ void k() {}", "sm_90").route)
        print(kiln.compile(ir, "sm_90", backend="llvm").route)
    """
    ir = root / "tests/cases/opaque_pointers/kernel.ll"
    variables = os.environ | {"LD_LIBRARY_PATH": f"{libraries}:{toolchain}/lib"}
    python = Path(sys.executable).resolve()
    said = run(loader, python, "-c", script, ir, cwd=tmp_path, env=variables).splitlines()
    assert said[0] == f"glibc 2.28 {tmp_path}/kiln"
    assert "nvrtc" in said[1] and "llvm" in said[2]


def test_the_public_headers_need_no_others(prefix):
    headers = sorted(prefix.glob("include/kiln/*/*.h"))
    source = "".join(f'#include "{header}"\n' for header in headers)
    command = ["g++", "-std=c++20", "-fno-exceptions", "-fsyntax-only", "-H", "-xc++", "-"]
    read = run(*command, f"-I{prefix}/include", input=source, stderr=subprocess.STDOUT)
    assert headers and not any(name in read for name in ("/fmt/", "toml", "nlohmann", "llvm/"))


def test_a_cmake_host(root, prefix, tmp_path):
    shutil.copytree(root / "examples", tmp_path / "host")
    run(
        "cmake",
        "-S",
        "host/cmake_host",
        "-B",
        "build",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        cwd=tmp_path,
    )
    run("cmake", "--build", "build", cwd=tmp_path)
    assert "compiled saxpy" in run(tmp_path / "build/saxpy")


def test_a_c_program(root, prefix, tmp_path):
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", "-lkiln", f"-Wl,-rpath,{prefix}/lib"]
    run(
        "cc",
        "-std=c99",
        "-pedantic",
        "-Werror",
        root / "examples/c_host/main.c",
        *flags,
        cwd=tmp_path,
    )
    assert "compiled a cubin" in run(tmp_path / "a.out")


def test_the_wheel_in_a_fresh_virtualenv(root, wheel, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path)
    run(tmp_path / "bin/pip", "install", "-q", wheel)
    script = "import kiln; print(kiln.compile('__global__ void k() {}', 'sm_90').arch)"
    assert run(tmp_path / "bin/python", "-c", script, cwd=tmp_path) == "sm_90\n"
    run(
        tmp_path / "bin/kiln",
        "compile",
        root / "tests/cases/opaque_pointers/kernel.ll",
        "--arch",
        "90",
        cwd=tmp_path,
    )
    assert (tmp_path / "kernel.cubin").read_bytes().startswith(b"\x7fELF")
