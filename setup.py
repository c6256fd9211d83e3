"""Builds the wheel from what Bazel makes: the install archive, and the extension module."""

import importlib.metadata
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import nanobind
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).parent
NANOBIND = Path(nanobind.include_dir()).parent
IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
USES_STABLE_ABI = sys.version_info >= (3, 12) and not IS_FREE_THREADED


def call_setup(*command: str) -> subprocess.CompletedProcess[str]:
    """Calls a function of tools/setup.sh."""
    shell = ["bash", "-c", 'source "$0" && "$@"', str(ROOT / "tools/setup.sh")]
    return subprocess.run([*shell, *command], stdout=subprocess.PIPE, text=True)


HAS_CONDA = call_setup("has_conda").returncode == 0


def python_headers() -> str:
    """conda-forge's where possible, since a distribution keeps its own in a -dev package."""
    if not HAS_CONDA or IS_FREE_THREADED:
        return sysconfig.get_path("include")
    version = "3.12" if USES_STABLE_ABI else sysconfig.get_python_version()
    found = call_setup("need_python", version)
    found.check_returncode()
    return f"{found.stdout.strip()}/include/python{version}"


def extension_licences() -> dict[str, str]:
    """Of nanobind, and of the hash table that it brings, whose licence opens its header."""
    files = importlib.metadata.files("nanobind") or []
    header = (NANOBIND / "ext/robin_map/include/tsl/robin_map.h").read_text()
    return {
        "nanobind": next(file for file in files if file.name == "LICENSE").read_text(),
        "robin_map": header[: header.index("#ifndef")],
    }


class BuildWithBazel(build_ext):
    def build_extension(self, extension: Extension) -> None:
        # The server would outlive pip's temporary checkout.
        brief = [] if (ROOT / "bazel-bin").exists() else ["--max_idle_secs=5"]
        flags = [
            f"--repo_env=PYTHON_HEADERS={python_headers()}",
            f"--repo_env=PYTHON_LIMITED_API={'0x030C0000' if USES_STABLE_ABI else ''}",
            f"--repo_env=NANOBIND_ROOT={NANOBIND}",
        ]
        subprocess.run(
            [ROOT / "bazelw", *brief, "build", *flags, "//tools/install", "//python:_native.so"],
            cwd=ROOT,
            env=os.environ | {"BAZELW_WITHOUT_CUDA": "1"},
            check=True,
        )
        module = Path(self.get_ext_fullpath(extension.name))
        home = module.parent / "_install"
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True)
        archive = ROOT / "bazel-bin/tools/install/kiln.tar.gz"
        subprocess.run(["tar", "-xmf", archive, "-C", home, "--strip-components=1"], check=True)
        shutil.copyfile(ROOT / "bazel-bin/python/_native.so", module)
        for name, text in extension_licences().items():
            folder = home / "share/doc/kiln/licences" / name
            folder.mkdir(parents=True)
            (folder / "LICENSE").write_text(text)


wheel_options = {}
if USES_STABLE_ABI:
    wheel_options["py_limited_api"] = "cp312"
if HAS_CONDA:
    # The toolchain's sysroot, in tools/conda/toolchain.txt, makes this true.
    wheel_options["plat_name"] = f"manylinux_2_28_{platform.machine()}"

setup(
    version=re.findall(r'VERSION = "(.*)"', (ROOT / "tools/cc.bzl").read_text())[0],
    cmdclass={"build_ext": BuildWithBazel},
    options={
        "bdist_wheel": wheel_options,
        "build": {"build_base": "out/build"},
        "egg_info": {"egg_base": "python"},
    },
    ext_modules=[Extension("kiln._native", sources=[], py_limited_api=USES_STABLE_ABI)],
)
