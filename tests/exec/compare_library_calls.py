"""Makes random calls of libNVVM, nvJitLink and ptxas, alone and twice under `kiln exec`.

Usage: compare_library_calls.py nvvm|nvjitlink|ptxas FIRST_SEED COUNT
"""

import random
import sys
import tempfile
from pathlib import Path

from library_inputs import ANY, CUBIN, LTO_IR, PTX, compiled, ir_module, libdevice, run_scripts
from sessions import HEAVY, MULTIPLY_ADD, path_of, under_kiln

CALLER = '__device__ float f(float); extern "C" __global__ void caller(float* p) { *p = f(*p); }'
CALLEE = "__device__ float f(float x) { return x * x + 1; }"
PRINTS = 'extern "C" __global__ void says(int n) { printf("%d", n); }'


def some(chance, common, rare):
    flags = [chance.choice(each.split("|")) for each in common if chance.random() < 0.3]
    flags += [flag for flag in rare if chance.random() < 0.03]
    chance.shuffle(flags)
    return flags


def nvvm_steps(chance):
    body = chance.choice(
        [
            "%m = fmul float %a, %b\n %r = fadd float %m, %c",
            "%r = fdiv fast float %a, %b",
            "%r = call float @__nv_sinf(float %a)",
            f"%r = fmul float %a, {chance.randrange(99)}.0",
            chance.choice(["%r = fadd float %a, %missing", "%r = frem float %a, %b"]),
        ]
    )
    text = ir_module(body) + chance.choice([b"", b"", b"\0", b"\r\n"])
    steps = [("AddModuleToProgram", text, chance.choice([b"", b"a.ll", b"/tmp/tmpab.ll", None]))]
    if chance.random() < 0.2:
        steps.append(("AddModuleToProgram", ir_module(body, chance.choice("kjj")), b"second"))

    def flags():
        common = [
            "-ftz=1|-ftz=0",
            "-fma=0",
            "-prec-div=0",
            "-prec-sqrt=0",
            "-opt=0|-opt=3",
            "-gen-lto",
        ]
        rare = [
            "-g",
            "-ftz=2",
            "-ftz=1",
            "-unknown",
            "-generate-line-info",
            "-maxreg=32",
            "-arch=sm_90",
            "",
        ]
        arch = chance.choice(
            [["-arch=compute_80"], ["-arch=compute_90a"], ["-arch=compute_100"], []]
        )
        return arch + some(chance, common, rare)

    steps += [("VerifyProgram", flags())] * (chance.random() < 0.4)
    steps += [("LazyAddModuleToProgram", libdevice(), b"")] * (chance.random() < 0.7)
    steps += [("GetCompiledResult",)] * (chance.random() < 0.1)
    for _ in range(chance.choice([1, 1, 1, 1, 2])):
        steps += [("CompileProgram", flags()), ("GetProgramLog",), ("GetCompiledResult",)]
    return steps


def nvjitlink_steps(chance):
    flags = chance.choice([["-arch=sm_80"]] * 5 + [["-arch=sm_90a"]] * 3 + [["-arch=sm_75"], []])
    is_lto = chance.random() < 0.5
    flags += ["-lto"] * (is_lto != (chance.random() < 0.05)) + ["-ptx"] * (
        is_lto and chance.random() < 0.3
    )
    common = ["-maxrregcount=32", "-lineinfo", "-fma=0|-ftz=1", "-Xptxas=-v|-verbose|-Xptxas=-O1"]
    flags += some(
        chance, common, ["-g", "-O1", "-no-cache", "-unknown", "-kernels-used=k", "-Xptxas=-no"]
    )
    major = Path(path_of("nvjitlink")).name.split(".")[2]
    steps = [(chance.choice(["", f"{major}_0"]), flags)]
    for text in chance.choice(
        [[MULTIPLY_ADD], [HEAVY], [PRINTS], [CALLER, CALLEE], [CALLER], [HEAVY, CALLEE]]
    ):
        kind = LTO_IR if is_lto and chance.random() < 0.9 else chance.choice([PTX, PTX, CUBIN])
        data = compiled(text, {LTO_IR: "ltoir", PTX: "ptx", CUBIN: "cubin"}[kind], rdc=True)
        if kind == PTX:
            data = data.replace(
                b"ret;", b"rot;" if chance.random() < 0.05 else b"ret;"
            ) + chance.choice([b"", b"\0"])
        kind = chance.choice([kind] * 18 + [ANY, CUBIN])
        steps.append(("AddData", kind, data, chance.choice([b"part", b"", b"<cudapy-ptx>"])))
        steps += [("GetInfoLog",)] * (chance.random() < 0.1)
    outputs = ["GetErrorLog", "GetInfoLog", "GetLinkedCubin", "GetLinkedPtx"]
    return [
        *steps,
        ("Complete",),
        *((name,) for name in chance.sample(outputs, chance.randint(2, 4))),
    ]


def ptxas_steps(chance):
    text = chance.choice([MULTIPLY_ADD, HEAVY, PRINTS, CALLER])
    ptx = compiled(text, "ptx", rdc=True, lineinfo=chance.random() < 0.3)
    ptx = ptx.replace(b"\n", chance.choice([b"\n"] * 5 + [b"\r\n"])) + chance.choice(
        [b""] * 9 + [b"?"]
    )
    common = [
        "-v|--verbose",
        "--warn-on-spills",
        "-O0|-O2|--opt-level=1",
        "-c|--fmad=false",
        "--maxrregcount=24|-maxrregcount 32",
        "-lineinfo|-g",
    ]
    rare = [
        "-O3",
        "--unknown",
        "-m64",
        "--entry=k",
        "--version",
        "-Werror",
        "-regUsageLevel=7",
        "IN",
    ]
    groups = ["IN", chance.choice(["-o OUT", "--output-file=OUT"]), *some(chance, common, rare)]
    groups.append(
        chance.choice(["-arch=sm_90a", "--gpu-name sm_80", "-arch=sm_86", "-arch=sm_75", ""])
    )
    chance.shuffle(groups)
    return ptx, " ".join(groups).split()


STEPS = {"nvvm": nvvm_steps, "nvjitlink": nvjitlink_steps, "ptxas": ptxas_steps}


def differing_seeds(tool, seeds, cache):
    """Each seed whose calls end otherwise under `kiln exec`, on a miss or on a hit."""
    scripts = [(tool, STEPS[tool](random.Random(seed))) for seed in seeds]
    alone, _ = run_scripts(scripts)
    under = [
        run_scripts(scripts, under_kiln(f"cache_dir={cache}"))[0] for _ in range(2 * bool(alone))
    ]
    if under == [alone, alone]:
        return []
    if len(seeds) == 1:
        return list(seeds) * bool(alone)
    # After a failure nvJitLink may crash in a later link, so each seed gets a process of its own.
    return [bad for seed in seeds for bad in differing_seeds(tool, [seed], cache)]


if __name__ == "__main__":
    tool, first, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    with tempfile.TemporaryDirectory() as cache:
        batches = (range(s, min(s + 10, first + count)) for s in range(first, first + count, 10))
        found = [seed for batch in batches for seed in differing_seeds(tool, batch, cache)]
    print(f"{tool}: {len(found)} of {count} seeds differ", *found)
    sys.exit(bool(found))
