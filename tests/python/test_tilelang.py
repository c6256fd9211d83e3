import os
from pathlib import Path

import pytest
from machine_code import machine_code

import kiln

tilelang = pytest.importorskip("tilelang")
kernels = pytest.importorskip("tilelang_kernels")


@pytest.fixture(autouse=True)
def installed():
    kiln.integrations.tilelang.install()
    yield
    kiln.integrations.tilelang.uninstall()


@pytest.mark.parametrize(
    ("function", "config"),
    [
        (kernels.gemm, {}),
        (kernels.gemm, {"tl.cuda_compiler": "nvrtc"}),
        (kernels.softmax, {"tl.enable_fast_math": True, "tl.ptxas_register_usage_level": 10}),
    ],
)
def test_the_machine_code_is_tilelangs_own(compiled, function, config, monkeypatch):
    import tvm_ffi

    kernel = tilelang.compile(function(512), target=kernels.TARGET, pass_configs=config)
    (ours,) = compiled
    assert ours.route == [config.get("tl.cuda_compiler", "nvcc")]
    kiln.integrations.tilelang.uninstall()
    monkeypatch.setenv("TILELANG_DISABLE_CACHE", "1")  # It would answer with Kiln's cubin.
    own_path = tvm_ffi.get_global_func("tilelang_callback_cuda_compile")
    theirs = own_path(
        kernel.get_kernel_source(), tilelang.tvm.target.Target(kernels.TARGET), config
    )
    assert machine_code(bytes(theirs)) == machine_code(ours.image)
    assert len(compiled) == 1
    kiln.integrations.tilelang.install()
    through_kiln = tvm_ffi.get_global_func("tilelang_callback_cuda_compile")
    through_kiln(kernel.get_kernel_source(), tilelang.tvm.target.Target(kernels.TARGET), config)
    assert compiled[1].cache == "hit"


def test_a_toggle_beats_tilelangs_caches(compiled):
    @tilelang.jit(target=kernels.TARGET)
    def make(size):
        return kernels.softmax(size)

    precise = make(256)
    with kiln.options(fast_math=True):
        assert make(256) is not precise
    assert make(256) is precise
    assert ["fast_math = true" in artifact.policy for artifact in compiled] == [False, True]


def test_tilelangs_caches_are_shared_with_a_plain_run_until_an_option_is_set(compiled):
    import tvm_ffi

    def compile_afresh():
        tilelang.cache._dispatch_map["tvm_ffi"]._memory_cache.clear()
        return tilelang.compile(kernels.softmax(512), target=kernels.TARGET).get_kernel_source()

    def cubin_of(source):
        compile = tvm_ffi.get_global_func("tilelang_callback_cuda_compile")
        return bytes(compile(source, tilelang.tvm.target.Target(kernels.TARGET), {}))

    def files():
        return set(Path(os.environ["TILELANG_CACHE_DIR"]).glob("**/*"))

    with kiln.options(fast_math=True):
        source = compile_afresh()
    toggled = files()
    kiln.integrations.tilelang.uninstall()
    compile_afresh()
    plain, before = cubin_of(source), files()
    assert before > toggled and machine_code(plain) != machine_code(compiled[0].image)
    kiln.integrations.tilelang.install()
    compile_afresh()
    assert cubin_of(source) == plain and files() == before and len(compiled) == 1
    with kiln.options(fast_math=True):
        assert cubin_of(source) == compiled[0].image


def test_the_autotuners_key_is_its_own_until_an_option_is_set():
    def key():
        return tilelang.autotuner.AutoTuner(kernels.softmax, [{}]).generate_cache_key({}, {})

    with kiln.options(fast_math=True):
        toggled = key()
    plain = key()
    kiln.integrations.tilelang.uninstall()
    assert plain == key() != toggled


@pytest.mark.parametrize("executor", ["thread", "process"])
def test_a_scope_follows_into_tilelangs_pools(executor):
    with (
        kiln.options(backend="nvrtc", define_macro="expf=absent"),
        pytest.raises(Exception, match="absent"),
    ):
        tilelang.par_compile([kernels.softmax(64)], target=kernels.TARGET, executor=executor)


def compile_softmax(**config):
    return tilelang.compile(kernels.softmax(128), target=kernels.TARGET, pass_configs=config)


def test_reference_math_moves_it_to_nvrtc(compiled):
    with kiln.options(reference_math=True):
        compile_softmax()
    assert compiled[0].route == ["nvrtc"] and "reference_math = true" in compiled[0].policy


def test_an_edited_header_is_noticed(compiled, tmp_path):
    header = tmp_path / "mine.h"
    make = tilelang.jit(target=kernels.TARGET)(kernels.softmax)
    with kiln.options(pre_include=header):
        header.write_text("")
        assert make(32) is make(32)
        header.write_text("#error edited")
        with pytest.raises(Exception, match="edited"):
            make(32)


def test_its_host_compiler_time_limit_and_output_folder_are_kept(compiled, monkeypatch, tmp_path):
    from tilelang.contrib import nvcc

    host_compiler = tmp_path / "mine-g++"
    host_compiler.write_text(f'#!/bin/sh\ntouch {tmp_path}/ran\nexec g++ "$@"\n')
    host_compiler.chmod(0o755)
    monkeypatch.setattr(nvcc, "get_cplus_compiler", lambda: str(host_compiler))
    compile_softmax(**{"cuda.kernels_output_dir": str(tmp_path / "kept")})
    assert (tmp_path / "ran").exists()
    assert [path.read_bytes() for path in tmp_path.glob("kept/*.cubin")] == [compiled[0].image]
    monkeypatch.setenv("KILN_NO_CACHE", "1")
    monkeypatch.setattr(nvcc, "_get_compile_timeout_seconds", lambda: 0.05)
    with pytest.raises(RuntimeError, match=r"timed out after 0\.05 seconds"):
        tilelang.compile(kernels.softmax(16), target=kernels.TARGET)


@pytest.mark.gpu
def test_a_kernel_runs(compiled):
    torch = pytest.importorskip("torch")
    a, b, c = (torch.randn(256, 256, device="cuda", dtype=torch.float16) for _ in range(3))
    tilelang.compile(kernels.gemm(256), target=kernels.TARGET)(a, b, c)
    torch.testing.assert_close(c, a @ b, rtol=1e-2, atol=1e-2)
    assert [artifact.route for artifact in compiled] == [["nvcc"]]


def test_a_toggle_is_reported_where_the_callback_is_bypassed():
    with (
        kiln.options(fast_math=True),
        pytest.warns(kiln.KilnWarning, match="fast_math=true .* cython"),
    ):
        tilelang.cache._resolve_cache_dispatch(kernels.TARGET, None, "cython", False)
