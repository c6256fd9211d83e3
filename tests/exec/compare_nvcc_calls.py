"""Makes random calls of nvcc with and without `kiln exec`, and requires the same results.

    python tests/exec/compare_nvcc_calls.py /usr/local/cuda/bin/nvcc 0 200

A seed has a command line, a layout of headers and a host compiler. It compiles two sources in two
folders, so that the second may find the first one's front ends parked, and then both again as hits.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
from nvcc_outputs import comparable_log, comparable_output

MODES = ["-c"] * 5 + ["-dc", "-fatbin", "-cubin", "-cubin", "-ptx"]
ARCHS = ["-arch=sm_90", "-gencode=arch=compute_80,code=sm_80", "--gpu-architecture sm_90a"]
SEVERAL_ARCHS = [
    "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]",
    "--generate-code=arch=compute_86,code=compute_86",
]
FLAGS = [
    *("--use_fast_math", "-fmad=false", "-O3", "-O0", "-std=c++17", "-std=c++20", "-w", "-g", "-G"),
    *(
        "-lineinfo",
        "-DNDEBUG",
        "'-DTEXT=\"a b\"'",
        "-DTILE=8",
        "-UTILE",
        "-Xptxas=-v",
        "-Xptxas -O1",
    ),
    *("-Xcompiler -fPIC", "-Xcompiler=-Wall,-Wextra", "--compiler-options '-fPIC -pthread'"),
    *("-forward-unknown-to-host-compiler -fvisibility=hidden -Wshadow", "--threads=2", "-t0"),
    *(
        "--expt-relaxed-constexpr",
        "--extended-lambda",
        "-maxrregcount=40",
        "-Xfatbin -compress-all",
    ),
    *("-include first.h", "--default-stream per-thread", "-Xcudafe --diag_suppress=177"),
    *(
        "--options-file flags.rsp",
        "-Xcompiler -fstack-usage",
        "--no-such-flag",
        "-Werror all-warnings",
    ),
    *("-static-global-template-stub=false", "--source-in-ptx", "'-DHOME=$HOME'", "-x cu"),
]
RULES = ["", "", "-MD", "-MMD", "-MD -MF deps.d", "-MMD -MP -MF deps.d", "-MD -MT 'the target'"]
SEARCH = ["-I{}", "-I{}", "-I {}/", "-isystem {}", "-Xcompiler -iquote,{} -I{}", "CPATH"]
BODIES = [
    "__global__ void a(float* p) { p[0] = p[1] * p[2] + logf(p[3]) / TILE; }",
    "namespace { __global__ void b(int* p) { *p = helper(*p); } }\n"
    "void* use_b() { return (void*)b; }",
    "template <int N> __global__ void c(int* p) { int unused; *p = N; }\n"
    "void launch() { c<TILE><<<1, 1>>>(nullptr); }",
    "__device__ int variable; __constant__ float table[4] = {1, 2};",
    "#include <cassert>\n__global__ void d(int* p) { assert(*p); }",
    "const char* where() { return __FILE__; } int line() { return __LINE__ + __COUNTER__; }",
    '#ifndef __CUDA_ARCH__\n#include "host.h"\nint on_host() { int shadow; return HOST; }\n#endif',
    "#warning a warning",
    'static __global__ void e() {} void run_e() { e<<<1, 1>>>(); }\n#pragma message "hello"',
]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n")


def write_headers(random, root):
    """Returns the flags and the variables by which they are found."""
    folders = random.sample(["lib", "other lib", "x/y"], 3)
    for value, folder in enumerate([*folders, "one", "two"], 2):
        if random.random() < 0.5 or folder == folders[-1]:
            write(root / folder / "config.h", f"#ifndef TILE\n#define TILE {value}\n#endif")
            write(root / folder / "host.h", f"#define HOST {value}")
    external = random.choice(["", "", "", "int defined_in_header() { return 1; }"])
    write(
        root / random.choice(folders) / "sub/helper.h",
        f'#pragma once\n#include "config.h"\n#if __has_include(<absent.h>)\n#error\n#endif\n'
        f"{external}\n"
        "inline __device__ int helper(int x) { int in_header; return x * TILE; }",
    )
    for folder in ("one", "two", "."):
        write(root / folder / "first.h", "#if CUDART_VERSION\n#define FIRST 1\n#endif")
        write(root / folder / "flags.rsp", "-DFROM_FILE=1 --prec-div=false")
    flags, variables = [], {}
    for folder in folders:
        way = random.choice(SEARCH)
        if way == "CPATH" or (" " in folder and "Xcompiler" in way):
            variables["CPATH"] = f"{variables.get('CPATH', '/nowhere')}:{root / folder}"
        else:
            flags += shlex.split(way.replace("{}", shlex.quote(str(root / folder))))
    return flags, variables


def host_compiler(random, root, variables):
    choice = random.choice(["", "", "", "g++", "wrapper", "clang++"])
    if choice == "wrapper":
        write(root / "site-g++", '#!/bin/sh\nexec g++ $SITE_FLAGS "$@"')
        (root / "site-g++").chmod(0o755)
        variables["SITE_FLAGS"] = "-DTILE=64"
        return ["-ccbin", str(root / "site-g++")]
    return ["-ccbin", choice] if choice and shutil.which(choice) else []


def make_calls(seed, root, nvcc):
    random = Random(seed)
    flags, variables = write_headers(random, root)
    mode = random.choice(MODES)
    archs = ARCHS + (SEVERAL_ARCHS if mode in ("-c", "-dc", "-fatbin") else [])
    words = [mode, random.choice(archs), random.choice(RULES)]
    words += random.sample(FLAGS, random.randint(0, 4))
    flags += shlex.split(" ".join(words)) + host_compiler(random, root, variables)
    head = random.choice(["", "#include <cuda_fp16.h>\n", "typedef int Own;\n"])
    is_absolute, calls = random.random() < 0.5, []
    for folder, name in (("one", "k.cu"), ("two", random.choice(["k.cu", "another-name.cu"]))):
        body = "\n".join(random.sample(BODIES, random.randint(1, 4)))
        error = "\nint broken = ;" if random.random() < 0.04 else ""
        text = f"{head}#include <sub/helper.h>\nint external() {{ return 0; }}\n{body}{error}"
        write(root / folder / name, text)
        output = random.choice([[], ["-o", "out.bin"], ["-o", str(root / folder / "k.cu.o")]])
        source = str(root / folder / name) if is_absolute else name
        calls.append({"folder": str(root / folder), "words": [nvcc, *flags, source, *output]})
    return calls, variables


def run_calls(calls):
    """What each call prints and leaves in its folder, which it then clears again."""
    results = []
    for call in calls:
        folder = Path(call["folder"])
        before = set(folder.iterdir())
        done = subprocess.run(call["words"], cwd=folder, capture_output=True, text=True)
        files = {}
        for path in sorted(set(folder.iterdir()) - before):
            is_text = path.suffix in (".d", ".su")
            files[path.name] = (
                comparable_log(path.read_text())
                if is_text
                else comparable_output(path.read_bytes())
            )
            path.unlink()
        results.append([done.returncode, done.stdout, comparable_log(done.stderr), files])
    return results


def compare_seed(seed, kiln, nvcc):
    """Returns the differences, and the log's lines."""
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary).resolve()
        calls, variables = make_calls(seed, root, nvcc)
        environment = {k: v for k, v in os.environ.items() if not k.startswith("KILN_")}
        environment |= variables | {"KILN_CONFIG": os.devnull, "KILN_CACHE_DIR": f"{root}/cache"}

        def results(prefix, repeats):
            command = [*prefix, sys.executable, __file__, "--calls", json.dumps(calls * repeats)]
            return json.loads(subprocess.check_output(command, env=environment))

        theirs = results([], 1) * 2
        ours = results([kiln, "exec", "--set", f"log_file={root}/log", "--"], 2)
        lines = [json.loads(line) for line in (root / "log").read_text().splitlines()]
    differences = [
        f"seed {seed}, call {i}: {shlex.join(calls[i % 2]['words'])}"
        f"\n  nvcc: {their}\n  Kiln: {our}"
        for i, pair in enumerate(zip(theirs, ours, strict=True))
        for their, our in zip(*pair, strict=True)
        if their != our
    ]
    return differences, lines


def compare(kiln, nvcc, seeds, jobs=1):
    """Returns the differences, and how often each way was taken."""
    differences, ways = [], Counter()
    with ThreadPoolExecutor(jobs) as pool:
        for found, lines in pool.map(lambda seed: compare_seed(seed, kiln, nvcc), seeds):
            differences += found
            for line in lines:
                ways.update(line["shortcuts"])
                ways[
                    "bypass" if line["bypass"] else line["cache"] if line["ok"] else "failure"
                ] += 1
    return differences, ways


def main():
    if sys.argv[1] == "--calls":
        return print(json.dumps(run_calls(json.loads(sys.argv[2]))))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("nvcc", type=os.path.abspath)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("end_seed", type=int, help="one more than the last")
    parser.add_argument("--kiln", default="kiln", help="the program; by default the one on PATH")
    parser.add_argument("--jobs", type=int, default=1, help="seeds at once")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.end_seed)
    differences, ways = compare(arguments.kiln, arguments.nvcc, seeds, arguments.jobs)
    print(
        *differences,
        f"{len(differences)} differences in {len(seeds)} seeds: {dict(ways)}",
        sep="\n",
    )
    sys.exit(bool(differences))


if __name__ == "__main__":
    main()
