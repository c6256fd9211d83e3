"""Measures Kiln beside its peers, and prints the table of docs/performance.md.

A row whose peer is not installed is left out, and named. Figures are merged into out/figures.json,
so that a second Python, which has the other peers, can fill it in.
"""

import argparse
import json
import os
import platform
import queue
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0))
# Python's arguments for the measurements that are not in timings.py.
WAYS: dict[str, list[str | Path]] = {
    "host": [HERE / "host_timings.py"],
    "plain": [HERE / "unedited_programs.py"],
    "exec": ["-m", "kiln", "exec", "--", sys.executable, HERE / "unedited_programs.py"],
}


@dataclass(frozen=True)
class Side:
    """`line` is a function of timings.py and its arguments, unless it starts with one of WAYS."""

    line: str
    one_core: bool = False
    figure: str = "seconds"


@dataclass(frozen=True)
class Row:
    key: str
    work: str
    against: str
    ours: Side
    peers: tuple[Side, ...]  # The fastest counts.
    same_code: bool = False


def rows(corpus: str = "", deepgemm: str = "") -> list[Row]:
    def core(variant: str, processes: int = 1) -> tuple[Side, ...]:
        return tuple(
            Side(f"core_batch {variant} {s} {processes}", processes == 1) for s in ("plain", "pch")
        )

    def pair(key: str, work: str, against: str, line: str, peer: str = "peer") -> Row:
        return Row(key, work, against, Side(line), (Side(line, figure=peer),))

    def under_exec(key: str, work: str, against: str, line: str) -> Row:
        return Row(key, work, against, Side(f"exec {line}"), (Side(f"plain {line}"),), True)

    wide, every = Side("kiln_batch modules"), "the workload, every core"
    gemm = (Side("host second_gemm tilelang"),)
    lean, launches = "without_libcudacxx", "host python_launches"
    return [
        Row(
            "one",
            "the workload, one core",
            "cuda.core",
            Side(wide.line, True),
            core("modules"),
            True,
        ),
        Row(
            "floor",
            "the workload, one core",
            "Kiln without libcu++",
            Side(wide.line, True),
            (Side(f"kiln_batch {lean}", True),),
        ),
        Row("pool", every, "cuda.core, a process a core", wide, core("modules", CORES), True),
        Row("serial", every, "cuda.core, serial", wide, core("modules")),
        Row("cupy", every, "CuPy, serial", wide, (Side("cupy_batch", True),)),
        pair(
            "fresh",
            "a new kernel in a fresh process, preamble on disk",
            "NVRTC",
            "fresh_processes encoder_float32_layer_norm warm",
        ),
        pair(
            "first",
            "the first small TVM kernel: a fresh process, an empty cache",
            "NVRTC",
            "fresh_processes encoder_float32_layer_norm empty",
        ),
        pair(
            "first_half",
            "the same in float16",
            "NVRTC",
            "fresh_processes prefill_float16_rms_norm empty",
        ),
        pair(
            "cub",
            "a CUB kernel in a fresh process, preamble on disk",
            "NVRTC",
            "fresh_processes cub warm",
        ),
        Row(
            "tvm",
            "a tuning round of 32 modules, time in the callback",
            "TVM's own path",
            Side("host tuning_round kiln"),
            (Side("host tuning_round tvm"),),
        ),
        Row(
            "tvm_later",
            "the next round, preambles on disk",
            "TVM's own path",
            Side("host tuning_round kiln", figure="later"),
            (Side("host tuning_round tvm", figure="later"),),
        ),
        Row(
            "tilelang",
            "a second GEMM, time in the callback",
            "TileLang's own path",
            Side("host second_gemm nvcc"),
            gemm,
        ),
        Row(
            "tilelang_nvrtc",
            "the same with `KILN_BACKEND=nvrtc` (other code)",
            "TileLang's own path",
            Side("host second_gemm nvrtc"),
            gemm,
        ),
        under_exec(
            "cupy_exec",
            "a CuPy program under `kiln exec`, time compiling",
            "the program alone",
            "cupy_program",
        ),
        under_exec(
            "deepgemm",
            "a second DeepGEMM kernel under `kiln exec`",
            "nvcc",
            f"second_deepgemm {deepgemm}",
        ),
        Row(
            "whole",
            "the workload as one source, every core",
            "one NVRTC call",
            Side("kiln_batch whole"),
            (Side("nvrtc_batch whole", True),),
            True,
        ),
        Row(
            "edit",
            "the same with one kernel edited, one core",
            "its cold compile",
            Side("one_kernel_edited", True),
            (Side("one_kernel_edited", True, "peer"),),
        ),
        Row(
            "lean",
            "the workload without libcu++, one core",
            "cuda.core",
            Side(f"kiln_batch {lean}", True),
            core(lean),
            True,
        ),
        pair("bare", "one kernel with no headers, warm compiler", "NVRTC", "bare_kernel"),
        Row(
            "ir",
            "Triton's IR, one core",
            "llc and ptxas as processes",
            Side(f"triton_ir {corpus} kiln", True),
            (Side(f"triton_ir {corpus} tools", True),),
        ),
        pair("disk", "a disk hit", "cuda.core's", "core_hits"),
        pair("load", "a disk hit and the load", "CuPy's", "cupy_hits"),
        Row(
            "memory",
            "a memory hit, 1 KiB of source",
            "cuda.core's disk hit",
            Side("core_hits", figure="memory"),
            (Side("core_hits", figure="peer"),),
        ),
        pair("launch", "a launch from Python", "cuda.core", launches, "core"),
        pair("triton", "a launch from Python", "Triton", launches, "triton"),
        Row(
            "prepared",
            "a prepared launch from Python",
            "cuLaunchKernelEx from C++",
            Side(launches, figure="prepared"),
            (Side(launches, figure="raw"),),
        ),
    ]


def physical_cores() -> list[int]:
    """One thread of each, so that measurements side by side do not share a core."""
    topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return sorted(
        {Path(topology.format(c)).read_text(): c for c in os.sched_getaffinity(0)}.values()
    )


def measure(line: str, core: int | None) -> dict[str, Any] | None:
    """A GEMM, a program or a quick batch is repeated with cold caches, and the median counts."""
    runs: list[dict[str, Any]] = []
    while len(runs) < 3:
        if not (run := measure_once(line, core)):
            return None
        runs.append(run)
        if not re.search("_batch|gemm|_program", line) or run["seconds"] > 60:
            break
    return sorted(runs, key=lambda run: run["seconds"])[len(runs) // 2]


def measure_once(line: str, core: int | None) -> dict[str, Any] | None:
    way, *words = line.split()
    script = WAYS.get(way, [HERE / "timings.py", way])
    pinned = [] if core is None else ["taskset", "-c", str(core)]
    with tempfile.TemporaryDirectory() as cold:
        caches = ("XDG_CACHE_HOME", "CUPY_CACHE_DIR", "TILELANG_CACHE_DIR", "CUDA_CACHE_PATH")
        result = subprocess.run(
            [*pinned, sys.executable, *script, *words],
            env=os.environ | dict.fromkeys(caches, cold) | {"KILN_CONFIG": os.devnull},
            capture_output=True,
            text=True,
        )
    last = (result.stderr if result.returncode else result.stdout).strip().splitlines()[-1:]
    print(
        f"{line}{' on one core' if pinned else ''}: {' '.join(last)}", file=sys.stderr, flush=True
    )
    return None if result.returncode else dict(json.loads(last[0]))


def measure_all(sides: list[Side], abreast: int) -> dict[tuple[str, bool], dict[str, Any] | None]:
    free: queue.Queue[int] = queue.Queue()
    for core in physical_cores()[-abreast:]:
        free.put(core)

    def on_a_core(line: str) -> dict[str, Any] | None:
        core = free.get()
        try:
            return measure(line, core)
        finally:
            free.put(core)

    alone = list(dict.fromkeys(side.line for side in sides if side.one_core))
    with ThreadPoolExecutor(free.qsize()) as pool:
        results = dict(
            zip(((line, True) for line in alone), pool.map(on_a_core, alone), strict=True)
        )
    for line in dict.fromkeys(side.line for side in sides if not side.one_core):
        results[line, False] = measure(line, None)
    return results


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def table(figures: dict[str, Any]) -> str:
    lines = ["| Work | Against | Kiln | Peer | Ratio | Cores |", "|---" * 6 + "|"]
    for row in rows():
        if found := figures.get(row.key):
            ratio = found["peer"] / found["kiln"]
            lines.append(
                f"| {row.work} | {row.against} | {duration(found['kiln'])} | "
                f"{duration(found['peer'])} | **{ratio:.{2 if ratio < 10 else 1}f}x** "
                f"| {found['cores']} |"
            )
    return "\n".join(lines)


def draw(figures: dict[str, Any], path: str) -> None:
    from matplotlib import pyplot

    shown = [row for row in reversed(rows()) if row.key in figures]
    names = [f"{row.work} / {row.against}" for row in shown]
    ratios = [figures[row.key]["peer"] / figures[row.key]["kiln"] for row in shown]
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "kiln", "font.size": 9})
    figure, axes = pyplot.subplots(figsize=(9, 6), layout="constrained")
    axes.bar_label(
        axes.barh(names, ratios, log=True, color="#c8553d"),
        fmt="%.3gx",
        label_type="edge",
        padding=3,
    )
    axes.set(xlabel="times as fast as the peer", xlim=(0.8, max(ratios) * 2))
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="*", choices=[row.key for row in rows()])
    parser.add_argument("--corpus", help="a folder of Triton's .ll files")
    parser.add_argument("--deepgemm", help="a checkout of DeepGEMM, with its CUTLASS submodule")
    parser.add_argument("--abreast", type=int, default=8, help="one-core measurements at once")
    parser.add_argument("--figures", type=Path, default=HERE.parent / "out/figures.json")
    parser.add_argument("--chart", help="an .svg file to draw")
    arguments = parser.parse_args()

    has_input = {"ir": arguments.corpus, "deepgemm": arguments.deepgemm}
    chosen = [
        row
        for row in rows(arguments.corpus, arguments.deepgemm)
        if (arguments.rows is None or row.key in arguments.rows) and has_input.get(row.key, True)
    ]
    results = measure_all(
        [side for row in chosen for side in (row.ours, *row.peers)], arguments.abreast
    )
    figures = json.loads(arguments.figures.read_text()) if arguments.figures.exists() else {}
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    differences = []
    for row in chosen:
        ours = results[row.ours.line, row.ours.one_core]
        peers = [(found, s.figure) for s in row.peers if (found := results[s.line, s.one_core])]
        if not ours or not peers:
            print(f"not measured: {row.work}, against {row.against}", file=sys.stderr)
            continue
        if row.same_code and ours["code"] != peers[0][0]["code"]:
            differences.append(f"{row.work}: the machine code is not that of {row.against}")
        figures[row.key] = {
            "kiln": ours[row.ours.figure],
            "peer": min(found[figure] for found, figure in peers),
            "cores": CORES,
            "processor": processor[0] if processor else platform.machine(),
        }
    if (
        len({r["bytes"] for (line, _), r in results.items() if r and line == "kiln_batch modules"})
        > 1
    ):
        differences.append("the workload's bytes depend on the number of cores")
    arguments.figures.write_text(json.dumps(figures, indent=1))
    print(table(figures), *differences, sep="\n")
    if arguments.chart:
        draw(figures, arguments.chart)
    return int(bool(differences))


if __name__ == "__main__":
    sys.exit(main())
