import concurrent.futures
import contextvars
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from machine_code import machine_code
from sessions import under_kiln

import kiln

triton = pytest.importorskip("triton")
kernels = pytest.importorskip("triton_kernels")


@pytest.fixture(autouse=True)
def installed():
    kiln.integrations.triton.install()
    yield
    kiln.integrations.triton.uninstall()


def compile_add(**options):
    signature = {"x": "*fp32", "y": "*fp32", "n": "i32", "BLOCK": "constexpr"}
    source = triton.compiler.ASTSource(kernels.add, signature, {"BLOCK": 8192})
    target = triton.backends.compiler.GPUTarget("cuda", 90, 32)
    return triton.compile(source, target, options).asm["cubin"]


@pytest.mark.parametrize(
    "options",
    [{}, {"enable_fp_fusion": False}, {"ptx_options": "-O1"}, {"num_warps": 1}, {"maxnreg": 40}],
)
def test_the_machine_code_is_tritons_own(compiled, options, monkeypatch, tmp_path):
    ours = compile_add(**options)
    kiln.integrations.triton.uninstall()
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "empty"))
    assert machine_code(compile_add(**options)) == machine_code(ours)
    assert [artifact.image for artifact in compiled] == [ours]


def test_a_toggle_beats_tritons_cache(monkeypatch):
    free = compile_add()
    with kiln.options(fma=False):
        unfused = machine_code(compile_add())
    assert unfused == machine_code(compile_add(enable_fp_fusion=False)) != machine_code(free)
    with kiln.options(fma=True):
        assert machine_code(compile_add(enable_fp_fusion=False)) == machine_code(free)
    monkeypatch.setenv("KILN_MAX_REGISTER_COUNT", "32")
    free, capped = (
        kiln.Bundle.parse(c).images[0].kernels[0].registers for c in (free, compile_add())
    )
    assert capped <= 32 < free


def entries():
    return set(os.listdir(os.environ["TRITON_CACHE_DIR"]))


def test_tritons_cache_is_shared_with_a_plain_run_until_an_option_is_set(compiled):
    with kiln.options(fma=False):
        unfused = compile_add()
    kiln.integrations.triton.uninstall()
    plain, before = compile_add(), entries()
    kiln.integrations.triton.install()
    assert compile_add() == plain != unfused
    assert entries() == before and len(compiled) == 1


@pytest.fixture
def add(monkeypatch):
    """A function with empty caches, and enough of a device to compile it."""
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: triton.backends.compiler.GPUTarget("cuda", 90, 32),
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    return triton.jit(kernels.add.fn)


def warm_up(function, **options):
    x = triton.runtime.jit.MockTensor(triton.language.float32)
    with kiln.options(**options):
        return function.warmup(x, x, 1000, BLOCK=128, grid=(1,))


def is_fused(kernel):
    return "fma.rn" in kernel.asm["ptx"]


def test_one_async_mode_compiles_a_kernel_under_each_policy(add):
    with concurrent.futures.ThreadPoolExecutor(2) as pool, triton.AsyncCompileMode(pool):
        warm_up(add)
        warm_up(add, fma=False)
    assert is_fused(warm_up(add)) and not is_fused(warm_up(add, fma=False))


@pytest.mark.parametrize("step", ["parse_options", "make_llir"])
def test_a_variable_that_changes_under_an_async_compile_spoils_no_cache(add, monkeypatch, step):
    """The first of these steps comes before the key of the disk is made, and the second after."""
    backend = triton.backends.nvidia.compiler.CUDABackend
    own = getattr(backend, step)

    def compile_in_background():
        with concurrent.futures.ThreadPoolExecutor(1) as pool, triton.AsyncCompileMode(pool):
            warm_up(add)

    with monkeypatch.context() as patch:

        def change_variable(*args):
            if threading.current_thread() is not threading.main_thread():
                patch.setenv("KILN_FMA", "0")
            return own(*args)

        patch.setattr(backend, step, change_variable)
        # After an exception, Triton leaves the mode active in its context.
        with pytest.raises(kiln.UsageError, match="variables changed"):
            contextvars.copy_context().run(compile_in_background)
    assert is_fused(warm_up(triton.jit(add.fn)))


def test_a_preloaded_kernel_is_kept_under_the_policy_that_compiled_it(add, monkeypatch):
    saved = []

    def save(**details):
        saved.append(details["compile"]["specialization_data"])

    monkeypatch.setattr(triton.knobs.runtime, "jit_post_compile_hook", save)
    warm_up(add)
    warm_up(add, fma=False)
    later = triton.jit(add.fn)
    with kiln.options(fma=False):
        unfused = later.preload(saved[0])
    assert is_fused(warm_up(later)) and warm_up(later, fma=False) is unfused
    later = triton.jit(add.fn)
    assert later.preload(saved[1]) is warm_up(later)


def test_the_autotuner_chooses_for_each_policy(add):
    timed = []

    def make_tuner():
        def time(*_, **__):
            timed.append(1)
            return [1, 1, 1]

        configs = [triton.Config({"BLOCK": size}) for size in (128, 256)]
        return triton.autotune(configs, ["n"], do_bench=time, cache_results=True)(add)

    def tunes(tuner, **options):
        timed.clear()
        x = triton.runtime.jit.MockTensor(triton.language.float32)
        with kiln.options(**options):
            tuner.run(x, x, 1000, grid=(1,), warmup=True)
        return bool(timed)

    kiln.integrations.triton.uninstall()
    tuner = make_tuner()
    assert tunes(tuner)
    kiln.integrations.triton.install()
    assert not tunes(tuner) and not tunes(make_tuner())
    assert tunes(tuner, fma=False) and not tunes(make_tuner(), fma=False)


def test_dump_dir_gets_a_kernel_that_triton_has_cached(tmp_path):
    compile_add()
    with kiln.options(dump_dir=tmp_path):
        compile_add()
    assert list(tmp_path.glob("add-*/1-ptxas.flags"))


def test_a_toggle_that_comes_too_late_is_reported(monkeypatch):
    monkeypatch.setenv("KILN_NO_FAST_MATH", "1")
    with pytest.warns(kiln.KilnWarning, match="fast_math=false .*KILN_NO_FAST_MATH.* no effect"):
        compile_add()


def test_reference_math_says_what_it_did():
    with kiln.options(reference_math=True), pytest.warns(kiln.KilnWarning) as caught:
        unfused = machine_code(compile_add())
    assert all("only turns fma off" in str(warning.message) for warning in caught)
    assert unfused == machine_code(compile_add(enable_fp_fusion=False))


def test_kiln_exec_installs_the_hook(root, log):
    folders = [str(root / name) for name in ("tests/python", "tests/exec", "bench")]
    script = f"import sys; sys.path += {folders}; import test_triton; test_triton.compile_add()"
    subprocess.run([*under_kiln(), sys.executable, "-c", script], check=True)
    assert [(line["name"], line["route"]) for line in log.lines()] == [("add.ptx", ["ptxas"])]


@pytest.mark.gpu
@pytest.mark.parametrize("way", ["install", "exec"])
def test_a_cap_holds_under_torch_compile_and_is_gone_afterwards(tmp_path, way):
    pytest.importorskip("torch")

    def most_registers(is_capped):
        prefix = under_kiln() if is_capped and way == "exec" else []
        script = [Path(__file__).with_name("inductor_model.py"), way if is_capped else "plain"]
        variables = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path), "TORCHINDUCTOR_COMPILE_THREADS": "2"}
        if is_capped:
            variables["KILN_MAX_REGISTER_COUNT"] = "24"
        output = subprocess.check_output(
            [*prefix, sys.executable, *script], env=os.environ | variables
        )
        return max(json.loads(output))

    assert most_registers(True) <= 24
    assert most_registers(False) > 24
    assert most_registers(True) <= 24


@pytest.mark.gpu
def test_kernels_run_through_it_beside_torchs_own_nvrtc(compiled):
    torch = pytest.importorskip("torch")
    x, y = torch.ones(1000, device="cuda"), torch.arange(1000.0, device="cuda")
    # This one is compiled by torch's NVRTC, in this process.
    torch.testing.assert_close(torch.special.zeta(x + 1, x)[0].item(), 1.644934)
    kernels.add[(4,)](x, y, 1000, BLOCK=256)
    with kiln.options(max_register_count=40):
        kernels.add[(4,)](x, y, 1000, BLOCK=256)
    assert torch.equal(x, 9 + 4 * y)
    assert [artifact.route for artifact in compiled] == [["ptxas"]] * 2


@pytest.mark.gpu
@pytest.mark.parametrize("isolation", ["process", "none"])
def test_tritons_ir_runs_when_kiln_compiles_it(isolation):
    torch = pytest.importorskip("torch")
    a, b = (torch.randn(64, 64, device="cuda", dtype=torch.float16) for _ in range(2))
    x, out = a.float(), torch.zeros(64, 64, device="cuda")
    for function, inputs, grid, wanted in [
        (kernels.softmax, [x], 64, x.softmax(-1)),
        (kernels.matmul, [a, b], 1, x @ b.float()),
    ]:
        theirs = function.warmup(*inputs, out, N=64, grid=(grid,))
        artifact = kiln.Compiler(isolation=isolation).compile(
            theirs.asm["llir"], "sm_90a", fast_math=False
        )
        assert artifact.route == ["llvm", "ptxas"]
        # Triton adds two pointers to scratch memory, which these kernels do not use.
        kernel = kiln.load(artifact).kernel(theirs.name)
        kernel.launch(*inputs, out, None, None, grid=grid, shared_bytes=theirs.metadata.shared)
        torch.testing.assert_close(out, wanted, rtol=1e-4, atol=1e-4)


def test_a_rule_beats_tritons_cache_and_its_digest_survives_the_option(log):
    free = machine_code(compile_add())
    with kiln.options(fma=False):
        unfused = machine_code(compile_add())
    ((name, digest),) = {(k["name"], k["digest"]) for line in log.lines() for k in line["kernels"]}
    with kiln.options(kernel={f"{name}@{digest}": {"fma": False}}):
        assert machine_code(compile_add()) == unfused != free
    with kiln.options(kernel={"other": {"fma": False}}):
        assert machine_code(compile_add()) == free
    with pytest.warns(kiln.KilnWarning, match="kernel.other.fma=false .* matched no kernel"):
        kiln.check_rules()


def test_a_rule_whose_kernel_comes_from_tritons_cache_counts_as_matched(root):
    folders = [str(root / folder) for folder in ("tests/python", "tests/exec", "bench")]
    script = f"import sys; sys.path += {folders}; import test_triton; test_triton.compile_add()"
    for _ in range(2):
        command = [*under_kiln("kernel.add.fma=false", "strict=true"), sys.executable, "-c", script]
        subprocess.run(command, check=True)
