"""Times and checks the nvcc calls of real JIT builds, plain and under `kiln exec`.

JOBS is a JSON list of compiles, each with `name`, `module`, `directory`, `output` and `argv`, as
`ninja -t compdb` gives them for the build folders of FlashInfer, torch extensions and tvm-ffi.

    nvcc_builds.py JOBS files NAME...      the files one after another, then again as hits
    nvcc_builds.py JOBS modules MODULE...  whole modules by ninja: cold, then from a cleared folder
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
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
        Path(job["directory"], job["output"]).parent.mkdir(parents=True, exist_ok=True)
        start = time.perf_counter()
        done = subprocess.run(
            job["argv"], cwd=job["directory"], stderr=subprocess.PIPE, text=True, check=True
        )
        results.append((time.perf_counter() - start, result_of(job, done.stderr)))
    return results


def under_kiln(cache: str) -> list[str]:
    settings = ["--set", f"cache_dir={cache}", "--set", f"log_file={cache}/log"]
    return [sys.executable, "-m", "kiln", "exec", *settings, "--"]


def compare_files(jobs: list[Job], cache: str) -> bool:
    def in_child(prefix: list[str], some: list[Job]) -> list[Any]:
        command = [*prefix, sys.executable, __file__, "-", "child"]
        found: list[Any] = json.loads(
            subprocess.check_output(command, input=json.dumps(some), text=True)
        )
        return found

    plain = in_child([], jobs)
    ours = in_child(under_kiln(cache), jobs) + in_child(under_kiln(cache), jobs)
    lines = [json.loads(line) for line in Path(cache, "log").read_text().splitlines()]
    all_are_same = True
    for job, (their_time, theirs), (our_time, our), line in zip(
        jobs * 2, plain * 2, ours, lines, strict=True
    ):
        differing = [name for name in theirs | our if theirs.get(name) != our.get(name)]
        all_are_same = all_are_same and not differing
        way = line["bypass"] or ", ".join([line["cache"], *line["shortcuts"]])
        verdict = f"DIFFERS in {differing[:5]}" if differing else "same"
        times = f"{their_time:.2f} s / {our_time:.2f} s = {their_time / our_time:.2f}x"
        print(f"{job['name']}: {times}, {verdict} ({way})")
    return all_are_same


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
    parser.add_argument("action", choices=["files", "modules", "child"])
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
            return int(not compare_files([jobs[name] for name in options.names], cache))
        for module in options.names:
            time_module([job for job in jobs.values() if job["module"] == module], cache, options)
    return 0


if __name__ == "__main__":
    sys.exit(main())
