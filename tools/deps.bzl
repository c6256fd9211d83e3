"""Kiln's external repositories, for WORKSPACE and for Bzlmod."""

load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load("//tools/conda:conda.bzl", "conda_toolchain")
load(":cuda.bzl", "local_cuda")
load(":llvm.bzl", "local_llvm")

# The archives that the Bazel Central Registry has for the versions in MODULE.bazel.
_LIBRARIES = {
    "cli11": {
        "integrity": "sha256-xuprLlYIs+qGF5mb1fR0IMcbLr243EdnwQNNHaV4VxE=",
        "strip_prefix": "CLI11-2.6.2",
        "url": "https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.6.2.tar.gz",
    },
    "fmt": {
        "integrity": "sha256-aV/Rl/pa/4/Ge18rvBEEkKh1zfekFoashRL7SA+orac=",
        "strip_prefix": "fmt-12.1.0",
        "url": "https://github.com/fmtlib/fmt/releases/download/12.1.0/fmt-12.1.0.zip",
    },
    "hiredis": {
        "integrity": "sha256-Jc7kUA81nPXK07Ue1iBZqt/Ak5sFFQwfGcfigpEjYxw=",
        "strip_prefix": "hiredis-1.3.0",
        "url": "https://github.com/redis/hiredis/archive/refs/tags/v1.3.0.tar.gz",
    },
    "nlohmann_json": {
        "integrity": "sha256-uMsO8t1/V/GJM5l8mTS7H6liWU9wHNWo08LIBUFVk3I=",
        "url": "https://github.com/nlohmann/json/releases/download/v3.12.0/include.zip",
    },
    "tomlplusplus": {
        "integrity": "sha256-hRf2WTik+q6cz467NmMaOMHK37XvqF2acuFbnpfSUVU=",
        "strip_prefix": "tomlplusplus-3.4.0",
        "url": "https://github.com/marzer/tomlplusplus/archive/refs/tags/v3.4.0.tar.gz",
    },
    "xxhash": {
        "integrity": "sha256-quYI3+ghPf0F2QmldxjvgvMHIsOSNEWD0/OQUMfymoA=",
        "strip_prefix": "xxHash-0.8.3",
        "url": "https://github.com/Cyan4973/xxHash/archive/refs/tags/v0.8.3.tar.gz",
    },
    "zstd": {
        "integrity": "sha256-6zPlH0mhXgI5UM14Jcp0pKK0Pbg1SCWsJPwbfuCeb6M=",
        "strip_prefix": "zstd-1.5.7",
        "url": "https://github.com/facebook/zstd/releases/download/v1.5.7/zstd-1.5.7.tar.gz",
    },
}

# These describe what the machine has.
_LOCAL = {"kiln_conda": conda_toolchain, "kiln_cuda": local_cuda, "kiln_llvm": local_llvm}

def kiln_deps():
    """Declares what Kiln needs in a WORKSPACE. A repository that the host has declared stays."""
    for name, archive in _LIBRARIES.items():
        maybe(http_archive, name, build_file = Label("//tools/libraries:%s.BUILD" % name), **archive)
    for name, repository in _LOCAL.items():
        maybe(repository, name)

def _deps_impl(_ctx):
    for name, repository in _LOCAL.items():
        repository(name = name)

deps = module_extension(implementation = _deps_impl)
