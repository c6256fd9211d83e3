import subprocess
import sys

import pytest
from machine_code import machine_code

import kiln

tvm = pytest.importorskip("tvm")
pytest.importorskip("tvm.support.nvcc")

FAST = ("lg2.approx", "sqrt.approx", "div.approx", "mul.ftz")


@pytest.fixture(autouse=True)
def installed():
    kiln.integrations.tvm.install()
    yield
    kiln.integrations.tvm.uninstall()


def target(arch="sm_90"):
    return tvm.target.Target({"kind": "cuda", "arch": arch})


def build():
    """Five kernels: exp, log, sqrt, division and multiplication."""
    from tvm import te

    a, b = te.placeholder((256,), name="a"), te.placeholder((256,), name="b")
    operations = {
        "exp": lambda i: te.exp(a[i]),
        "log": lambda i: te.log(a[i]),
        "sqrt": lambda i: te.sqrt(a[i]),
        "div": lambda i: a[i] / b[i],
        "mul": lambda i: a[i] * b[i],
    }
    outputs = [te.compute((256,), operation, name=name) for name, operation in operations.items()]
    schedule = tvm.s_tir.Schedule(te.create_prim_func([a, b, *outputs]))
    for name in operations:
        schedule.bind(schedule.get_loops(schedule.get_sblock(name))[0], "threadIdx.x")
    built = tvm.compile(schedule.mod, target())
    if not tvm.cuda(0).exist:
        # With no driver TVM keeps the source, and calls back only when it loads the module.
        callback(built.mod.imports[0].inspect_source())
    return built


def callback(code):
    with target():
        return bytes(tvm.get_global_func("tvm_callback_cuda_compile")(code))


def ptx(compiled):
    with kiln.options(arch="compute_90"):
        build()
    return compiled[-1].image.decode()


@pytest.mark.parametrize("toggle", ["TVM_CUDA_NVCC_NO_FAST_MATH", "KILN_NO_FAST_MATH", "scope"])
def test_math_is_approximate_until_it_is_toggled(compiled, monkeypatch, toggle):
    fast = ptx(compiled)
    assert all(instruction in fast for instruction in FAST)
    if toggle != "scope":
        monkeypatch.setenv(toggle, "1")
    with kiln.options(fast_math=False if toggle == "scope" else None):
        precise = ptx(compiled)
    assert not any(instruction in precise for instruction in FAST)
    assert "div.rn.f32" in precise and "sqrt.rn.f32" in precise


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"TVM_CUDA_PTXAS_EXTRA_OPTS": "-O1", "TVM_CUDA_NVRTC_EXTRA_OPTS": "--ftz=false"},
        {"TVM_CUDA_COMPILE_MODE": "nvcc"},
    ],
)
def test_the_machine_code_is_tvms_own(compiled, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    code = build().mod.imports[0].inspect_source()
    kiln.integrations.tvm.uninstall()
    theirs = kiln.Bundle.parse(callback(code)).images
    (ours,) = compiled
    assert ours.route == [variables.get("TVM_CUDA_COMPILE_MODE", "nvrtc")]
    assert [machine_code(i.image) for i in theirs if i.format == "cubin"] == [
        machine_code(ours.image)
    ]


def test_a_second_process_hits_the_cache(compiled, root):
    script = "import kiln, test_tvm; kiln.integrations.tvm.install(); test_tvm.build()"
    path = f"import sys; sys.path += {[str(root / 'tests/python'), str(root / 'bench')]}; "
    subprocess.run([sys.executable, "-c", path + script], check=True)
    build()
    assert [artifact.cache for artifact in compiled] == ["hit"]


def test_nvshmem_goes_to_tvms_own_path(compiled, monkeypatch):
    monkeypatch.setattr(tvm.support.nvcc, "compile_cuda", lambda *_, **__: bytearray(b"TVM's own"))
    with (
        kiln.options(fast_math=False),
        pytest.warns(kiln.KilnWarning, match="fast_math=false .*NVSHMEM"),
    ):
        assert callback("#include <nvshmem.h>\n") == b"TVM's own"
    assert not compiled


@pytest.mark.gpu
def test_tvm_runs_what_kiln_compiled(compiled):
    np = pytest.importorskip("numpy")
    a, b = np.random.default_rng(0).uniform(0.1, 9, (2, 256)).astype("float32")
    arrays = [tvm.runtime.tensor(x, tvm.cuda(0)) for x in (a, b, a, a, a, a, a)]
    with kiln.options(reference_math=True):
        build()(*arrays)
    wide = a.astype("float64")
    for got, wanted in zip(
        arrays[2:], (np.exp(wide), np.log(wide), np.sqrt(a), a / b, a * b), strict=True
    ):
        np.testing.assert_array_equal(got.numpy(), wanted.astype("float32"))
    assert len(compiled) == 1
