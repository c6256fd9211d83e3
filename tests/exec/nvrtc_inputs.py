"""Random inputs for NVRTC, valid or not. Each function is pure, given its `random.Random`.

The kernels are tiny, so that thousands of compiles are affordable, yet most flags change them.
"""

from pathlib import Path

BOM = "\ufeff"
BOOLEAN = (["true", "false"], ["1", "0", "TRUE", "on", "'true'"])
NUMBERS = (["177", "550", "177,550", "0177"], ["177,", "177,,550", "177 550", "set_but_not_used"])
FOR_PTXAS = (
    [
        *("-O0", "-O1", "-O3", "-O=2", "--opt-level=1", "-v", "--verbose", "-w", "-g", "-lineinfo"),
        *("--fmad=false", "-fmad=true", "-dlcm=cg", "--def-load-cache=ca", "-Werror", "-Ofc=max"),
        *("-maxrregcount=32", "--warn-on-spills", "--register-usage-level=3", "--split-compile=1"),
    ],
    ["-O1 -v", "-O1,-v", "-O", "1", "--opt-level", "-dlcm", "cg", "--v", "-verbose", "-c", "-O9"],
)
MACROS = (
    ["A", "A=2", "A=3", "B=1,A=2", "F(x)=x", "A=(1 + 2)", "B=", 'S="a b"', "__CUDACC__=3"],
    ["1x", "A(", "=A", "A =2", " A", "'A'", "-DA", "~"],
)

# The long name, the short name, and for a flag with a value its usual and its odd values.
FLAGS = [
    ("gpu-architecture", "arch", ["sm_80", "compute_90"], ["90", "SM_90", "sm_11", "native"]),
    ("use_fast_math", "use_fast_math"),
    *((name, name, *BOOLEAN) for name in ("ftz", "prec-div", "prec-sqrt", "fmad")),
    ("maxrregcount", "maxrregcount", ["24", "32", "255", "8"], ["0", "040", "+32", "256", "0x20"]),
    ("device-debug", "G"),
    ("generate-line-info", "lineinfo"),
    ("relocatable-device-code", "rdc", *BOOLEAN),
    ("device-c", "dc"),
    ("dlink-time-opt", "dlto"),
    ("extensible-whole-program", "ewp"),
    ("Ofast-compile", "Ofc", ["0", "min", "mid", "max"], ["MAX", "1", '"min"']),
    *[("ptxas-options", "Xptxas", *FOR_PTXAS)] * 3,
    ("std", "std", ["c++03", "c++11", "c++14", "c++17", "c++20"], ["17", "C++17", "c++23"]),
    *[("define-macro", "D", *MACROS)] * 2,
    ("undefine-macro", "U", ["A", "B", "F", "__CUDACC__"], ["1x", "A,B", "A B", "A=2"]),
    ("include-path", "I", ["one", "two", "./one/", "with space", "absent"], ["~", "one:two"]),
    ("pre-include", "include", ["one/disk.h", "disk.h", "memory.h"], ["absent.h", "'disk.h'"]),
    ("disable-warnings", "w"),
    *((name, name, *NUMBERS) for name in ("diag-error", "diag-suppress", "diag-warn")),
    ("no-display-error-number", "no-err-no"),
    ("device-as-default-execution-space", "default-device"),
    *((name, name, *BOOLEAN) for name in ("builtin-move-forward", "builtin-initializer-list")),
    *((name, name) for name in ("extra-device-vectorization", "restrict", "no-source-include")),
    *((name, name) for name in ("device-int128", "device-float128", "minimal")),
]
# Groups of flags that bear on each other, so that they meet more often than by chance.
RELATED = [
    ("rdc", "dc", "dlto", "ewp"),
    ("use_fast_math", "ftz", "prec-div", "prec-sqrt", "fmad"),
    ("G", "lineinfo", "Ofc", "Xptxas", "maxrregcount", "fmad"),
    ("D", "U"),
    ("I", "include", "no-source-include"),
    ("w", "diag-error", "diag-suppress", "diag-warn", "no-err-no"),
    ("Xptxas",),
]
OTHER_WORDS = [
    *("-dw", "-dopt=on", "-err-no", "--split-compile=1", "-brief-diag=true", "--no-cache", "-pch"),
    *(
        "--fdevice-syntax-only",
        "--gen-opt-lto",
        "-opt-info=inline",
        "--optix-ir",
        "-frandom-seed=1",
    ),
    *(
        "-O3",
        "-g",
        "-m64",
        "--expt-relaxed-constexpr",
        "-cubin",
        "--use-fast-math",
        "-lto",
        "-fma=0",
    ),
    *("", " ", "-", "--", "k.cu", "--unheard-of", "-w -G", "--options-file=absent"),
]
ARCHS = [
    "sm_90",
    "sm_90",
    "sm_80",
    "sm_90a",
    "sm_75",
    "sm_100",
    "sm_70",
    "compute_90",
    "compute_75",
]

FILES = {
    "one/disk.h": "#pragma once\n#define DISK 1\n",
    "two/disk.h": "#define DISK 2\r\nstatic __device__ int unused_in_header;\r\n",
    "with space/disk.h": "#define DISK 3",
    "one/marked.h": BOM + "#define DISK 4\n",
    "beside.h": "#define DISK 5\n",
    "tmpdir/beside.h": "#define DISK 6\n",
}
# What may come before the kernel, and a statement of the kernel that uses it.
PARTS = [
    ("", "p[0] = p[1] * p[2] + p[3] / p[4];"),
    ("", "p[1] = sqrtf(p[2]) + expf(q[0]);"),
    ("", "p[2] = q[0] + 1; p[3] = q[0];"),
    ("", "int unused;"),
    ("", "int only_set; only_set = 1;"),
    ("", "p[4] = __LINE__ + __cplusplus;"),
    ("", "p[5] = sizeof(__FILE__);"),
    ("", "assert(p[0]);"),
    ("#ifndef A\n#define A 1\n#endif", "p[6] = A;"),
    ("__device__ __noinline__ float twice(float x) { return x + x; }", "p[7] = twice(p[7]);"),
    ('#pragma message "error: only a message"', ""),
    ("#warning caf\u00e9", ""),
    ("// A comment that goes on \\\nhere.", ""),
]
RISKY_PARTS = [
    ('#include "disk.h"', "p[8] = DISK;"),
    ('#include "one/disk.h"', "p[8] = DISK;"),
    ("#include <two/disk.h>", "p[8] = DISK;"),
    ('#include "one/marked.h"', "p[8] = DISK;"),
    ('#include "beside.h"', "p[8] = DISK;"),
    ("#if __has_include(<cuda_fp16.h>)\n#error the toolkit is visible\n#endif", ""),
    ("#include <cstdint>", ""),
    ("extern __device__ float elsewhere(float);", "p[9] = elsewhere(p[9]);"),
    ("float unannotated() { return 1; }", "p[9] = unannotated();"),
    ("", "p[9] = sizeof(__int128);"),
    ("", "p[9] = std::move(q[1]);"),
    ("", "p[9] = INFINITY;"),
    ("", "undeclared;"),
    ("", 'asm("no_such_instruction;");'),
]
TEMPLATE = "template <class T> __global__ void t(T* p) { *p = 1; }\n__device__ int variable;\n"
EXPRESSIONS = ["t<int>", "t<float>", "&t<int>", "t< int >", "k", "&variable"]
ODD_EXPRESSIONS = ["", "absent", "t<", " k", "1"]


def write_files(folder: Path):
    """The headers on disk. Compiles must run in this folder."""
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())


def spell(random, long, short, usual=None, odd=None):
    name = random.choice([f"--{long}", f"-{short}"])
    if random.random() < 0.02:
        name = random.choice([f"-{long}", f"--{short}", f" {name}", f"{name} ", name.upper()])
    if usual is None:
        return [name] if random.random() < 0.98 else [name + random.choice(["=true", "=false"])]
    value = random.choice(odd if random.random() < 0.1 else usual)
    if len(name) == 2 and random.random() < 0.6:
        return [name + random.choice(["", "", " "]) + value]
    forms = [[f"{name}={value}"], [name, value], [f"{name} {value}"], [f"{name}={value} "], [name]]
    return random.choices(forms, [80, 16, 2, 1, 1])[0]


def flags(random):
    group = random.choice(RELATED)
    pool = [flag for flag in FLAGS if flag[1] in group] if random.random() < 0.5 else FLAGS
    given = [spell(random, *random.choice(pool)) for _ in range(random.choice([0, 1, 2, 2, 3, 4]))]
    if random.random() < 0.93:
        given.append(spell(random, "gpu-architecture", "arch", ARCHS, ARCHS))
    if given and random.random() < 0.12:
        given.append(random.choice(given))
    if random.random() < 0.06:
        given.append([random.choice(OTHER_WORDS)])
    random.shuffle(given)
    return [word for words in given for word in words]


def as_saved(random, text):
    """The text as some editor might have saved it."""
    end = random.choices(["\n", "\r\n", "\r", "\n\r", None], [80, 12, 2, 2, 4])[0]
    lines = text.split("\n")
    text = "".join(line + (end or random.choice(["\n", "\r\n", "\r", "\r"])) for line in lines)
    start = random.choices(["", BOM, "\n\n", "\f"], [92, 3, 4, 1])[0]
    finish = random.choices(
        [None, "", "\\", "\x1a", " // end", ' extern "C"'], [80, 12, 2, 2, 2, 2]
    )
    return start + (text if finish[0] is None else text.rstrip() + finish[0])


def program(random, folder: Path):
    """The source, the name, the in-memory headers as (name, text), and name expressions."""
    parts = random.sample(PARTS, random.randint(1, 3))
    if random.random() < 0.2:
        parts.append(random.choice(RISKY_PARTS))
    headers, expressions = [], []
    if random.random() < 0.25:
        name = random.choice(
            ["memory.h", "memory.h", "a/memory.h", "disk.h", "../memory.h", "/m.h"]
        )
        headers.append((name, as_saved(random, "#define MEMORY 7\n#define DISK 8")))
        parts.append((f'#include "{name}"', "p[10] = MEMORY;"))
        if random.random() < 0.3:
            headers.append(
                (random.choice([name, "unused.h", ""]), random.choice(["", "#error no"]))
            )
    if random.random() < 0.25:
        parts.append((TEMPLATE, ""))
        pool = EXPRESSIONS + (ODD_EXPRESSIONS if random.random() < 0.2 else [])
        expressions = random.choices(pool, k=random.randint(1, 3))
    head = random.choice(['extern "C" __global__ void', "__global__ void __launch_bounds__(64)"])
    lines = [before for before, _ in parts if before]
    lines += [head + " k(float* p, float* q) {", *(statement for _, statement in parts), "}"]
    source = as_saved(random, "\n".join(lines))
    if random.random() < 0.04:
        source = random.choice(
            ["", "\n", " ", BOM, "// nothing", "__device__ int f() { return 1; }"]
        )
    temporary = f"tmp{random.getrandbits(32):08x}"
    names = [
        None,
        "",
        " ",
        "a b.cu",
        "caf\u00e9.cu",
        'q"uote.cu',
        "back\\slash",
        "k.ptx",
        "-",
        "a/",
    ]
    names += ["two\nlines", "error: x", "one/k.cu", "../k.cu", "x" * 300, "memory.h"]
    names += [
        f"/tmp/{temporary}/k.cu",
        f"/tmp/{temporary}.cu",
        f"{folder}/tmpdir/{temporary}.cu",
    ] * 2
    return source, "k.cu" if random.random() < 0.5 else random.choice(names), headers, expressions
