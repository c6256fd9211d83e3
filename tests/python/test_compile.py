import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import kiln

DIVIDE = 'extern "C" __global__ void __launch_bounds__(32) k(float* x) { x[0] /= x[1]; }'
ENDLESS = (
    "#define M0 1\n"
    + "".join(f"#define M{i + 1} M{i} + M{i}\n" for i in range(60))
    + "int x = M60;"
)


def is_fast(**options):
    return b"div.approx" in kiln.compile(DIVIDE, "sm_90", emit="ptx", **options).image


def test_an_artifact_has_its_facts():
    artifact = kiln.compile(DIVIDE, {"kind": "cuda", "arch": "sm_90"})
    assert (artifact.format, artifact.arch, artifact.route) == ("cubin", "sm_90", ["nvrtc"])
    (kernel,) = artifact.kernels
    assert (kernel.name, kernel.launch_bounds, kernel.params) == ("k", (32, 1, 1), [(0, 8)])
    assert (artifact.cache, kiln.compile(DIVIDE, arch="sm_90").cache) == ("miss", "hit")


def test_layers_and_scopes(monkeypatch):
    assert is_fast()
    monkeypatch.setenv("KILN_NO_FAST_MATH", "1")
    assert not is_fast()
    with kiln.options(fast_math=True):
        assert is_fast()
        assert not is_fast(fast_math=False)
        with kiln.options(use_fast_math=False):
            assert ("fast_math", "false", "kiln.options") in kiln.explain(DIVIDE, "sm_90").values
    assert not is_fast()


def test_sources_of_every_kind(root):
    cases = root / "tests/cases"
    source = kiln.Source(
        '#include "n.h"\ntemplate <int I> __global__ void k(int* p) { *p = I + N + M; }',
        headers={"n.h": "#define N 1"},
        name_expressions=["k<2>"],
    )
    artifact = kiln.compile(source, "compute_90", define_macro=("M", 40))
    assert artifact.symbol("k<2>") == artifact.kernels[0].name
    assert b", 43;" in artifact.image
    part = kiln.compile(cases / "link/callee.ll", "sm_90", emit="ltoir")
    assert kiln.link([cases / "link/caller.cu", part], "sm_90").kernels[0].name == "apply"
    bundle = kiln.Compiler().bundle([DIVIDE], ["sm_80", "compute_90"])
    assert [i.arch for i in kiln.Bundle.parse(bundle.serialize()).images] == ["sm_80", "compute_90"]


def test_errors_are_exceptions():
    with pytest.raises(kiln.CompileError, match=r"kernel\(1\): error"):
        kiln.compile("nonsense", "sm_90")
    with pytest.raises(ValueError, match="did you mean fast_math"):
        kiln.compile(DIVIDE, "sm_90", fastmath=False)
    with pytest.raises(kiln.Error, match=r"absent\.cu"):
        kiln.compile(Path("absent.cu"), "sm_90")
    with pytest.raises(TypeError, match="not int"):
        kiln.compile(7, "sm_90")
    with pytest.raises(kiln.CompileError):
        kiln.compile_many([DIVIDE, "nonsense"], "sm_90")
    results = kiln.Compiler().compile_many(["nonsense", DIVIDE], "sm_90", return_exceptions=True)
    assert [type(result) for result in results] == [kiln.CompileError, kiln.Artifact]


def test_warnings_are_warnings_of_the_caller():
    for _ in ("miss", "hit"):
        with pytest.warns(kiln.KilnWarning, match="use_libdevice=true .* no effect") as caught:
            kiln.compile(DIVIDE, "sm_90", use_libdevice=True)
        assert caught[0].filename == __file__
    with pytest.warns(kiln.CompileWarning, match="unused"):
        kiln.compile("__global__ void k() { int unused; }", "sm_90")


@pytest.mark.parametrize("many", [False, True])
def test_another_thread_runs_during_a_compile_and_ctrl_c_ends_it(many, monkeypatch):
    # A job that a shell starts in the background ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setenv("KILN_TIMEOUT", "30")
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        kiln.compile_many([ENDLESS] * 3, "sm_90") if many else kiln.compile(ENDLESS, "sm_90")
    assert is_fast()


def test_a_forked_child_compiles():
    assert is_fast()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(is_fast, kwds={"fast_math": False}) is False


def test_the_command():
    said = subprocess.check_output([sys.executable, "-m", "kiln", "explain", "--arch", "sm_90"])
    assert b"Route: nvrtc" in said


@pytest.mark.parametrize("body", ["*p = 1;", "*p = absent;", "*p = __TIME__[7];"])
def test_python_exits_cleanly_while_a_thread_compiles(body):
    """The three are a hit, a failure and a real compile, each time."""
    program = f"""
import contextlib, threading, kiln
started = threading.Event()
def work():
    while True:
        with contextlib.suppress(kiln.Error):
            kiln.compile("__global__ void k(int* p) {{ {body} }}", "sm_90", backend="nvrtc")
        started.set()
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
started.wait()
"""
    for _ in range(3):
        result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
        assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.filterwarnings("ignore::kiln.KilnWarning")
@pytest.mark.parametrize("isolation", ["process", "none"])
def test_restrict_does_not_reach_a_later_compile(isolation):
    source = "__global__ void k(float* p, float* q) { p[2] = q[0] + 1; p[3] = q[0]; }"
    compiler = kiln.Compiler(arch="compute_90", workers=1, no_cache=True, isolation=isolation)
    compiler.compile(source, backend="nvrtc", restrict=True)
    assert b"ld.global.nc" not in bytes(compiler.compile(source, backend="nvrtc").image)
