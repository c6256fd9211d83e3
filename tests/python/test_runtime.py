import ctypes
import gc
import os
import subprocess
import sys
import weakref
from fractions import Fraction
from types import SimpleNamespace

import pytest
from test_launch import SCALE, kernel_of

import kiln

pytestmark = pytest.mark.gpu
np = pytest.importorskip("numpy")
torch = pytest.importorskip("torch")

TYPED = """#include <cuda_bf16.h>
#include <cuda_fp16.h>
LINKAGE __global__ void k(double* out, float f, int i, unsigned u, half h,
                          __nv_bfloat16 b, double d) {
  const double all[] = {f, (double)i, (double)u, (float)h, (float)b, d};
  for (int n = 0; n < 6; ++n) out[n] = all[n];
}"""


def values_seen_by(kernel, *values):
    out = torch.zeros(6, dtype=torch.float64, device="cuda")
    kernel.launch(out, *values, grid=1, block=1)
    return out.tolist()


@pytest.mark.parametrize("how", ["mangled name", "signature"])
def test_numbers_are_converted_to_the_parameters_types(how):
    linkage = 'extern "C"' if how == "signature" else ""
    signature = "double*, float, int, uint32, half, bfloat16, double" if linkage else None
    kernel = kiln.load(kiln.compile(TYPED.replace("LINKAGE", linkage))).kernel("k", signature)
    assert values_seen_by(kernel, 4, 128 / 2, 2**32 - 1, 3, 5, 7) == [4, 64, 2**32 - 1, 3, 5, 7]
    mixed = (
        1 / np.sqrt(64),
        np.int64(-2),
        np.True_,
        np.float32(0.1),
        1 + 2**-8 + 2**-40,
        Fraction(1, 4),
    )
    assert values_seen_by(kernel, *mixed) == [0.125, -2, 1, float(np.float16(0.1)), 1 + 2**-7, 0.25]
    assert values_seen_by(kernel, 0, 0, 0, 0, np.uint16(0x3F80), 0)[4] == 1
    for index, value in [
        (0, 1e39),
        (1, 0.5),
        (1, 2**31),
        (2, -1),
        (3, 65520),
        (4, 1e39),
        (5, None),
    ]:
        with pytest.raises(kiln.UsageError, match=f"argument {index + 1} is"):
            values_seen_by(kernel, *[value if i == index else 0 for i in range(6)])


def test_ptx_gives_the_types_of_an_extern_c_kernel_even_through_a_bundle():
    bundle = kiln.Bundle.parse(kiln.bundle([kiln.compile(SCALE)]).serialize())
    x = torch.ones(64, device="cuda")
    kiln.load(bundle).kernel("k").launch(x, 4, 128 / 2, grid=1)
    assert x.tolist() == [4] * 64


def test_a_torch_graph_outlives_its_kernels_and_survives_their_end():
    x, graph = torch.ones(64, device="cuda"), torch.cuda.CUDAGraph()
    kernel, other, memory = kernel_of(SCALE), kernel_of(SCALE), kiln.Memory(16)
    prepared = kernel_of(SCALE).prepare(x, 3, 64, grid=1)
    recorded = kiln.Graph([kernel_of(SCALE).prepare(x, 5, 64, grid=1)])
    with torch.cuda.graph(graph):
        kernel.launch(x, 2, 64, grid=1)
        prepared.launch()
        recorded.replay()
        del kernel, other, memory, prepared, recorded
    later = [kernel_of(SCALE.replace("*=", "= -")) for _ in range(3)]
    assert x[0] == 1 and later
    graph.replay()
    assert x[0] == 30


def test_a_tuner_that_drops_ten_thousand_kernels_does_not_grow():
    artifact, x = kiln.compile(SCALE), torch.ones(64, device="cuda")

    def memory_after(count):
        for i in range(count):
            prepared = kiln.load(artifact).kernel("k").prepare(x, 1, 64, grid=1)
            kiln.Graph([prepared]).replay() if i % 4 == 0 else prepared.launch()
        kiln.synchronize()
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * os.sysconf(
                "SC_PAGE_SIZE"
            ), torch.cuda.mem_get_info()[0]

    (host_before, free_before), (host_after, free_after) = memory_after(1000), memory_after(10000)
    assert host_after - host_before < 8 << 20
    assert free_before - free_after < 4 << 20


def test_prepared_launches_and_graphs_keep_their_arguments():
    x = torch.ones(64, device="cuda")
    watch, prepared = weakref.ref(x), kernel_of(SCALE).prepare(x, 2, 64, grid=1)
    prepared.launch()
    prepared.set(1, 3)
    graph = kiln.Graph([prepared, prepared])
    prepared.set(0, torch.ones(64, device="cuda"))
    del x, prepared
    graph.replay()
    kiln.synchronize()
    assert watch().tolist() == [18] * 64 and graph.handle


def test_variables_memory_occupancy_and_handles():
    module = kiln.load(
        kiln.compile("""__constant__ float gains[2];
namespace ops { __global__ void apply(float* x) { x[threadIdx.x] *= gains[threadIdx.x]; } }""")
    )
    kernel, memory = module.kernel("apply"), kiln.Memory(8)
    module.variable("gains").write(np.array([2, 3], "float32"))
    memory.write(np.array([5, 7], "float32"))
    kernel.launch(memory, grid=1, block=2)
    assert np.frombuffer(memory.read(), "float32").tolist() == [10, 21]
    assert torch.as_tensor(kernel.variable("gains"), device="cuda").view(
        torch.float32
    ).tolist() == [2, 3]
    with pytest.raises(kiln.UsageError, match="12 bytes"):
        memory.write(bytes(12))

    device = kiln.Device.current()
    assert device.multiprocessors == torch.cuda.get_device_properties(0).multi_processor_count
    assert kernel.occupancy(256, device.max_shared_bytes).blocks_per_multiprocessor == 1
    assert kernel.suggest_block() == 1024
    driver, registers, found = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_void_p()
    driver.cuFuncGetAttribute(ctypes.byref(registers), 4, ctypes.c_void_p(kernel.function_handle))
    driver.cuLibraryGetKernel(
        ctypes.byref(found), ctypes.c_void_p(kernel.library_handle), kernel.info.name.encode()
    )
    assert (registers.value, found.value) == (kernel.info.registers, kernel.handle)


def test_a_tensor_map_passes_by_value_in_any_buffer():
    kernel = kernel_of(r"""#include <cuda.h>
extern "C" __global__ void k(const __grid_constant__ CUtensorMap map) {
  __shared__ alignas(128) float tile[8];
  for (int i = 0; i < 8; ++i) tile[i] = i + 1;
  asm volatile("fence.proxy.async;"
               "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {4, 1}], [%1];"
               "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
               :: "l"(&map), "r"((unsigned)__cvta_generic_to_shared(tile)) : "memory");
}""")
    x = torch.zeros(4, 16, device="cuda")
    tiles = kiln.tensor_map(x[:, :8], (2, 4))
    array = np.frombuffer(tiles, "uint8").copy()
    driver = pytest.importorskip("cuda.bindings.driver")
    for form in (tiles, array, torch.from_numpy(array), driver.CUtensorMap(_ptr=array.ctypes.data)):
        x.zero_()
        kernel.launch(form, grid=1, block=1)
        assert x[1:3, 4:8].tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]] and x.sum() == 36
    assert kiln.tensor_map(x[:, :8], (2, 4), shape=(4, 8)) == tiles
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernel.launch(tiles, grid=1, block=1)
    x.zero_()
    graph.replay()
    assert x.sum() == 36
    with pytest.raises(kiln.UsageError, match="stride"):
        kiln.tensor_map(x.T, (4, 4))


@pytest.mark.parametrize(
    "protocol", [["__cuda_array_interface__"], ["__dlpack__", "__dlpack_device__"]]
)
def test_a_tensor_map_has_the_strides_of_any_array(protocol):
    def foreign(tensor):
        members = {name: getattr(tensor, name) for name in protocol}
        return SimpleNamespace(shape=tensor.shape, dtype="float32", **members)

    x = torch.zeros(4, 16, device="cuda")
    assert kiln.tensor_map(foreign(x[:, :8]), (2, 4)) == kiln.tensor_map(x[:, :8], (2, 4))
    assert kiln.tensor_map(foreign(x), (2, 4), shape=(8, 8)) == kiln.tensor_map(
        x.view(8, 8), (2, 4)
    )
    with pytest.raises(kiln.UsageError, match="stride"):
        kiln.tensor_map(foreign(x.T), (4, 4))


def test_a_long_parameter_list_and_a_float_that_is_too_short_for_a_struct():
    numbers = range(40)
    parameters = "".join(f", int a{i}" for i in numbers)
    total = " + ".join(f"a{i}" for i in numbers)
    kernel = kernel_of(f"__global__ void k(int* p, float2 v{parameters}) {{ *p = v.y + {total}; }}")
    x = torch.zeros(1, dtype=torch.int32, device="cuda")
    kernel.launch(x, np.array([1, 2], "f").tobytes(), *numbers, grid=1, block=1)
    assert x.item() == 2 + sum(numbers)
    with pytest.raises(kiln.UsageError, match="fewer bytes"):
        kernel.launch(x, np.float32(1.5), *numbers, grid=1, block=1)


class Exports:
    """Each export is the only owner of a tensor, and this needs DLPack 1."""

    def __init__(self):
        self.watches = []

    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, *, stream, max_version):
        cupy = pytest.importorskip("cupy")
        owner = torch.full((64,), 7.0, device="cuda")
        self.watches.append(weakref.ref(owner))
        memory = cupy.cuda.UnownedMemory(owner.data_ptr(), 256, owner)
        array = cupy.ndarray(64, "float32", cupy.cuda.MemoryPointer(memory, 0))
        return array.__dlpack__(stream=stream, max_version=max_version)


@pytest.mark.parametrize("prepared", [False, True])
def test_an_export_lives_until_its_kernel_has_ended(prepared):
    kernel = kernel_of("""extern "C" __global__ void k(float* to, const float* from) {
  for (int i = 0; i < 300; ++i) __nanosleep(1000000);
  *to = *from;
}""")
    producer, out = Exports(), torch.zeros(1, device="cuda")
    if prepared:
        kernel.prepare(out, producer, grid=1, block=1).launch()
    else:
        kernel.launch(out, producer, grid=1, block=1)
    was_alive, has_ended = producer.watches[0]() is not None, torch.cuda.current_stream().query()
    assert was_alive or has_ended
    assert out.item() == 7
    torch.cuda.synchronize()
    gc.collect()
    assert producer.watches[0]() is None


def test_a_read_only_array_is_an_input(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    out = torch.zeros(1, device="cuda")
    copy = kernel_of(
        'extern "C" __global__ void k(float* to, const float* from) { *to = from[2]; }'
    )
    copy.launch(out, jax.device_put(np.arange(4, dtype="float32")), grid=1, block=1)
    assert out.item() == 2


def test_the_array_interfaces_stream_and_mask():
    kernel, x = kernel_of(SCALE), torch.ones(64, device="cuda")

    class Described:
        def __init__(self, **more):
            self.__cuda_array_interface__ = x.__cuda_array_interface__ | more

    graph = torch.cuda.CUDAGraph()
    kernel.launch(Described(stream=1), 2, 64, grid=1)
    with torch.cuda.graph(graph):
        kernel.launch(Described(stream=1), 3, 64, grid=1, stream=torch.cuda.current_stream())
    graph.replay()
    assert x[0] == 6
    with pytest.raises(kiln.UsageError, match="mask"):
        kernel.launch(Described(mask=Described()), 2, 64, grid=1)


def test_the_example_tunes_ships_and_runs(root, tmp_path):
    def run(script):
        command = [sys.executable, root / "examples/tuning" / script, tmp_path / "shipped.kiln"]
        return subprocess.check_output(command, text=True)

    tuned, ran = run("tune.py"), run("serve.py")
    print(tuned, ran)
    assert "72 candidates" in tuned and " 0 do not compile" not in tuned
    assert tuned.split()[-1] == ran.split()[-1]
