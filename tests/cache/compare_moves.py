"""Moves, edits, shadows and swaps a compile's files at random. Every hit must equal a fresh
compile, and every miss must name its cause.

    python tests/cache/compare_moves.py 0 200
"""

import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

sys.path.append(str(Path(__file__).resolve().parents[1] / "exec"))
from caches import kiln, write
from sessions import path_of

# What a header may do with its own path. With all but the first, a move must be a miss.
USES_OF_PATH = [
    "#define FROM_PATH 0",
    "__device__ const char* place = __FILE__;\n#define FROM_PATH 0",
    "constexpr int kLength = sizeof(__FILE__);\n#define FROM_PATH kLength",
]
SOURCE = """#include <outer.h>
#include "beside.h"
extern "C" __global__ void k(int* p) { int unused; *p = INNER * 1000 + BESIDE * 100 + FROM_PATH; }
"""


class World:
    """A checkout, a virtualenv with two folders of headers, and a ptxas with a file of controls."""

    def __init__(self, seed, root):
        self.random, self.root, self.steps = Random(seed), root, 0
        self.route = self.random.choice(["nvrtc", "nvrtc", "nvrtc", "nvcc", "exec"])
        self.places = {name: root / name for name in ("checkout", "venv", "tools")}
        if self.random.random() < 0.3:
            self.places["venv"] = root / "checkout/venv"
        self.use = self.random.choices(USES_OF_PATH, [4, 1, 1])[0]
        self.fma = "true"
        write(self.places["checkout"] / "k.cu", SOURCE)
        write(self.places["checkout"] / "beside.h", "#define BESIDE 1\n")
        write(self.places["venv"] / "second/outer.h", f"#include <inner.h>\n{self.use}\n")
        write(self.places["venv"] / "second/inner.h", "#define INNER 1\n")
        write(self.places["venv"] / "first/unused.h", "")
        write(self.places["tools"] / "controls", "-O3")
        self.write_ptxas()

    def write_ptxas(self):
        script = (
            f"#!/bin/bash\n# Release {self.steps}.\nfor word; do shift; case $word in\n"
            '--apply-controls=*) set -- "$@" $(<"${word#*=}");; '
            '*) set -- "$@" "$word";; esac; done\n'
            f'exec {path_of("ptxas")} "$@"\n'
        )
        write(self.places["tools"] / "ptxas", script).chmod(0o755)

    def compile(self, uses_cache):
        checkout, venv, tools = self.places.values()
        output, log = self.root / "output", self.root / "log"
        log.unlink(missing_ok=True)
        settings = [f"log_file={log}", f"cache={uses_cache}", f"fma={self.fma}"]
        folders = [venv / "first", venv / "second"]
        if self.route == "exec":
            words = ["exec", path_of("nvcc"), "-cubin", "-arch=sm_90", *(f"-I{x}" for x in folders)]
        else:
            words = ["compile", "--arch", "sm_90", "--backend", self.route]
            settings += [f"include_path={folder}" for folder in folders]
            settings += ["assembler=ptxas", f"ptxas_program={tools}/ptxas"]
            settings += [f"ptxas_options=--apply-controls={tools}/controls"]
        cache = {"KILN_CACHE_DIR": str(self.root / "cache"), "KILN_CONFIG": os.devnull}
        done = kiln(*words, checkout / "k.cu", "-o", output, settings=settings, **cache)
        assert done.returncode == 0, done.stderr
        return json.loads(log.read_text()), (output.read_bytes(), done.stderr)

    def change(self):
        """Returns what it has done, and a word that the miss must name; None for a hit."""
        self.steps += 1
        kinds = ["move", "move", "move", "edit", "shadow", "touch", "option"]
        kind = self.random.choice(kinds + (["controls", "swap"] if self.route != "exec" else []))
        return kind, getattr(self, kind)()

    def move(self):
        name = self.random.choice(list(self.places))
        old, new = self.places[name], self.root / f"{name}{'-' * self.steps}"
        venv = self.places["venv"]
        # Where the old copy stays, a hit must not take its files for the new ones.
        self.random.choice([shutil.move, shutil.copytree])(old, new)
        for each, place in self.places.items():
            if place.is_relative_to(old):
                self.places[each] = new / place.relative_to(old)
        write(self.root / "settled", "")
        return (
            "holds the path"
            if self.places["venv"] != venv and self.use != USES_OF_PATH[0]
            else None
        )

    def edit(self):
        header = self.places["checkout"] / "beside.h"
        return str(write(header, f"#define BESIDE {self.steps + 1}\n"))

    def shadow(self):
        header = self.places["venv"] / "first/inner.h"
        return str(write(header, f"#define INNER {self.steps + 1}\n"))

    def touch(self):
        header = self.places["venv"] / "second/inner.h"
        write(header, header.read_text())

    def option(self):
        was_changed, self.fma = self.fma == "false", "false"
        return None if was_changed else "fma"

    def controls(self):
        return str(
            write(self.places["tools"] / "controls", f"-O{self.steps % 3}{' ' * self.steps}")
        )

    def swap(self):
        self.write_ptxas()
        return "ptxas is another one"


def check_seed(seed, counts):
    with tempfile.TemporaryDirectory() as temporary:
        world = World(seed, Path(temporary).resolve())
        assert "first sight" in world.compile(True)[0]["miss_reason"]
        history = [f"seed {seed}, {world.route}"]
        for _ in range(5):
            kind, cause = world.change()
            line, result = world.compile(True)
            history.append(f"{kind}: {line['cache']} {line['miss_reason']}")
            counts[f"{kind} {line['cache']}"] += 1
            assert line["cache"] == ("miss" if cause else "hit"), history
            if cause:
                assert cause in line["miss_reason"], (cause, history)
            else:
                assert result == world.compile(False)[1], history


if __name__ == "__main__":
    totals = Counter()
    for each_seed in range(int(sys.argv[1]), int(sys.argv[2])):
        check_seed(each_seed, totals)
    print(dict(sorted(totals.items())))
