"""Hosts that build the last commit from source.

Each builds all of Kiln again, which takes minutes. So by default the Bazel hosts are only analysed,
and the rest runs with FROM_SOURCE=1.
"""

import os
import shutil
import subprocess
import sys

import pytest

builds_kiln = pytest.mark.skipif("FROM_SOURCE" not in os.environ, reason="set FROM_SOURCE=1")
STAND_INS = (
    "rules_cc rules_java rules_license rules_proto rules_python buildozer protobuf zlib "
    "apple_support platforms"
)


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def offline_modules(folder, install_base):
    """Flags under which Bzlmod finds Bazel's own dependencies on this machine."""
    for name in STAND_INS.split():
        (folder / name).mkdir(parents=True)
        (folder / name / "MODULE.bazel").write_text(f'module(name = "{name}")\n')
    shutil.copytree("/usr/share/bazel/rules/cc/cc", folder / "rules_cc/cc")
    for part in ("cpu", "os", "host"):
        shutil.copytree(install_base / "platforms" / part, folder / "platforms" / part)
    (folder / "platforms/BUILD").touch()
    with (folder / "platforms/MODULE.bazel").open("a") as module:
        module.write(
            'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")\n'
        )
    flags = [f"--override_module={name}={folder / name}" for name in STAND_INS.split()]
    return [
        *flags,
        "--noenable_workspace",
        f"--registry=file://{folder}",
        "--lockfile_mode=off",
        "--check_direct_dependencies=off",
    ]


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
        flags = [
            "--noenable_bzlmod",
            "--override_repository=rules_cc=/usr/share/bazel/rules/cc",
            f"--override_repository=rules_java_builtin={root}/tools/offline/no_java",
        ]
    else:
        name, rule = "MODULE.bazel", ("local_path_override(", "git_override(")
        install_base = (root / "bazel-out").resolve().parents[2].joinpath("install").resolve()
        flags = offline_modules(tmp_path / "modules", install_base)
    (host / name).write_text(
        (host / name).read_text().replace('path = "../.."', place).replace(*rule)
    )
    flags += ["--repository_disable_download", "--host_compilation_mode=fastbuild"]
    (host / ".bazelrc").write_text("".join(f"common:offline {flag}\n" for flag in flags))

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
