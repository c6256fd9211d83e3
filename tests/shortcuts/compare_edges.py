"""Compiles generated sources with and without shortcuts: compare_edges.py COUNT [FIRST_SEED]

The seeds are shared among all the cores that the process may use.
"""

import collections
import multiprocessing
import os
import re
import sys
import tempfile
import warnings
from pathlib import Path

import edge_sources

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
from machine_code import machine_code

import kiln

# The start of the note by which `explain` says that each was taken.
SHORTCUTS = {
    "--minimal": "compiled with --minimal",
    "stand-ins": "used stand-ins",
    "a new preamble": "made a precompiled preamble",
    "an earlier preamble": "used a precompiled preamble",
    "a preamble for any macro": "used a precompiled preamble that holds for any",
    "a preamble for any type": "used a precompiled preamble.*whatever the type",
    "spreading": r"compiled as \d+ groups",
    "unchanged groups": r"reused \d+ unchanged groups",
    "an unchanged part": "reused what this part",
    "a parked front end": "used a parked front end",
}


def comparable(log):
    """Without times, temporary names, and the size of libcu++'s unused variables."""
    log = re.sub(r"Compile time = .*|\d+ bytes gmem.*", "", log)
    return re.sub(r"/\S*tmpxft\S*", "", log)


def outcome(compile_it, *arguments, **options):
    """The verdict, each kernel's instructions, registers and shared memory, and the log."""
    try:
        artifact = compile_it(*arguments, **options)
    except kiln.Error as error:
        return type(error).__name__, {}, comparable(str(error))
    return "compiled", machine_code(artifact.image), comparable(artifact.log)


def run(seed):
    """Returns the shortcuts that the case took, and how it differed."""
    case, taken, differences = edge_sources.case(seed), [], []
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        compiler = kiln.Compiler(arch="sm_90", workers=1, cache_dir=f"{folder}/cache")
        # A failure is compared as NVRTC gives it, without a second try on nvcc.
        options = ({} if case.is_link else {"backend": "nvrtc"}) | case.options
        for i, text in enumerate(case.sources):
            for name, header in (case.headers[i] if case.headers else {}).items():
                Path(folder, name).write_text(header)
            if case.is_link:
                source = [kiln.Source(part, f"{folder}/{n}.cu") for n, part in enumerate(text)]
            else:
                source = kiln.Source(text, f"{folder}/k.cu")
            # This compiles and stores, so the next call gives the result that was explained.
            notes = str(compiler.explain(source, **options))
            taken += [name for name, note in SHORTCUTS.items() if re.search(f"note: {note}", notes)]
            compile_it = compiler.link if case.is_link else compiler.compile
            quick = outcome(compile_it, source, **options)
            plain = outcome(compile_it, source, **options, shortcuts=False)
            taken.append("compiled" if plain[0] == "compiled" else "refused")
            if quick != plain:
                differences.append(f"seed {seed}, source {i}:\n{quick}\nagainst\n{plain}")
    return taken, differences


def compare(seeds):
    counts, differences = collections.Counter(), []
    with multiprocessing.get_context("spawn").Pool(len(os.sched_getaffinity(0))) as pool:
        for taken, found in pool.imap_unordered(run, seeds):
            counts.update(taken)
            differences += found
    return counts, differences + [
        f"{name} was never taken" for name in SHORTCUTS if not counts[name]
    ]


if __name__ == "__main__":
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    counts, differences = compare(range(first, first + int(sys.argv[1])))
    print(*differences, dict(counts), f"{len(differences)} differences", sep="\n")
    sys.exit(bool(differences))
