"""Makes the machine's CUDA toolkit a repository, so that actions can declare it as an input."""

_BUILD = """\
filegroup(
    name = "toolkit",
    srcs = ["BUILD.bazel"] + glob(["*/**"], allow_empty = True),
    visibility = ["//visibility:public"],
)
"""

_LIBRARIES = ("libnvrtc.so.", "libnvrtc-builtins.so.", "libnvvm.so.", "libnvJitLink.so.", "libcudadevrt.a")

def _children(path):
    return sorted(path.readdir(), key = str) if path.exists and path.is_dir else []

def _prefixes(ctx, place):
    """A toolkit is one prefix. A virtualenv holds one or more, in NVIDIA's wheels."""
    prefixes = [ctx.path(place)]
    for python in _children(ctx.path(place + "/lib")):
        prefixes += _children(python.get_child("site-packages", "nvidia"))
    return prefixes

def _parts(prefix):
    parts = {}
    for folder in ["lib64", "lib", "nvvm/lib64"]:
        for path in _children(prefix.get_child(folder)):
            if path.basename.startswith(_LIBRARIES):
                parts["lib/" + path.basename] = path
    for name in ["bin/ptxas", "nvvm/libdevice/libdevice.10.bc"]:
        if prefix.get_child(name).exists:
            parts[name] = prefix.get_child(name)
    for home in [prefix] + _children(prefix.get_child("targets")):
        if any([home.get_child("include", name).exists for name in ["cuda_fp16.h", "cuda", "crt"]]):
            parts.update({"include/" + p.basename: p for p in _children(home.get_child("include"))})
    return parts

def _local_cuda_impl(ctx):
    nvcc = ctx.which("nvcc")
    places = [ctx.os.environ.get("CUDA_HOME"), ctx.os.environ.get("CUDA_PATH")]
    places += [str(nvcc.realpath.dirname.dirname) if nvcc else None, "/usr/local/cuda", "/opt/cuda"]
    for place in [place for place in places if place]:
        parts = {}
        for prefix in _prefixes(ctx, place):
            parts.update(_parts(prefix))
        if any([name.startswith("lib/libnvrtc.so") for name in parts]):
            for name, path in parts.items():
                ctx.symlink(path, name)
            ctx.file("BUILD.bazel", _BUILD)
            return
    fail("no CUDA toolkit with NVRTC in %s; set CUDA_HOME" % [place for place in places if place])

local_cuda = repository_rule(
    implementation = _local_cuda_impl,
    environ = ["CUDA_HOME", "CUDA_PATH"],
    configure = True,
)
