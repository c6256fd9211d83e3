"""Builds the wheel: Bazel's install archive, and the extension module that links against it."""

import re
import shutil
import subprocess
from pathlib import Path

import nanobind
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).parent
NANOBIND = Path(nanobind.include_dir()).parent


class BuildWithBazel(build_ext):
    def build_extension(self, extension: Extension) -> None:
        # The server would outlive pip's temporary checkout.
        brief = [] if (ROOT / "bazel-bin").exists() else ["--max_idle_secs=5"]
        subprocess.run([ROOT / "bazelw", *brief, "build", "//tools/install"], cwd=ROOT, check=True)
        home = Path(self.get_ext_fullpath(extension.name)).parent / "_install"
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True)
        archive = ROOT / "bazel-bin/tools/install/kiln.tar.gz"
        subprocess.run(["tar", "-xmf", archive, "-C", home, "--strip-components=1"], check=True)
        extension.sources.append(str(NANOBIND / "src/nb_combined.cpp"))
        extension.include_dirs.append(str(home / "include"))
        extension.library_dirs.append(str(home / "lib"))
        self.force = True
        super().build_extension(extension)


setup(
    version=re.findall(r'VERSION = "(.*)"', (ROOT / "tools/cc.bzl").read_text())[0],
    cmdclass={"build_ext": BuildWithBazel},
    options={"build": {"build_base": "out/build"}, "egg_info": {"egg_base": "python"}},
    ext_modules=[
        Extension(
            "kiln._native",
            sources=sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("python/native/*.cc")),
            include_dirs=[str(NANOBIND / "include"), str(NANOBIND / "ext/robin_map/include")],
            libraries=["kiln"],
            extra_compile_args=[
                "-std=c++20",
                "-O2",
                "-g0",
                "-fvisibility=hidden",
                "-fno-strict-aliasing",
            ],
            extra_link_args=["-Wl,-rpath,$ORIGIN/_install/lib", "-s"],
        )
    ],
)
