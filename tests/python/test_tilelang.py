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
def test_the_machine_code_is_tilelangs_own(compiled, function, config):
    import tvm_ffi

    kernel = tilelang.compile(function(512), target=kernels.TARGET, pass_configs=config)
    (ours,) = compiled
    assert ours.route == [config.get("tl.cuda_compiler", "nvcc")]
    kiln.integrations.tilelang.uninstall()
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


@pytest.mark.parametrize("executor", ["thread", "process"])
def test_a_scope_follows_into_tilelangs_pools(executor):
    with (
        kiln.options(backend="nvrtc", define_macro="expf=absent"),
        pytest.raises(Exception, match="absent"),
    ):
        tilelang.par_compile([kernels.softmax(64)], target=kernels.TARGET, executor=executor)


def test_a_toggle_is_reported_where_the_callback_is_bypassed():
    with (
        kiln.options(fast_math=True),
        pytest.warns(kiln.KilnWarning, match="fast_math=true .* cython"),
    ):
        tilelang.cache._resolve_cache_dispatch(kernels.TARGET, None, "cython", False)
