import os
import subprocess
import sys
from pathlib import Path

import pytest
from machine_code import machine_code
from sessions import HEAVY, MULTIPLY_ADD, under_kiln

import kiln

tvm = pytest.importorskip("tvm")
pytest.importorskip("tvm.support.nvcc")

pytestmark = pytest.mark.filterwarnings("ignore:.*with no CUDA driver")
FAST = ("lg2.approx", "sqrt.approx", "div.approx", "mul.ftz")


@pytest.fixture(autouse=True)
def installed():
    kiln.integrations.tvm.install()
    yield
    kiln.integrations.tvm.uninstall()


def target(**options):
    attributes = {f"feature.kiln.{name}": value for name, value in options.items()}
    return tvm.target.Target({"kind": "cuda", "arch": "sm_90", **attributes})


def build(**attributes):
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
    built = tvm.compile(schedule.mod, target(**attributes))
    if not tvm.cuda(0).exist:
        # With no driver TVM keeps the source, and calls back only when it loads the module.
        callback(built.mod.imports[0].inspect_source(), **attributes)
    return built


def callback(code, **attributes):
    with target(**attributes):
        return bytes(tvm.get_global_func("tvm_callback_cuda_compile")(code))


def ptx(compiled, **attributes):
    with kiln.options(arch="compute_90"):
        build(**attributes)
    return compiled[-1].image.decode()


@pytest.mark.parametrize(
    "toggle", ["TVM_CUDA_NVCC_NO_FAST_MATH=0", "KILN_NO_FAST_MATH=1", "scope", "attribute"]
)
def test_math_is_approximate_until_it_is_toggled(compiled, monkeypatch, toggle):
    fast = ptx(compiled)
    assert all(instruction in fast for instruction in FAST)
    if "=" in toggle:
        monkeypatch.setenv(*toggle.split("="))
    with kiln.options(fast_math=False if toggle == "scope" else None):
        precise = ptx(compiled, **({"fast_math": False} if toggle == "attribute" else {}))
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
    code = build().mod.imports[0].inspect_source() + HEAVY
    callback(code)
    kiln.integrations.tvm.uninstall()
    theirs = kiln.Bundle.parse(callback(code)).images
    ours = compiled[-1]
    assert ours.route == [variables.get("TVM_CUDA_COMPILE_MODE", "nvrtc")]
    assert [machine_code(i.image) for i in theirs if i.format == "cubin"] == [
        machine_code(ours.image)
    ]


def test_a_second_process_hits_the_cache(compiled, root):
    script = "import kiln, test_tvm; kiln.integrations.tvm.install(); test_tvm.build()"
    folders = [str(root / folder) for folder in ("tests/python", "tests/exec", "bench")]
    path = f"import sys; sys.path += {folders}; "
    subprocess.run([sys.executable, "-c", path + script], check=True)
    build()
    assert [artifact.cache for artifact in compiled] == ["hit"]


RELAX_MODEL = """
import sys, tvm
from tvm import relax
from tvm.relax.frontend import nn

class Model(nn.Module):
    def forward(self, x):
        return nn.softmax(nn.exp(x) / x)

module, _ = Model().export_tvm({"forward": {"x": nn.spec.Tensor((8, 64), "float32")}})
attributes = dict.fromkeys(sys.argv[1:], False)
limits = {"max_threads_per_block": 1024, "max_shared_memory_per_block": 49152}
target = tvm.target.Target({"kind": "cuda", "arch": "sm_90", **limits, **attributes})
with target:
    tvm.compile(module, target, relax_pipeline=relax.get_default_pipeline(target))
"""


@pytest.mark.parametrize("has_driver", [False, True])
@pytest.mark.parametrize(
    "toggle", ["feature.kiln.fast_math", "KILN_NO_FAST_MATH", "TVM_CUDA_NVCC_NO_FAST_MATH"]
)
def test_a_relax_model_is_precise_or_says_that_it_is_not(tmp_path, toggle, has_driver):
    environment = os.environ | ({} if "." in toggle else {toggle: "1"})
    if has_driver and not tvm.cuda(0).exist:
        stub = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64/stubs/libcuda.so")
        if not stub.exists():
            pytest.skip("there is neither a driver nor the toolkit's stub of one")
        (tmp_path / "libcuda.so.1").symlink_to(stub)
        environment["LD_LIBRARY_PATH"] = str(tmp_path)
    elif not has_driver and tvm.cuda(0).exist:
        pytest.skip("there is a driver")
    command = [sys.executable, "-c", RELAX_MODEL, *([toggle] if "." in toggle else [])]
    prefix = under_kiln(f"dump_dir={tmp_path}/dump")
    done = subprocess.run([*prefix, *command], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    flags = [path.read_text() for path in tmp_path.glob("dump/*/1-nvrtc.flags")]
    assert bool(flags) == has_driver and not any("fast_math" in text for text in flags)
    assert ("fast_math=false" in done.stderr) != has_driver


def test_a_flag_that_kiln_does_not_list_costs_no_option(compiled, monkeypatch):
    if tvm.__version__.startswith("0.25."):
        pytest.skip("this TVM has no variable for extra flags")
    monkeypatch.setenv("TVM_CUDA_NVRTC_EXTRA_OPTS", "--split-compile=2")
    callback(MULTIPLY_ADD, fma=False)
    assert "fma = false" in compiled[0].policy and "split_compile = 2" in compiled[0].policy


def test_the_callback_of_backend_config_is_taken(compiled):
    """No release has it yet, so this stands in for it: the same arguments and result."""
    import tvm_ffi

    def newer(code, config_json):
        return [tvm.support.nvcc.compile_cuda(code, "fatbin", compiler="nvcc"), "fatbin"]

    name = "tvm_callback_cuda_compile"
    kiln.integrations.tvm.uninstall()
    released = tvm_ffi.get_global_func(name)
    tvm_ffi.register_global_func(name, newer, override=True)
    try:
        kiln.integrations.tvm.install()
        with target(fma=False):
            image, kind = tvm_ffi.get_global_func(name)(MULTIPLY_ADD, "{}")
    finally:
        kiln.integrations.tvm.uninstall()
        tvm_ffi.register_global_func(name, released, override=True)
    assert (bytes(image), kind) == (compiled[0].image, "cubin")
    assert "fma = false" in compiled[0].policy


def test_a_release_that_compiles_unseen_is_reported(monkeypatch):
    monkeypatch.setattr(tvm.support.nvcc, "compile_cuda", lambda *_, **__: bytearray(b"TVM's own"))
    with pytest.warns(kiln.KilnWarning, match="fma=false .* a way that Kiln does not know"):
        assert callback(MULTIPLY_ADD, fma=False) == b"TVM's own"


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


def test_a_rule_in_the_target_makes_one_kernel_of_a_model_precise(compiled):
    from tvm import relax
    from tvm_models import models

    _, module = next(models())
    limits = {"max_threads_per_block": 1024, "max_shared_memory_per_block": 49152}
    plain = tvm.target.Target({"kind": "cuda", "arch": "sm_90", **limits})
    with plain:
        built = tvm.compile(module, plain, relax_pipeline=relax.get_default_pipeline(plain))
    source = built.mod.imports[0].imports[0].inspect_source()
    fast, precise, mixed = (
        machine_code(callback(source, **{name: value}))
        for name, value in [
            ("fast_math", True),
            ("fast_math", False),
            ("kernel.softmax*.fast_math", False),
        ]
    )
    (softmax,) = (name for name in fast if name.startswith("softmax"))
    assert len(fast) > 8 and fast[softmax] != precise[softmax]
    assert mixed == fast | {softmax: precise[softmax]}
    assert compiled[-1].warnings == []
