"""Times and checks the nvcc calls of real JIT builds, plain and under `kiln exec`.

JOBS is a JSON list of compiles, each with `name`, `module`, `directory`, `output` and `argv`, as
`ninja -t compdb` gives them for the build folders of FlashInfer, torch extensions and tvm-ffi.

    nvcc_builds.py JOBS files NAME...      the files one after another, then again as hits
    nvcc_builds.py JOBS modules MODULE...  whole modules by ninja: cold, then from a cleared folder
    nvcc_builds.py JOBS check [NAME...]    each file cold, parked and as a hit, two cores to a file
"""

import argparse
import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from nvcc_outputs import comparable_log, comparable_output

Job = dict[str, Any]


def result_of(job: Job, log: str) -> dict[str, object]:
    output = Path(job["directory"], job["output"])
    rule = Path(f"{output}.d")
    return comparable_output(output.read_bytes()) | {
        "log": comparable_log(log),
        "dependency file": rule.read_text() if rule.exists() else "",
    }


def compile_files(jobs: list[Job]) -> list[tuple[float, object]]:
    results: list[tuple[float, object]] = []
    for job in jobs:
        if "clears" in job:
            shutil.rmtree(job["clears"])
        output = Path(job["directory"], job["output"])
        output.parent.mkdir(parents=True, exist_ok=True)
        for stale in (output, Path(f"{output}.d")):
            stale.unlink(missing_ok=True)
        start = time.perf_counter()
        done = subprocess.run(
            job["argv"], cwd=job["directory"], stderr=subprocess.PIPE, text=True, check=True
        )
        results.append((time.perf_counter() - start, result_of(job, done.stderr)))
    return results


def under_kiln(folder: str) -> list[str]:
    settings = [f"cache_dir={folder}/cache", f"log_file={folder}/log", "memory_cache_size=0"]
    return [sys.executable, "-m", "kiln", "exec", *(f"--set={each}" for each in settings), "--"]


def compile_in_child(prefix: Sequence[str], jobs: list[Job]) -> list[Any]:
    command = [*prefix, sys.executable, __file__, "-", "child"]
    results: list[Any] = json.loads(
        subprocess.check_output(command, input=json.dumps(jobs), text=True)
    )
    return results


def compare(jobs: list[Job], plain: list[Any], ours: list[Any], folder: str) -> bool:
    """Prints each compile's times, whether its results are nvcc's, and the way that Kiln took."""
    log = Path(folder, "log")
    lines = map(json.loads, log.read_text().splitlines() if log.exists() else [])
    all_are_same = True
    for job, (their_time, theirs), (our_time, our) in zip(jobs, plain, ours, strict=True):
        differing = [name for name in theirs | our if theirs.get(name) != our.get(name)]
        all_are_same = all_are_same and not differing
        way = "no call of nvcc"
        if Path(job["argv"][0]).name == "nvcc":
            line = next(lines)
            way = line["bypass"] or ", ".join([line["cache"], *line["shortcuts"]])
            all_are_same = all_are_same and job.get("way", "") in way
        verdict = f"DIFFERS in {differing[:5]}" if differing else "same"
        times = f"{their_time:.2f} s / {our_time:.2f} s = {their_time / our_time:.2f}x"
        print(f"{job['name']}: {times}, {verdict} ({way})", flush=True)
    return all_are_same


def time_files(jobs: list[Job], folder: str) -> bool:
    plain = compile_in_child([], jobs)
    ours = compile_in_child(under_kiln(folder), jobs) + compile_in_child(under_kiln(folder), jobs)
    return compare(jobs * 2, plain * 2, ours, folder)


def check_files(jobs: list[Job], folder: str) -> bool:
    cores = sorted(os.sched_getaffinity(0))
    with ThreadPoolExecutor(len(cores)) as pool:
        plain = list(pool.map(lambda job: compile_in_child([], [job]), jobs))

    # Kiln overlaps steps and parks a new preamble only if it has a core to spare.
    pairs = [",".join(map(str, cores[i : i + 2])) for i in range(0, len(cores), 2)]
    free_pairs: queue.SimpleQueue[str] = queue.SimpleQueue()
    for pair in pairs:
        free_pairs.put(pair)

    def check(index: int) -> bool:
        job, own = jobs[index], f"{folder}/{index}"
        Path(own, "cache").mkdir(parents=True)
        is_nvcc = Path(job["argv"][0]).name == "nvcc"
        parked = job | {"clears": f"{own}/cache", "way": "parked front end"}
        rounds = [job, parked, job | {"way": "hit"}] if is_nvcc else [job]
        pair = free_pairs.get()
        try:
            ours = compile_in_child(["taskset", "-c", pair, *under_kiln(own)], rounds)
        finally:
            free_pairs.put(pair)
        return compare(rounds, plain[index] * len(rounds), ours, own)

    longest_first = sorted(range(len(jobs)), key=lambda index: -plain[index][0][0])
    with ThreadPoolExecutor(len(pairs)) as pool:
        return all(list(pool.map(check, longest_first)))


def time_module(jobs: list[Job], cache: str, options: argparse.Namespace) -> None:
    """Each way builds twice, and the second time only its own cache is left."""
    folder = Path(jobs[0]["directory"])
    rules = (folder / "build.ninja").read_text()
    variables = os.environ | {"CCACHE_DIR": f"{cache}/ccache", "SCCACHE_DIR": f"{cache}/sccache"}
    for way in ["plain", "kiln", *options.peers]:
        launcher = way if way in options.peers else ""
        (folder / "timed.ninja").write_text(rules.replace("$nvcc ", f"{launcher} $nvcc "))
        ninja = ["ninja", "-C", str(folder), "-f", "timed.ninja"]
        seconds = []
        for _ in range(1 if way == "plain" else 2):
            subprocess.run([*ninja, "-t", "clean"], check=True, capture_output=True)
            start = time.perf_counter()
            command = [*(under_kiln(cache) if way == "kiln" else []), *ninja, *options.ninja]
            subprocess.run(command, env=variables, check=True, stdout=subprocess.DEVNULL)
            seconds.append(f"{time.perf_counter() - start:.2f} s")
        print(f"{jobs[0]['module']}, {way}: {', then '.join(seconds)}", flush=True)
    if "sccache" in options.peers:
        subprocess.run(["sccache", "--stop-server"], env=variables, capture_output=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("jobs")
    parser.add_argument("action", choices=["files", "modules", "check", "child"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--peers", nargs="*", default=[], choices=["ccache", "sccache"])
    parser.add_argument("--ninja", action="append", default=[], help="a flag, as in --ninja=-j32")
    options = parser.parse_args()
    if options.action == "child":
        print(json.dumps(compile_files(json.load(sys.stdin))))
        return 0
    jobs = {job["name"]: job for job in json.loads(Path(options.jobs).read_text())}
    with tempfile.TemporaryDirectory() as cache:
        if options.action == "files":
            return int(not time_files([jobs[name] for name in options.names], cache))
        if options.action == "check":
            return int(not check_files([jobs[name] for name in options.names or jobs], cache))
        for module in options.names:
            time_module([job for job in jobs.values() if job["module"] == module], cache, options)
    return 0


if __name__ == "__main__":
    sys.exit(main())
