"""One measurement, in a process of its own: timings.py NAME [ARGUMENT...]

It prints a JSON object with `seconds`. compare.py gives each process empty caches. Importing a
library is never timed; starting and ending Kiln's workers always is.
"""

import hashlib
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import raw_nvrtc
import workload
from machine_code import machine_code

import kiln

Figures = dict[str, Any]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(rounds: int, **ways: Callable[[int], object]) -> Figures:
    """The median of each. They take turns, so that drift meets them alike."""
    times: dict[str, list[float]] = {name: [] for name in ways}
    for i in range(rounds):
        for name, way in ways.items():
            start = time.perf_counter()
            way(i)
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in times.items()}


def batch(compile_all: Callable[[], list[bytes]]) -> Figures:
    cubins: list[bytes] = []
    seconds = timed(lambda: cubins.extend(compile_all()))
    code = json.dumps([machine_code(cubin) for cubin in cubins], sort_keys=True)
    return {
        "seconds": seconds,
        "code": hashlib.sha1(code.encode()).hexdigest(),
        "bytes": hashlib.sha1(b"".join(cubins)).hexdigest(),
    }


def with_kiln(texts: list[str]) -> list[bytes]:
    sources = [kiln.Source(text, workload.NAME) for text in texts]
    return [a.image for a in kiln.Compiler(extra_options=workload.flags()).compile_many(sources)]


def kiln_batch(variant: str) -> Figures:
    texts = workload.sources(variant)
    return batch(lambda: with_kiln(texts))


def nvrtc_batch(variant: str) -> Figures:
    texts, flags = workload.sources(variant), workload.flags()
    return batch(lambda: [raw_nvrtc.compile_cubin(t, workload.NAME, flags) for t in texts])


def with_core(text: str, pch: bool) -> bytes:
    from cuda.core import Program, ProgramOptions

    def values(prefix: str) -> list[str]:
        return [flag.removeprefix(prefix) for flag in workload.flags() if flag.startswith(prefix)]

    options = ProgramOptions(
        name=workload.NAME,
        arch=workload.manifest()["arch"],
        use_fast_math=True,
        device_as_default_execution_space=True,
        device_int128=True,
        define_macro=values("-D"),
        undefine_macro=values("-U"),
        ptxas_options=values("--ptxas-options="),
        include_path=raw_nvrtc.INCLUDES,
        no_cache=True,
        pch=pch or None,
    )
    return bytes(Program(text, "c++", options).compile("cubin").code)


def core_batch(variant: str, pch: str, processes: str = "1") -> Figures:
    import cuda.core  # noqa: F401

    # The longest first, as Kiln does.
    texts = workload.sources(variant)
    order = sorted(range(len(texts)), key=lambda i: -len(texts[i]))
    jobs = [(texts[i], pch == "pch") for i in order]

    def compile_all() -> list[bytes]:
        if processes == "1":
            cubins = [with_core(*job) for job in jobs]
        else:
            with multiprocessing.get_context("fork").Pool(int(processes)) as pool:
                cubins = pool.starmap(with_core, jobs, chunksize=1)
        return [cubin for _, cubin in sorted(zip(order, cubins, strict=True))]

    return batch(compile_all)


def cupy_batch() -> Figures:
    import cupy

    cupy.zeros(1)
    flags = tuple(flag for flag in workload.flags() if "architecture" not in flag)
    flags += tuple(f"-I{folder}" for folder in raw_nvrtc.INCLUDES)
    texts = workload.sources()
    return {
        "seconds": timed(lambda: [cupy.RawModule(code=t, options=flags).compile() for t in texts])
    }


def first_compile(who: str, what: str, number: str) -> Figures:
    text = workload.CUB if what == "cub" else workload.source(what)
    text = text.replace("_kernel", f"_kernel{number}")
    if who == "kiln":
        return {"seconds": timed(lambda: with_kiln([text]))}
    return {
        "seconds": timed(lambda: raw_nvrtc.compile_cubin(text, workload.NAME, workload.flags()))
    }


def fresh_processes(what: str, cache: str) -> Figures:
    """`cache` is "empty", or "warm" for one that holds the preamble."""

    def seconds(who: str, number: int) -> float:
        command = [sys.executable, __file__, "first_compile", who, what, str(number)]
        own = {"KILN_CACHE_DIR": f"{os.environ['XDG_CACHE_HOME']}/{number}"}
        environment = os.environ | (own if cache == "empty" else {})
        return float(json.loads(subprocess.check_output(command, env=environment))["seconds"])

    seconds("kiln", 99)
    pairs = [(seconds("kiln", i), seconds("nvrtc", i)) for i in range(7)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    return {"seconds": ours, "peer": theirs}


def one_kernel_edited() -> Figures:
    text = workload.source("whole")
    body = text.index(") {\n", text.index("__global__", len(text) // 2)) + len(") {\n")
    edited = text[:body] + "  if (blockIdx.z > 9000) return;\n" + text[body:]
    cold = timed(lambda: with_kiln([text]))
    return {"seconds": timed(lambda: with_kiln([edited])), "peer": cold}


def bare_kernel() -> Figures:
    compiler, flags = kiln.Compiler(arch="sm_90"), ["--gpu-architecture=sm_90", "--use_fast_math"]
    return in_turns(
        101,
        seconds=lambda i: compiler.compile(workload.BARE.replace("@", str(i))),
        peer=lambda i: raw_nvrtc.compile_cubin(workload.BARE.replace("@", str(i)), "k.cu", flags),
    )


def triton_ir(corpus: str, who: str) -> Figures:
    files = sorted(Path(corpus).glob("*.ll"))
    if who == "kiln":
        options: dict[str, Any] = {"arch": "sm_90a", "fast_math": False, "lineinfo": True}
        return {"seconds": timed(lambda: kiln.Compiler(**options).compile_many(files))}
    with tempfile.TemporaryDirectory() as folder:
        ptx, cubin = f"{folder}/k.ptx", f"{folder}/k.cubin"
        llc = ["llc-22", "-O3", "-mtriple=nvptx64-nvidia-cuda", "-mcpu=sm_90a", "-mattr=+ptx87"]
        ptxas = [
            str(raw_nvrtc.TOOLKIT / "bin/ptxas"),
            "-arch=sm_90a",
            "-lineinfo",
            ptx,
            "-o",
            cubin,
        ]

        def compile_all() -> None:
            for file in files:
                subprocess.run(
                    [*llc, "-fp-contract=fast", "-nvptx-short-ptr", file, "-o", ptx], check=True
                )
                subprocess.run(ptxas, check=True)

        return {"seconds": timed(compile_all)}


def hit_source(i: int) -> str:
    return workload.BARE.replace("@", str(i % 20)).ljust(1024)


def core_hits() -> Figures:
    from cuda.core import Program, ProgramOptions
    from cuda.core.utils import FileStreamProgramCache

    options = ProgramOptions(arch="sm_90", use_fast_math=True)
    cache = FileStreamProgramCache(os.environ["XDG_CACHE_HOME"] + "/core")
    on_disk, in_memory = (
        kiln.Compiler(arch="sm_90", memory_cache_size=0),
        kiln.Compiler(arch="sm_90"),
    )
    texts = [hit_source(i) for i in range(20)]

    def ten(way: Callable[[str], object]) -> Callable[[int], object]:
        return lambda i: [way(text) for text in texts[i % 2 :: 2]]

    figures = in_turns(
        401,
        peer=ten(lambda text: Program(text, "c++", options).compile("cubin", cache=cache)),
        seconds=ten(on_disk.compile),
        memory=ten(in_memory.compile),
    )
    return {name: seconds / 10 for name, seconds in figures.items()}


def cupy_hits() -> Figures:
    import cupy

    cupy.zeros(1)
    compiler = kiln.Compiler(arch="sm_90", memory_cache_size=0)
    # Below CuPy's memo of loaded modules, which would answer before the disk is read.
    from_disk = cupy.cuda.compiler._compile_module_with_cache
    return in_turns(
        2001,
        seconds=lambda i: kiln.load(compiler.compile(hit_source(i))).kernel("k"),
        peer=lambda i: from_disk(hit_source(i), ("--use_fast_math",)).get_function("k"),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
