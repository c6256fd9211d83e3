"""The kernels that TVM generates for bench/."""

import math
import warnings

import pytest
import raw_nvrtc
import workload
from machine_code import machine_code

import kiln

np = pytest.importorskip("numpy")
pytestmark = pytest.mark.skipif(
    not workload.FOLDER.exists(), reason="the workload is not generated"
)


def compile_module(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", kiln.CompileWarning)
        return kiln.compile(
            kiln.Source(workload.source(name), workload.NAME), extra_options=workload.flags()
        )


def windows(x, size, stride, fill=0):
    padded = np.pad(x, [(0, 0), (0, 0), *[(size // 2,) * 2] * 2], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, (size, size), (2, 3))[
        :, :, ::stride, ::stride
    ]


def conv(x, weight, stride):
    return np.einsum("nchwij,ocij->nohw", windows(x, weight.shape[-1], stride), weight)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def silu_times(x):
    gate, up = np.split(x, 2, -1)
    return gate / (1 + np.exp(-gate)) * up


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


EXPECTED = {
    "encoder_float32_layer_norm": lambda x, w, b: (
        (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * w + b
    ),
    "encoder_float32_softmax": softmax,
    "encoder_float32_matmul2": lambda a, b: a @ b,
    "encoder_float32_fused_matmul4_add3_gelu": lambda a, b, bias: gelu(a @ b + bias),
    "encoder_float32_transpose": lambda x: x.T,
    "prefill_float16_rms_norm": lambda x, w: (
        x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * w
    ),
    "prefill_float16_softmax": softmax,
    "prefill_float16_fused_matmul3_cast3_add": lambda a, b, x: a @ b + x,
    "prefill_float16_fused_split1_silu_multiply1": silu_times,
    "prefill_float32_fused_split1_silu_multiply1": silu_times,
    "resnet_float16_mean": lambda x: x.mean((2, 3)),
    "resnet_float32_mean": lambda x: x.mean((2, 3)),
    "resnet_float16_max_pool2d": lambda x: windows(x, 3, 2, -np.inf).max((4, 5)),
    "resnet_float16_fused_conv2d_cast_add_relu": lambda x, w, b: np.maximum(conv(x, w, 2) + b, 0),
    "resnet_float32_fused_conv2d2_add1_add2_relu1": lambda x, w, b, r: np.maximum(
        conv(x, w, 1) + b + r, 0
    ),
}


def test_the_tuned_path_gives_the_machine_code_of_a_plain_compile():
    for name in list(EXPECTED)[::3]:
        plain = raw_nvrtc.compile_cubin(workload.source(name), workload.NAME, workload.flags())
        assert machine_code(compile_module(name).image) == machine_code(plain), name


@pytest.mark.gpu
@pytest.mark.parametrize("name", EXPECTED)
def test_a_kernel_matches_numpy(name):
    cupy = pytest.importorskip("cupy")
    (module,) = (m for m in workload.manifest()["modules"] if m["name"] == name)
    random = np.random.default_rng(0)
    arrays = [random.uniform(-1, 1, p["shape"]).astype(p["dtype"]) for p in module["params"]]
    buffers = {
        p["name"].replace(".", "_"): cupy.asarray(a)
        for p, a in zip(module["params"], arrays, strict=True)
    }
    loaded = kiln.load(compile_module(name))
    for launch in module["launches"]:
        loaded.kernel(launch["kernel"]).launch(
            *(buffers[buffer] for buffer in launch["buffers"]),
            **{key: launch[key] for key in ("grid", "block", "shared_bytes")},
        )
    wanted = EXPECTED[name](*(array.astype("float64") for array in arrays[:-1]))
    tolerance = (4e-3 if "float16" in name else 1e-5) * np.abs(wanted).max()
    np.testing.assert_allclose(list(buffers.values())[-1].get(), wanted, rtol=0, atol=tolerance)
