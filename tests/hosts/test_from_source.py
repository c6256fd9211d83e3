"""Hosts that build the last commit from source.

Each builds all of Kiln again, which takes minutes. So by default the Bazel hosts are only analysed,
and the rest runs with FROM_SOURCE=1.
"""

import os
import re
import shutil
import subprocess
import sys

import pytest

builds_kiln = pytest.mark.skipif("FROM_SOURCE" not in os.environ, reason="set FROM_SOURCE=1")


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(params=["workspace", "bzlmod"])
def bazel(request, root, tmp_path):
    host = shutil.copytree(root / "examples/bazel_host", tmp_path / "host")
    commit = run("git", "rev-parse", "HEAD", cwd=root).strip()
    place = f'remote = "file://{root}", commit = "{commit}"'
    if request.param == "workspace":
        name, rule = (
            "WORKSPACE",
            (
                "local_repository(",
                'load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")\n'
                "git_repository(",
            ),
        )
        flags = ["--noenable_bzlmod"]
    else:
        name, rule = "MODULE.bazel", ("local_path_override(", "git_override(")
        flags = ["--noenable_workspace"]
    (host / name).write_text(
        (host / name).read_text().replace('path = "../.."', place).replace(*rule)
    )
    flags.append("--host_compilation_mode=fastbuild")
    (host / ".bazelrc").write_text("".join(f"common {flag}\n" for flag in flags))

    def call(*words):
        command = [root / "bazelw", f"--output_base={tmp_path}/base", *words]
        return run(*command, cwd=host, stderr=subprocess.STDOUT)

    call.folder = host
    yield call
    call("shutdown")


def test_a_host_that_ships_kernels_links_no_compiler(bazel):
    linked = bazel("aquery", 'mnemonic("CppLink", //:shipped)')
    assert "runtime" in linked and "codegen" not in linked
    compiled = bazel("aquery", "--@kiln//:fast_math=false", 'mnemonic("KilnCompile", deps(//:all))')
    assert "fast_math=false" in compiled and "cuda_fp16.h" in compiled


def test_the_libraries_come_by_label_and_the_hosts_fmt_is_kilns(bazel):
    reached = bazel("cquery", "--noimplicit_deps", "kind(cc_library, deps(//:jit))")
    assert all(name in reached for name in ("nlohmann_json", "tomlplusplus", "xxhash"))
    assert len(re.findall(r"//:fmt ", reached)) == 1
    assert "doctest" not in reached and "hiredis" not in reached


def test_a_host_can_query_kilns_targets(bazel):
    """A query follows every branch of a select, and so loads packages that a build does not."""
    reached = bazel("query", "labels(deps, @kiln//support) + @kiln//:all")
    assert "//tools/clang:headers" in reached


@pytest.mark.parametrize("header", ["fmt/base.h", "nlohmann/json.hpp", "xxhash.h", "zlib.h"])
def test_no_library_is_on_the_compilers_own_path(root, header):
    script = 'source tools/setup.sh && "$toolchain/kiln/bin/g++" -xc++ -fsyntax-only -'
    with pytest.raises(subprocess.CalledProcessError) as failure:
        run("bash", "-c", script, cwd=root, input=f"#include <{header}>", stderr=subprocess.STDOUT)
    assert f"{header}: No such file" in failure.value.output


def test_without_conda_the_machines_bazel_is_used_or_asked_for(root, tmp_path):
    for tool in ["bash", "cat", "cksum", "cut", "dirname", "find", "sort", "xargs"]:
        (tmp_path / tool).symlink_to(shutil.which(tool))
    variables = {"PATH": str(tmp_path), "HOME": str(tmp_path), "BAZELW_WITHOUT_CUDA": "1"}

    def bazelw():
        command = [root / "bazelw", "--batch", "query", "//a b"]
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    assert bazelw().returncode == 1
    assert "micromamba" in bazelw().stderr and "bazelisk" in bazelw().stderr
    (tmp_path / "bazelisk").write_text('#!/bin/sh\nprintf "%s|" "$@"\n')
    (tmp_path / "bazelisk").chmod(0o755)
    assert bazelw().stdout == "--batch|query|//a b|"


@builds_kiln
def test_a_bazel_host(bazel):
    said = bazel("run", "//:jit")
    assert "kernel.cu with nvrtc" in said and "kernel.ll with llvm" in said

    assert "3 images under\nfast_math = true" in bazel("run", "//:shipped")
    bundle = bazel.folder / "bazel-bin/kernels.kiln"
    first = bundle.read_bytes()
    assert "fast_math = false" in bazel("run", "--@kiln//:fast_math=false", "//:shipped")
    bazel("build", "//:kernels")
    assert bundle.read_bytes() == first

    test = ["test", "--test_output=all", "//:budget_test"]
    assert "fast_math = true" in bazel(*test)
    assert "fast_math = false" in bazel(*test, "--test_env=KILN_NO_FAST_MATH=1")
    build = bazel.folder / "BUILD.bazel"
    build.write_text(build.read_text().replace("max_registers = 32", "max_registers = 4"))
    with pytest.raises(subprocess.CalledProcessError) as failure:
        bazel(*test)
    assert "over budget: normalize for sm_80" in failure.value.output


@builds_kiln
def test_pip_install_from_git(root, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path)
    run(tmp_path / "bin/pip", "install", "-q", f"git+file://{root}")
    script = "import kiln; print(kiln.compile('__global__ void k() {}', 'sm_90').arch)"
    assert run(tmp_path / "bin/python", "-c", script, cwd=tmp_path) == "sm_90\n"
