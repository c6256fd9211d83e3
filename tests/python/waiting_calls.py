"""Makes each call that reaches the driver while the device is waiting for a Python callback.

It hangs if one of them keeps the GIL while it waits for the device.
"""

import ctypes
import faulthandler
from collections.abc import Callable

import kiln

SOURCE = """__device__ int variable;
extern "C" __global__ void k(int* p) { *p = variable; }
extern "C" __global__ void nap() { for (int i = 0; i < 100; ++i) __nanosleep(1000000); }"""
MORE_THAN_A_QUEUE_HOLDS = 5000

driver = ctypes.CDLL("libcuda.so.1")
callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
artifact = kiln.compile(SOURCE, "sm_90")
memory, module = kiln.Memory(1024), kiln.load(artifact)
kernel, nap = module.kernel("k"), module.kernel("nap")


class Exported:
    """Its DLPack deleter waits for the device, as one that calls cudaFree does."""

    def __init__(self) -> None:
        deleter = ctypes.cast(driver.cuCtxSynchronize, ctypes.c_void_p).value
        # A DLManagedTensor of no dimensions on CUDA device 0.
        self.words = (ctypes.c_uint64 * 8)(memory.address, 2, 0, 0, 0, 0, 0, deleter)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (2, 0)

    def __dlpack__(self, **_: object) -> object:
        signature = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
        return signature(("PyCapsule_New", ctypes.pythonapi))(self.words, b"dltensor", None)


def behind_a_callback(action: Callable[[], object], times: int = 1) -> None:
    faulthandler.dump_traceback_later(60, exit=True)
    nap.launch(grid=1, block=1)
    assert driver.cuLaunchHostFunc(None, callback, None) == 0
    for _ in range(times):
        action()
    kiln.synchronize()


def prepare(kernel: kiln.Kernel, argument: object = memory) -> kiln.PreparedLaunch:
    return kernel.prepare(argument, grid=1, block=1)


exported, prepared = Exported(), prepare(kernel)
for make_last_owner in (
    lambda: kiln.Memory(64 << 20),
    lambda: kiln.load(artifact),
    lambda: kiln.load(artifact).kernel("k"),
    lambda: kiln.load(artifact).variable("variable"),
    lambda: prepare(kiln.load(artifact).kernel("k")),
    lambda: kiln.Graph([prepare(kiln.load(artifact).kernel("k"))]),
    lambda: prepare(kernel, exported),
):
    behind_a_callback(make_last_owner)
    behind_a_callback([make_last_owner()].clear)

replaced = prepare(kernel, kiln.Memory(64 << 20))
for call in (
    lambda: replaced.set(0, memory),
    lambda: memory.write(memory.read()),
    lambda: kernel.variable("variable"),
    lambda: kernel.occupancy(32, 64 << 10),
    lambda: kernel.suggest_block(),
    lambda: kernel.function_handle,
    lambda: kiln.tensor_map(memory, (16,), shape=(256,), dtype="float32"),
    kiln.Device.current,
):
    behind_a_callback(call)

for launch in (
    lambda: kernel.launch(memory, grid=1, block=1),
    lambda: kernel.launch(exported, grid=1, block=1),
    prepared.launch,
    kiln.Graph([prepared]).replay,
):
    behind_a_callback(launch, MORE_THAN_A_QUEUE_HOLDS)
