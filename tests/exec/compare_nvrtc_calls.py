"""Makes random calls of NVRTC with and without `kiln exec`, and requires the same answers.

python tests/exec/compare_nvrtc_calls.py /usr/local/cuda/lib64/libnvrtc.so 0 5000
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import nvrtc_inputs
import nvrtc_random_client as client

# Of the compiles that succeed. With fewer, the comparison would mostly be of NVRTC with itself.
LEAST_SHARE_TAKEN = 0.5


@dataclass
class Comparison:
    differences: list[str] = field(default_factory=list)
    differing_functions: Counter = field(default_factory=Counter)
    differing_seeds: int = 0
    calls: int = 0
    compiled: int = 0  # Compiles that succeeded without Kiln.
    taken: int = 0  # Compiles that Kiln answered with its own result.

    def takes_enough(self):
        return self.taken >= LEAST_SHARE_TAKEN * self.compiled > 0


def uncovered_functions(library):
    return client.exported_functions(library) - client.UNDOCUMENTED - set(client.CALLERS)


def answers(prefix, library, seeds, folder, environment):
    """Each seed's (call, answer) pairs. If a process ends early, another takes the next seed."""
    found = {}
    while len(found) < len(seeds):
        first = seeds[len(found)]
        done = subprocess.run(
            [*prefix, sys.executable, client.__file__, library, str(first), str(seeds.stop)],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if not done.stdout.startswith("seed ") or "Traceback" in done.stderr:
            raise RuntimeError(f"the client failed:\n{done.stderr}")
        output = done.stdout + ('"crashed"\n' if done.returncode != 0 else "")
        for text in ("\n" + output).split("\nseed ")[1:]:
            seed, *lines = text.strip().split("\n")
            found[int(seed)] = list(zip_longest(lines[::2], lines[1::2]))
    return found


def compare(kiln, library, seeds):
    with tempfile.TemporaryDirectory() as temporary:
        folder, log = Path(temporary, "work"), Path(temporary, "log.jsonl")
        folder.mkdir()
        nvrtc_inputs.write_files(folder)
        environment = {k: v for k, v in os.environ.items() if not k.startswith("KILN_")}
        environment |= {"KILN_CONFIG": os.devnull, "KILN_CACHE_DIR": f"{temporary}/cache"}
        # With a driver NVRTC has a cache of its own, from which it gives no log.
        environment["CUDA_CACHE_DISABLE"] = "1"
        theirs = answers([], library, seeds, folder, environment)
        prefix = [kiln, "exec", "--set", f"log_file={log}", "--"]
        ours = answers(prefix, library, seeds, folder, environment)
        lines = [json.loads(line) for line in log.read_text().splitlines()]

    result = Comparison(taken=sum(line["ok"] is True for line in lines))
    for seed in seeds:
        history = []  # The calls that say what was compiled.
        differing = set()
        for (call, their), (_, our) in zip(theirs[seed], ours[seed], strict=False):
            function = json.loads(call)[0]
            result.calls += 1
            result.compiled += function == "nvrtcCompileProgram" and their == "0"
            if our != their and function not in differing:
                differing.add(function)
                result.differing_functions[function] += 1
                lines = [f"seed {seed}", *history, call, f"NVRTC: {their}", f"Kiln:  {our}"]
                result.differences.append("\n  ".join(lines))
            if function in ("nvrtcCreateProgram", "nvrtcAddNameExpression", "nvrtcCompileProgram"):
                history.append(f"{call} -> {their}")
        result.differing_seeds += bool(differing)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", type=os.path.abspath)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("end_seed", type=int, help="one more than the last")
    parser.add_argument("--kiln", default="kiln", help="the program; by default the one on PATH")
    arguments = parser.parse_args()
    if uncovered := uncovered_functions(arguments.library):
        sys.exit(f"{client.__file__} does not call {', '.join(sorted(uncovered))}")
    kiln = os.path.abspath(arguments.kiln) if "/" in arguments.kiln else arguments.kiln
    seeds = range(arguments.first_seed, arguments.end_seed)
    result = compare(kiln, arguments.library, seeds)
    for difference in result.differences:
        print(difference)
    print(
        f"{result.differing_seeds} of {len(seeds)} seeds differ {dict(result.differing_functions)}"
        f"\n{result.calls} calls; Kiln took {result.taken} of {result.compiled} successful compiles"
    )
    sys.exit(0 if not result.differences and result.takes_enough() else 1)


if __name__ == "__main__":
    main()
