import ctypes
import subprocess
import sys

import pytest

import kiln

pytestmark = pytest.mark.gpu
np = pytest.importorskip("numpy")

SCALE = """extern "C" __global__ void __launch_bounds__(64) k(float* x, float factor, int n) {
  const int i = blockIdx.x * 64 + threadIdx.x;
  if (i < n) x[i] *= factor;
}"""


def kernel_of(source):
    return kiln.load(kiln.compile(source)).kernel("k")


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_arrays_of_torch_cupy_and_dlpack():
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    kernel = kernel_of(SCALE)
    for ones in (torch.ones(110, device="cuda"), cupy.ones(110, "float32")):
        kernel.launch(ones[10:], 2.0, 100, grid=2)
        kernel.launch(OnlyDlpack(ones[10:]), np.float32(3), np.int32(100), grid=(2, 1))
        assert ones.tolist() == [1] * 10 + [6] * 100


def test_the_launch_is_on_the_callers_stream():
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    kernel = kernel_of(SCALE)
    # Only a launch on the stream that is being captured joins its graph.
    x, graph = torch.ones(64, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernel.launch(x, 2.0, 64, grid=1)
        kernel.launch(x.data_ptr(), 5.0, 64, grid=1, stream=torch.cuda.current_stream())
    assert x[0] == 1
    graph.replay()
    assert x[0] == 10

    # A non-blocking stream does not wait for the default one, so the array is filled on it too.
    with cupy.cuda.Stream(non_blocking=True) as stream:
        y = cupy.ones(64, "float32")
        stream.begin_capture()
        kernel.launch(y, 3.0, 64, grid=1)
        captured = stream.end_capture()
        assert y.tolist() == [1] * 64
        captured.launch()
        captured.launch()
        assert y.tolist() == [9] * 64


def test_scalars_and_structs():
    torch = pytest.importorskip("torch")
    kernel = kernel_of("""#include <cuda_fp16.h>
struct Pair { int a; float b; };
extern "C" __global__ void k(double* out, signed char c, bool t, unsigned u,
                             unsigned long w, double d, half h, Pair p, int* null) {
  const double all[] = {(double)c, (double)t, (double)u, (double)(w >> 60), d,
                        (float)h, p.a + p.b, (double)!null};
  for (int i = 0; i < 8; ++i) out[i] = all[i];
}""")

    class Pair(ctypes.Structure):
        _fields_ = (("a", ctypes.c_int), ("b", ctypes.c_float))

    out = torch.zeros(8, dtype=torch.float64, device="cuda")
    kernel.launch(
        out,
        -128,
        True,
        2**32 - 1,
        2**64 - 1,
        0.1,
        np.float16(1.5),
        Pair(2, 0.5),
        None,
        grid=1,
        block=1,
    )
    assert out.tolist() == [-128, 1, 2**32 - 1, 15, 0.1, 1.5, 2.5, 1]


def test_wrong_arguments_are_named():
    torch = pytest.importorskip("torch")
    kernel, x = kernel_of(SCALE), torch.ones(1, device="cuda")
    for arguments, words in [
        ((x, 2.0), "3 arguments, not 2"),
        ((x.cpu(), 2.0, 1), "argument 0 .* not on a GPU"),
        ((np.ones(2, "float32"), 2.0, 1), "argument 0 .* not on a GPU"),
        ((x, 2.0, 2**32), "argument 2 .* 32 bits"),
        ((x, ctypes.c_double(2), 1), "argument 1 has 8 bytes"),
        ((x, x, 1), "argument 1 has 8 bytes"),
        ((x, "two", 1), "argument 1 is a str"),
    ]:
        with pytest.raises(kiln.UsageError, match=words):
            kernel.launch(*arguments, grid=1)
    for keywords in ({}, {"grid": None}, {"grid": 1, "blocks": 1}):
        with pytest.raises(TypeError):
            kernel.launch(x, 2.0, 1, **keywords)
    assert x.item() == 1


def test_the_run_command(tmp_path):
    (tmp_path / "k.cu").write_text(SCALE)
    np.save(tmp_path / "x.npy", np.arange(64, dtype="float32"))
    line = "-m kiln run k.cu inout:x.npy:y.npy float32:2 int32:64 --repeat 10"
    assert b"us a launch" in subprocess.check_output([sys.executable, *line.split()], cwd=tmp_path)
    assert np.load(tmp_path / "y.npy").tolist() == list(range(0, 128, 2))
