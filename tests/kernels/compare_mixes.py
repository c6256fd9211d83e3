"""Gives random modules random rules, and compares each kernel with a compile under its policy.

Usage: compare_mixes.py nvrtc|nvcc|nvcc-object|nvvm|llvm|ptx FIRST_SEED COUNT
"""

import random
import struct
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import kiln

sys.path += [str(Path(__file__).parents[2] / "bench"), str(Path(__file__).parents[1] / "exec")]
from machine_code import sections
from sessions import path_of, under_kiln

FUNCTIONS = ["sinf", "expf", "logf", "sqrtf", "tanhf", "cosf"]
HEAVY = """float v[40];
  for (int i = 0; i < 40; ++i) v[i] = p[i * 32 + threadIdx.x];
  for (int n = 0; n < p[0]; ++n) for (int i = 0; i < 40; ++i) v[i] += v[(i + 7) % 40] * n;
  for (int i = 0; i < 40; ++i) p[i * 32 + threadIdx.x] = v[i];"""


def cuda_module(chance):
    """The source, the names of its kernels, and the name expressions of those that need one."""

    def term():
        return chance.choice(
            [
                f"{chance.choice(FUNCTIONS)}(p[{chance.randrange(9)}])",
                "p[1] * p[2]",
                "p[3] / p[4]",
                "outer(p[5])",
                "inner(p[6])",
                "table[threadIdx.x % 4]",
                "bias",
                "scaled<3>(p[7])",
                "by_assembly(p[1], p[2])",
                "through_shared(p[8])",
            ]
        )

    text = f"""__device__ float bias = 2;
__constant__ float table[4] = {{1, 2, 3, 4}};
static __device__ int calls;
__shared__ float tile[64];
static __device__ __noinline__ float inner(float x) {{
  return {chance.choice(FUNCTIONS)}(x) * bias + atomicAdd(&calls, 1);
}}
__device__ __noinline__ float outer(float x) {{ return inner(x) / x + x * x; }}
template <int N> __device__ float scaled(float x) {{ return x * N + sqrtf(x); }}
__device__ float through_shared(float x) {{ tile[threadIdx.x] = x; return tile[1]; }}
__device__ float by_assembly(float x, float y) {{
  asm("{{ .reg .f32 t; mul.f32 t, %0, %1; add.f32 %0, t, %1; }}" : "+f"(x) : "f"(y));
  return x;
}}
"""
    names, expressions = [], []
    for number in range(chance.randint(2, 4)):
        name = f"kernel{number}"
        body = f"p[threadIdx.x] = {' + '.join(term() for _ in range(chance.randint(1, 3)))};"
        body += chance.choice(["", "", HEAVY, f'printf("{name} %f", p[0]);'])
        bounds = chance.choice(["", "", "__launch_bounds__(128)", "__launch_bounds__(256, 2)"])
        kernel = f"__global__ void {bounds} {name}(float* p) {{ {body} }}\n"
        kind = chance.choice(["c", "namespace", "template"])
        if kind == "template":
            text += f"template <class T> {kernel}template __global__ void {name}<int>(float*);\n"
            expressions.append(f"{name}<int>")
        else:
            text += f'extern "C" {kernel}' if kind == "c" else f"namespace ops {{ {kernel} }}\n"
        names.append(name)
    return text, names, expressions


def ir_module(chance):
    text = """target triple = "nvptx64-nvidia-cuda"
@bias = addrspace(1) global float 2.0
declare float @__nv_sinf(float)
declare float @__nv_expf(float)
declare float @__nv_sqrtf(float)
define internal float @helper(float %x) noinline {
  %b = load float, float addrspace(1)* @bias
  %e = call float @__nv_expf(float %x)
  %m = fmul float %e, %b
  %s = fadd float %m, %x
  ret float %s
}
"""
    names = [f"kernel{number}" for number in range(chance.randint(2, 4))]
    for name in names:
        steps = [
            "call float @__nv_sinf(float %v{0})",
            "call float @__nv_sqrtf(float %v{0})",
            "call float @helper(float %v{0})",
            "fmul float %v{0}, %v0",
            "fadd float %v{0}, %v0",
            "fdiv float %v0, %v{0}",
        ]
        count = chance.randint(2, 6)
        body = "".join(f"  %v{i + 1} = {chance.choice(steps).format(i)}\n" for i in range(count))
        text += f"""define void @{name}(float addrspace(1)* %p) {{
  %v0 = load float, float addrspace(1)* %p
{body}  store float %v{count}, float addrspace(1)* %p
  ret void
}}
"""
    marks = [f'!{{void (float addrspace(1)*)* @{name}, !"kernel", i32 1}}' for name in names]
    text += f"!nvvm.annotations = !{{{', '.join(f'!{i}' for i in range(len(names)))}}}\n"
    return text + "".join(f"!{i} = {mark}\n" for i, mark in enumerate(marks)), names, []


def random_options(chance, route):
    choices = [{"fma": False}, {"max_register_count": chance.choice([24, 32, 40])}]
    if route != "ptx":
        choices += [{"fast_math": False}, {"fast_math": True}, {"ftz": False}, {"prec_div": True}]
    if route in ("nvrtc", "nvvm", "llvm") and chance.random() < 0.2:
        return {"reference_math": True}
    return {k: v for each in chance.sample(choices, chance.randint(1, 2)) for k, v in each.items()}


def instructions(cubin):
    """By kernel. The slot in which a module keeps an address depends on its other variables, so
    this leaves out the operands that name one: offsets into constant bank 4."""
    found = sections(cubin)
    code = {}
    for kernel in kiln.Bundle.parse(cubin).images[0].kernels:
        words = []
        for low, high in struct.iter_unpack("<QQ", found[".text." + kernel.name]):
            if (low & 0xFFF) in (0xB82, 0xAB9) and (low >> 54) & 0x1F == 4:
                low &= ~(0xFFFF << 38)
            elif (
                (low & 0xFFF) == 0x802 and b"vprintf" in cubin and (low >> 32) in range(0, 0x80, 8)
            ):
                low &= 0xFFFFFFFF
            words.append((low, high))
        code[kernel.name] = (kernel.registers, kernel.shared_bytes, words)
    return code


def with_nvcc_under_exec(text, flags, options, folder):
    (folder / "module.cu").write_text(text)
    settings = [f"{name}={value}" for name, value in options.items()]
    command = [path_of("nvcc"), "-c", "module.cu", "-arch=sm_90", *flags]
    done = subprocess.run(
        [*under_kiln("strict=true", *settings), *command], cwd=folder, capture_output=True
    )
    assert done.returncode == 0 and b"kiln:" not in done.stderr, done.stderr
    fatbin = sections((folder / "module.o").read_bytes())[".nv_fatbin"]
    return next(x.image for x in kiln.Bundle.parse(fatbin).images if x.arch == "sm_90")


def compare(route, seed, folder):
    """The names of the kernels that differ."""
    chance = random.Random(seed)
    text, names, expressions = (ir_module if route in ("nvvm", "llvm") else cuda_module)(chance)
    plain = chance.choice([{}, {}, {"fma": False}, {"lineinfo": True}, {"max_register_count": 48}])
    flags = chance.choice([[], ["--use_fast_math"], ["--fmad=false"], ["-maxrregcount=36"]])
    if route.startswith("nvcc"):
        text = "#include <cstdio>\n" + text
    source = kiln.Source(text, "module", name_expressions=expressions * (route == "nvrtc"))
    if route == "ptx":
        source = kiln.compile(source, arch="compute_90").image

    def compile(options):
        if route == "nvcc-object":
            return with_nvcc_under_exec(text, flags, options, folder)
        backend = "ptxas" if route == "ptx" else route
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", kiln.CompileWarning)
            warnings.filterwarnings("error", ".*(holds for every|has no effect)")
            warnings.filterwarnings("ignore", "reference_math does not reach")
            return kiln.compile(source, arch="sm_90", backend=backend, **options).image

    ruled = chance.sample(names, chance.randint(1, len(names)))
    rules = {name: random_options(chance, route) for name in ruled}
    flat = {f"kernel.{n}.{key}": value for n, rule in rules.items() for key, value in rule.items()}
    mixed = instructions(compile(plain | flat))
    assert len(mixed) == len(names)
    differing = []
    for name in names:
        own = rules.get(name, {})
        implied = {"fma": False} if "reference_math" in own else {}
        whole = instructions(compile(plain | implied | own))
        (symbol,) = (symbol for symbol in whole if name in symbol)
        if mixed[symbol] != whole[symbol]:
            differing.append(name)
    return differing


if __name__ == "__main__":
    route, first, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(first, first + count)
        failures = {seed: found for seed in seeds if (found := compare(route, seed, Path(folder)))}
    print(f"{route}: {len(failures)} of {count} seeds differ", *failures.items())
    sys.exit(bool(failures))
