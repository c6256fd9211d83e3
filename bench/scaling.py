"""How time and memory grow with the number of compiles."""

import re
import tempfile
import warnings
from pathlib import Path

import workload
from timings import timed

import kiln


def mebibytes(process: str, field: str) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def worker_peak() -> float:
    lists = Path("/proc/self/task").glob("*/children")
    return max(mebibytes(child, "VmHWM") for path in lists for child in path.read_text().split())


def copies(start: int, count: int) -> list[str]:
    text = workload.source("encoder_float32_layer_norm")
    return [text.replace("_kernel", f"_kernel{i}") for i in range(start, start + count)]


def main(folder: str) -> None:
    compiler = kiln.Compiler(
        extra_options=workload.flags(), cache_dir=folder, memory_cache_size="4 MiB"
    )
    compiler.compile_many(workload.sources())
    print(f"the largest worker on the workload: {worker_peak() * 2**20 / 1e6:.0f} MB")

    few, many = copies(0, 200), copies(200, 2000)
    short, long = (
        timed(lambda: compiler.compile_many(few)),
        timed(lambda: compiler.compile_many(many)),
    )
    print(
        f"200 kernels: {short:.2f} s; 2,000 kernels: {long:.2f} s, {long / short:.1f} times as long"
    )

    compiler = kiln.Compiler(arch="sm_90", cache_dir=folder, memory_cache_size="4 MiB")
    for start in range(0, 5000, 100):
        compiler.compile_many([workload.BARE.replace("@", str(start + i)) for i in range(100)])
        if (start + 100) % 1000 == 0:
            print(f"the host after {start + 100} compiles: {mebibytes('self', 'VmRSS'):.1f} MiB")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
