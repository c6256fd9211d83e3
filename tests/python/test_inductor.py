"""torch.compile's caches and pools under the Triton hook. The models run on the CPU."""

import concurrent.futures
import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from sessions import under_kiln

import kiln

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
kernels = pytest.importorskip("triton_kernels")
hook = kiln.integrations.triton


@pytest.fixture(autouse=True)
def installed(monkeypatch, tmp_path):
    from torch._inductor import config

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")
    monkeypatch.setenv("TORCHINDUCTOR_VEC_ISA_OK", "1")
    hook.install()
    with config.patch({"compile_threads": 1, "cpp.vec_isa_ok": True}):
        yield
    hook.uninstall()


@pytest.fixture
def precompile_cache():
    with torch._dynamo.config.patch(caching_precompile=True):
        yield


def model(x):
    return x @ x  # It needs no generated kernel, and so no C++ compiler.


def start_afresh():
    """Forgets what the process has compiled, as a new one would not know it."""
    from torch._dynamo.precompile_context import PrecompileContext
    from torch.compiler._cache import CacheArtifactManager

    torch.compiler.reset()
    PrecompileContext.clear()
    CacheArtifactManager.clear()
    torch._dynamo.utils.counters.clear()


def hits():
    """Of the caches of Dynamo, AOTAutograd and Inductor."""
    counters = torch._dynamo.utils.counters
    return (
        counters["dynamo_cache"]["dynamo_cache_hit"],
        counters["aot_autograd"]["autograd_cache_hit"],
        counters["inductor"]["fxgraph_cache_hit"],
    )


def run_afresh(**options):
    start_afresh()
    with kiln.options(**options):
        assert torch.compile(model)(torch.ones(2, 2)).tolist() == [[2, 2], [2, 2]]
    torch.compiler.save_cache_artifacts()
    return hits()


@contextlib.contextmanager
def without_the_hook():
    hook.uninstall()
    yield
    hook.install()


def test_the_graph_caches_are_shared_with_a_plain_run_until_an_option_is_set():
    assert run_afresh(fma=False) == (0, 0, 0)
    with without_the_hook():
        assert run_afresh() == (0, 0, 0)
    assert run_afresh() == run_afresh(fma=False) == (0, 1, 1)
    assert run_afresh(max_register_count=32) == (0, 0, 0)


def test_the_precompile_cache_is_shared_likewise(precompile_cache):
    assert run_afresh(fma=False) == (0, 0, 0)
    with without_the_hook():
        assert run_afresh() == (0, 0, 0)
    assert run_afresh()[0] == run_afresh(fma=False)[0] == 1
    assert run_afresh(max_register_count=32) == (0, 0, 0)


def test_portable_cache_artifacts_keep_their_policy(precompile_cache, monkeypatch, tmp_path):
    run_afresh(fma=False)
    artifacts, _ = torch.compiler.save_cache_artifacts()
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "elsewhere"))
    torch.compiler.load_cache_artifacts(artifacts)
    assert run_afresh() == (0, 0, 0)
    assert run_afresh(fma=False)[0] == 1


def test_an_option_that_comes_after_the_precompile_cache_is_reported(precompile_cache):
    run_afresh()
    start_afresh()
    compiled = torch.compile(model)
    with kiln.options(fma=False), pytest.warns(kiln.KilnWarning, match="fma=false .* precompile"):
        compiled(torch.ones(2, 2))


def test_a_function_with_graphs_of_two_policies_is_not_precompiled(precompile_cache):
    start_afresh()
    compiled = torch.compile(model)
    compiled(torch.ones(2, 2))
    with kiln.options(fma=False):
        compiled(torch.ones(2, 2, dtype=torch.float64))
    torch.compiler.save_cache_artifacts()
    assert run_afresh()[0] == run_afresh(fma=False)[0] == 0


def forward(**options):
    """Returns the backward pass. With a symbolic size, torch would compile that at once."""
    start_afresh()
    x, weights = torch.ones(2, 2), torch.ones(2, 2, requires_grad=True)
    with kiln.options(**options):
        result = torch.compile(lambda a, b: a @ b)(x, weights)
    return lambda: result.backward(x)


def test_a_backward_pass_on_another_thread_has_the_options_of_its_forward_pass():
    with concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(forward(fma=False)).result()
    forward()()
    assert hits() == (0, 0, 0)
    forward(fma=False)()
    assert hits() == (0, 1, 2)


def test_a_backward_pass_under_other_variables_is_not_kept_with_its_forward_pass(monkeypatch):
    backward = forward()
    monkeypatch.setenv("KILN_FMA", "0")
    backward()
    monkeypatch.delenv("KILN_FMA")
    forward()()
    assert hits() == (0, 0, 1)


def test_a_kernels_source_has_inductors_own_hash_until_an_option_is_set(monkeypatch):
    from torch.utils import _triton

    backend = triton.compiler.make_backend(triton.backends.compiler.GPUTarget("cuda", 90, 32))
    monkeypatch.setattr(_triton, "triton_backend", lambda: backend)
    with kiln.options(fma=False):
        toggled = _triton.triton_hash_with_backend()
    plain = _triton.triton_hash_with_backend()
    with without_the_hook():
        _triton.triton_hash_with_backend.cache_clear()
        assert plain == _triton.triton_hash_with_backend() != toggled


def is_fused():
    signature = {"x": "*fp32", "y": "*fp32", "n": "i32", "BLOCK": "constexpr"}
    source = triton.compiler.ASTSource(kernels.add, signature, {"BLOCK": 128})
    target = triton.backends.compiler.GPUTarget("cuda", 90, 32)
    return "fma.rn" in triton.compile(source, target).asm["ptx"]


def test_a_scope_follows_into_thread_workers_that_are_older_than_the_hook():
    from torch._inductor import config
    from torch._inductor.async_compile import AsyncCompile

    if not hasattr(AsyncCompile, "get_worker_pool"):
        pytest.skip("this torch has no thread workers")
    with config.patch(compile_threads=2, compile_worker_mode="thread"):
        with without_the_hook():
            assert AsyncCompile.get_worker_pool().submit(is_fused).result()
        with kiln.options(fma=False):
            assert not AsyncCompile.get_worker_pool().submit(is_fused).result()
        assert AsyncCompile.get_worker_pool().submit(is_fused).result()


def test_a_scope_follows_into_the_pools_of_max_autotune(monkeypatch):
    from torch._inductor import autotune_process, select_algorithm

    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    process = autotune_process.TuningProcess(None)
    try:
        with kiln.options(fma=False), select_algorithm.ThreadPoolExecutor() as threads:
            assert not threads.submit(is_fused).result()
            process.put(is_fused)
            assert process.get(timeout=600) is False
    finally:
        process.shutdown()


def test_an_option_is_reported_when_code_is_loaded_that_was_compiled_ahead_of_time(tmp_path):
    start_afresh()
    x, path = torch.ones(2, 2), tmp_path / "model.bin"
    with torch._dynamo.config.patch(enable_aot_compile=True):
        compiled = torch.compile(model, fullgraph=True).aot_compile(((x,), {}))
        compiled.save_compiled_function(str(path))
        with (
            kiln.options(fma=False),
            pytest.warns(kiln.KilnWarning, match="fma=false .* ahead of time"),
            path.open("rb") as file,
        ):
            assert torch.equal(torch.compiler.load_compiled_function(file)(x), x @ x)


def test_kiln_exec_shares_the_caches_too_whichever_import_brings_triton(root, monkeypatch):
    with without_the_hook():
        run_afresh()
    folders = [Path(__file__).parent, root / "tests/exec", root / "bench"]
    script = f"""import sys, torch._inductor.codecache
sys.path += {list(map(str, folders))}
from test_inductor import run_afresh
print(run_afresh()[2], run_afresh(fma=False)[2])"""
    command = [*under_kiln(), sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == ["1", "0"] and "Kiln" not in done.stderr, done.stderr
