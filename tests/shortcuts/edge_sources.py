"""Seeded sources near the edge of each shortcut: some just inside it, and some just outside."""

import random
from dataclasses import dataclass, field


@dataclass
class Case:
    # Compiled in order by one worker, so that a later one meets what an earlier one left.
    sources: list
    options: dict = field(default_factory=dict)
    # For each source, the headers to write before it is compiled.
    headers: list = field(default_factory=list)
    is_link: bool = False


INTEGERS = "#include <cuda/std/cstdint>\nusing cuda::std::uint8_t;\nusing cuda::std::int64_t;\n"
LIMITS = """#include <cuda/std/limits>
#ifndef INFINITY
#define INFINITY (::cuda::std::numeric_limits<float>::infinity())
#endif
"""
TRAITS = "#include <cuda/std/type_traits>\nnamespace std { using cuda::std::is_same; }\n"
UNSILENCED = ["__NV_SILENCE_DEPRECATION_BEGIN=", "__NV_SILENCE_DEPRECATION_END="]

STATEMENTS = [
    "p[0] = p[n] * 3;",
    "p[n] = expf(p[1]) / p[2];",
    "p[n] = sinf(p[1]);",
    "int unused;",
    "int only_set; only_set = n;",
    "p[1] = 1e-40f;",
    "p[2] = __shfl_sync(~0u, p[3], 1);",
    "atomicAdd(p, 1.f);",
    "{ __shared__ float s[40]; s[n] = p[n]; __syncthreads(); p[0] = s[threadIdx.x]; }",
    "\n#pragma unroll\nfor (int i = 0; i < 4; ++i) p[i] += i;",
]
ODD_STATEMENTS = [
    "p[0] = __LINE__;",
    "p[0] = sizeof(__FILE__);",
    'printf("%d", n);',
    "assert(n > 0);",
    "{ static int calls; p[0] = calls++; }",
    "{ extern __shared__ float dynamic[]; p[0] = dynamic[n]; }",
    "{ extern __shared__ int dynamic[]; p[0] = dynamic[n]; }",
    "if (n == 1u / 0) p[0] = 1;",
    "p[0] = missing;",
    '{ int id; asm volatile("mov.u32 %0, %=;" : "=r"(id)); p[0] = id; }',
    "__device__ int declared(int);",
    "__device__ float declared(int);",
    "p[1] = 1e-50f;",
    "\n#pragma nv_diag_suppress 177\n",
    '_Pragma("nv_diag_suppress 177")',
    "\n#define LATE 2\n",
    "\n#ifdef LATE\np[0] = 9;\n#endif\n",
    '\n#line 500 "other.cu"\nint lost;',
    "p[0] = [&] { return p[1] + n; }();",
    "// a comment that goes on \\\np[0] = 5;\n",
]


def some(rng, items, chance):
    return rng.choice(items) if rng.random() < chance else ""


def kernel(rng, name, extra="", odd=0.1):
    body = [*rng.sample(STATEMENTS, 2), some(rng, ODD_STATEMENTS, odd), extra]
    return f'extern "C" __global__ void {name}(float* p, int n) {{\n' + "\n".join(body) + "\n}\n"


def tested(macro):
    return f"\n#ifdef {macro}\np[4] = 1;\n#else\np[4] = 2;\n#endif\n"


def arithmetic(rng):
    return rng.choice([{}, {}, {"fast_math": False}, {"fma": False}, {"max_register_count": 32}])


def minimal(rng):
    before = [
        "template <class T, class U> __device__ T tex2D(U, double, double) { return 7; }",
        "template <class U> __device__ void surf1Dwrite(float, U, long) {}",
        "struct cudaExtent { int x; };",
        "enum { MAJOR_VERSION = 3 };",
        "#define PASTE(a, b) a##b",
        "#define cudaSuccess 4",
        "__device__ int count;",
        "#include <math_constants.h>",
    ]
    uses = [
        "p[5] = tex2D<float>((unsigned long long)n, 0.f, 1.f);",
        "p[5] = PASTE(te, x2D)<float>((unsigned long long)n, 0.f, 1.f);",
        "surf1Dwrite(1.f, (unsigned long long)n, 0);",
        "p[5] = cudaSuccess;",
        "p[5] = CUDART_INF_F;",
        *map(tested, ["CUDART_VERSION", "__CUDACC_RTC_MINIMAL__", "__DRIVER_TYPES_H__"]),
        *map(tested, ["cudaStreamDefault", "__TEXTURE_TYPES_H__", "__CUDA_ARCH__"]),
    ]
    text = some(rng, before, 0.6) + "\n" + kernel(rng, "k", some(rng, uses, 0.6))
    macros = rng.choice([{}] * 6 + [{"define_macro": [f"{name}=2"]} for name in ("height", "ROWS")])
    return Case([text], arithmetic(rng) | macros)


def stand_ins(rng):
    between = [
        "#define value 3",
        "#define UNRELATED 3",
        "#define CCCL_DISABLE_FP16_SUPPORT",
        "#define __asm__ asm",
        "typedef int size_type;",
        "#include <cuda_fp16.h>",
        "#undef __CUDA_NO_HALF_OPERATORS__",
    ]
    after = [
        "#include <cuda_fp16.h>",
        "#include <cuda_bf16.h>",
        "#include <mma.h>",
        "#include <cuda/std/utility>",
        "__device__ int count = 2;",
        "__constant__ float table[2] = {1, 2};",
        "__device__ float hexp(float x) { return x; }",
        "typedef short int_fast16_t;",
        "typedef unsigned long uint64_t;",
        "struct __half { int x; };",
        "namespace cuda { int own; }",
        "using cuda::std::is_signed;",
        "__device__ int width(long) { return 1; }\n__device__ int width(long long) { return 2; }",
    ]
    uses = [
        "p[5] = uint8_t(n) + int64_t(n);",
        "p[5] = width(int64_t(n));",
        "p[5] = INFINITY;",
        "p[5] = std::is_same<int, int>::value;",
        "p[5] = cuda::std::numeric_limits<int>::max();",
        "p[5] = hexp(p[6]);",
        "p[5] = __half2float(__float2half(p[6]));",
        "p[5] = count++;",
        "p[5] = table[n];",
        "p[5] = sizeof(int_fast16_t);",
        "p[5] = sizeof(double4);",
        *map(tested, ["INT_MAX", "UINT8_MAX", "FLT_EPSILON", "CCCL_VERSION", "NV_IF_TARGET"]),
        *map(tested, ["__CUDA_FP16_H__", "_CUDA_STD_CSTDINT", "INT64_C", "offsetof", "NAN"]),
        "\n#if __has_include(<cuda/std/version>)\np[5] = 1;\n#endif\n",
    ]
    parts = [INTEGERS, some(rng, between, 0.15), LIMITS, some(rng, [TRAITS], 0.7)]
    if rng.random() < 0.1:
        rng.shuffle(parts)
    text = "\n".join([*parts, some(rng, after, 0.3), kernel(rng, "k", some(rng, uses, 0.4))])
    options = arithmetic(rng) | rng.choice(
        [{}, {"define_macro": UNSILENCED}] * 3 + [{"define_macro": ["type=int"]}, {"std": "c++20"}]
    )
    return Case([text], options)


HEADERS = [
    "constexpr int kValue = 3;",
    "constexpr int kValue = __INCLUDE_LEVEL__;",
    "constexpr int kValue = sizeof(__FILE__) + __LINE__;",
    "constexpr int kValue = TILE;",
    "#ifdef TILE\nconstexpr int kValue = 1;\n#else\nconstexpr int kValue = 2;\n#endif",
    "#define JOIN(a, b) a##b\nconstexpr int kValue = JOIN(TI, LE);",
    "#define kValue TILE",
    "#define J(a, b) a##b\n#define Q(x) #x\n#define S(x) Q(x)\n"
    "int const kValue = sizeof(S(J(TI, LE)));",
    "#undef TILE\n#define TILE 9\n#define kValue 1",
    "// TILE is only in a comment.\n#define kValue sizeof(__FILE__)",
    "#pragma pack(1)\n#define kValue 1",
    "#pragma nv_diag_suppress 177\n#define kValue 1",
    '#define kValue 1\n#pragma push_macro("kValue")\n#undef kValue\n#define kValue 2',
    "#warning from a header\n__device__ int kValue = 4;",
    "static __device__ int idle() { int x; return 0; }\n#define kValue 1",
]


def preamble(rng):
    own_code = [
        "struct Tag { char name[sizeof(kValue)]; };",
        "template <int N = kValue> struct Tag { char name[N]; };",
        "enum { kLine = __LINE__ };",
        "#pragma pack(2)",
        "#undef TILE\n#define TILE 5",
    ]
    last = ["#include <cuda_fp16.h>", '#include "edge.h"', "#if 1\n#include <cuda_fp16.h>\n#endif"]
    later = ["#define TILE 7", '#pragma pop_macro("kValue")', "#undef TILE"]
    start = f'#include "edge.h"\n{some(rng, own_code, 0.4)}\n{some(rng, last, 0.4)}\n'
    start += some(rng, later, 0.2) + "\nstruct Packed { char c; int i; };\n"
    use = "p[5] = kValue + TILE + sizeof(Packed);"
    options = arithmetic(rng) | rng.choice([{}, {}, {"lineinfo": True}])
    in_flag = rng.random() < 0.4
    sources = [
        ("" if in_flag else f"#define TILE {tile}\n") + start + kernel(rng, "k", use)
        for tile in (16, 32)
    ]
    if in_flag:
        options["define_macro"] = [f"TILE={rng.choice([8, 64])}"]
    first = {"edge.h": f"#pragma once\n{rng.choice(HEADERS)}\n"}
    edit = {"edge.h": f"#pragma once\n{rng.choice(HEADERS)}\n"} if rng.random() < 0.2 else {}
    return Case(sources, options, [first, edit])


def aliases(rng):
    """Two kernels that differ in a typedef among their includes, which a header may notice."""
    header = rng.choice(
        ["#define kValue 1", "template <class U> struct Box { U u; };\n#define kValue sizeof(T)"]
        * 4
        + [
            "constexpr int kValue = sizeof(T);",
            "template <class T> struct Box { T t; };\n#define kValue sizeof(Box<char>)",
            "typedef float T;\n#define kValue 1",
            "namespace inner { typedef char T; }\n#define kValue sizeof(inner::T)",
            "#define JOIN(a, b) a##b\nconstexpr int kValue = sizeof(JOIN(, T));",
            "#define Q(x) #x\n#define S(x) Q(x)\nconstexpr int kValue = S(T)[0];",
            "#if defined(T)\n#define kValue 1\n#else\n#define kValue 2\n#endif",
            "#if T + 1 == 1\n#define kValue 1\n#else\n#define kValue 2\n#endif",
            "#define T char\n#define kValue 1",
            "#undef T\n#define kValue 1",
            '#pragma push_macro("T")\n#define kValue 1',
            "#define double float\n#define kValue 1",
            '_Pragma("push_macro(\\"T\\")")\n#define kValue 1',
            "#define HAS(a, b) defined(a##b)\n#define HAS_T HAS(T,)\n"
            "#if HAS_T\n#define kValue 1\n#else\n#define kValue 2\n#endif",
        ]
    )
    alias = rng.choice(
        ["typedef {} T;"] * 6
        + [
            "typedef {} T;  // The element.",
            "typedef {} T; typedef T Same;",
            "typedef {}\nT;",
            "typedef {} T;\ntypedef long T;",
            "#if 0\ntypedef char T;\n#endif\ntypedef {} T;",
            "/*\ntypedef char T;\n*/\ntypedef {} T;",
            "#define ELEMENT\ntypedef {} ELEMENT T;",
        ]
    )
    first = some(rng, ["#include <math_constants.h>", "#include <cuda_fp16.h>"], 0.6)
    later = some(rng, ['#pragma pop_macro("T")', "#define T short", "typedef char T;"], 0.15)
    body = kernel(rng, "k", "p[5] = kValue + sizeof(T) + T(p[6]);" + some(rng, [tested("T")], 0.3))
    sources = [
        f'{first}\n{alias.format(element)}\n#include "edge.h"\n{later}\n{body}'
        for element in rng.sample(["float", "double", "unsigned char", "long long"], 2)
    ]
    return Case(sources, arithmetic(rng), [{"edge.h": header + "\n"}, {}])


# What one header leaves open, and the text that closes it.
SCOPES = [
    ("namespace lib { typedef double T; namespace inner {", "} }"),
    ("namespace lib { typedef double T; inline namespace inner {", "} }"),
    ("namespace {", "}"),
    ("inline namespace v1 {", "}"),
    ('extern "C" {', "}"),
    ('extern "C++" {', "}"),
    ("namespace lib { typedef double T; }\nstruct Outer {", "};"),
    ("namespace lib { typedef double T; }\n__device__ inline void outer() {", "}"),
    ("#define OPEN namespace lib { typedef double T; namespace inner {\nOPEN", "} }"),
    ("#define DROP(...)\nnamespace lib { typedef double T; }\nDROP(", ")"),
    ("#define WRAP(...) namespace lib { __VA_ARGS__ }\nWRAP(", ")"),
    ("#pragma pack(push, 1)", "#pragma pack(pop)"),
    ("#pragma pack(push, 2)\n#pragma pack(push, 16)", "#pragma pack(pop)"),
    ("#pragma nv_diagnostic push\n#pragma nv_diag_suppress 177", "#pragma nv_diagnostic pop"),
    ("#pragma GCC visibility push(hidden)", "#pragma GCC visibility pop"),
    ('#pragma push_macro("T")\n#define T int', '#pragma pop_macro("T")'),
    ('#pragma push_macro("TILE")\n#undef TILE', '#pragma pop_macro("TILE")'),
    ('_Pragma("push_macro(\\"T\\")")', '_Pragma("pop_macro(\\"T\\")")'),
    ("#define float double", "#undef float"),
    ("#if 1", "#endif"),
    ("/*", "*/"),
]
# The start of a declaration, which whatever follows the header completes.
DECLARATION_STARTS = [
    'extern "C"',
    'extern "C++"',
    "const",
    "static",
    "inline",
    "unsigned",
    "__device__",
    "__launch_bounds__(64)",
    "__attribute__((aligned(16)))",
    "[[deprecated]]",
    "template <class U>",
    "#pragma nv_exec_check_disable",
]


def scopes(rng):
    """Typedefs among includes, whose headers open and close something at any two places."""
    opening, closing = rng.choice(
        SCOPES + [(start, "") for start in DECLARATION_STARTS] + [("", "")] * 8
    )
    headers = {"begin.h": opening, "end.h": closing, "edge.h": "#define kValue 1"}
    lines = ["typedef {} T;", some(rng, ["typedef int W;"], 0.4), '#include "edge.h"']
    lines.insert(rng.choice([0, 0, 0, 1, 3]), '#include "begin.h"')
    closes_late = rng.random() < 0.25
    if closing and not closes_late:
        lines.insert(rng.randint(lines.index('#include "begin.h"') + 1, 4), '#include "end.h"')
    first = some(rng, ["__device__ int count;", "struct First { char c; int i; };"], 0.3)
    use = "p[5] = kValue + TILE + sizeof(T) + __alignof__(T) + sizeof(Packed);" + tested("T")
    body = kernel(rng, "k", use, 0).replace("{\n", "{\nstruct Packed { char c; int i; };\n", 1)
    if rng.random() < 0.5:
        body = body.removeprefix('extern "C" ')
    if "lib" in opening:
        body = f"namespace lib {{ namespace inner {{\n{body}}} }}"
    rest = [first, body]
    if closes_late:
        rest.insert(rng.randint(0, 2), closing)
    sources = [
        "\n".join([f"#define TILE {tile}", *(line.format(element) for line in lines), *rest, ""])
        for tile, element in [(16, "float"), (32, rng.choice(["short", "unsigned char"]))]
    ]
    options = rng.choice([{}] * 4 + [{"disable_warnings": True}, {"brief_diagnostics": True}])
    return Case(sources, options, [{name: text + "\n" for name, text in headers.items()}, {}])


def parked(rng):
    case = preamble(rng)
    # nvcc's front end reads the value too, so only equal first lines let it guess.
    if rng.random() < 0.7:
        case.sources = [text.replace("TILE 32", "TILE 16") for text in case.sources]
    case.sources[1] += some(rng, ['#include "edge.h"\n', "__device__ int c = __COUNTER__;"], 0.2)
    case.options["backend"] = "nvcc"
    return case


def spread(rng):
    helpers = [
        "static __device__ float f(float x) { return x * 2; }",
        "static inline __device__ float f(float x) { return powf(x, 1.5f); }",
        "__device__ float f(float x) { __shared__ float s[64]; s[threadIdx.x] = x; return s[1]; }",
        "__device__ float f(float x) { static int calls; return x + calls++; }",
        "__device__ float f(float x) { for (int i = 0; i < x; ++i) x = sinf(x); return x; }",
        "__device__ float g(float x) { return x; }\n__device__ float f(float x) { return g(x); }",
        "__device__ float scale = 2;\n__device__ float f(float x) { return x * scale; }",
        "template <class T> __device__ T f(T x) { int unused; return x; }",
        "#define MAKE(name, call) static __device__ float name(float x) { return call(x); }\n"
        "MAKE(f, tanf)",
        "#define f(x) ((x) + 1)",
        "static __device__ float f(float x) { return tgammaf(x) + lgammaf(x); }",
        "static __device__ float f(float x) { return normcdfinv((double)x) * erfcx((double)x); }",
    ]
    between = [
        "OVERLOAD",
        "KERNEL(by_macro)",
        "#undef KERNEL",
        "#pragma nv_diag_suppress 177",
        '#line 900 "later.cu"',
        "__device__ float late;",
        "// Only a comment.",
        ";",
        "trailing text",
        'extern "C" __global__ void k1(float* p, int n);',
        'extern "C" __global__ void __launch_bounds__(1024, 2) k3(float* p, int n);',
        "}",
    ]
    macros = [
        "#define OVERLOAD __device__ float f(int) { return 2; }",
        '#define KERNEL(n) extern "C" __global__ void n(float* p) { *p = 9; }',
    ]
    start = rng.choice(["", "", "#include <cuda_fp16.h>\n", INTEGERS + LIMITS])
    parts = [start + some(rng, macros, 0.25), rng.choice(helpers + helpers[:2] * 3)]
    for i in range(4):
        call = some(rng, ["p[5] = f(p[6]);", "p[5] = f(n);"], 0.6)
        parts += [
            kernel(rng, f"k{i}", f"{call}\n/*{' ' * 25000}*/", 0.04),
            some(rng, between, 0.05),
        ]
    text = "\n".join(parts)
    edit = rng.choice(["p[7] = 1;", "\n\np[7] = 1;", "int added;"])
    edited = text.replace("k2(float* p, int n) {", "k2(float* p, int n) {" + edit)
    options = arithmetic(rng) | rng.choice(
        [{}, {"ptxas_options": ["-v"]}] * 3 + [{"brief_diagnostics": True}]
    )
    return Case([text, edited], options)


def link(rng):
    caller = "__device__ float g(float);\n" + kernel(rng, "k", "p[5] = g(p[6]);", 0)
    callee = '#include "edge.h"\n__device__ float g(float x) { return x * kValue; }\n'
    edit = {"edge.h": "#define kValue 5\n"} if rng.random() < 0.4 else {}
    sources = [[caller, callee], [caller.replace("p[6]", "p[7]"), callee]]
    return Case(sources, arithmetic(rng), [{"edge.h": "#define kValue 3\n"}, edit], is_link=True)


KINDS = [minimal, stand_ins, preamble, spread] * 3 + [aliases, aliases, parked, link] + [scopes] * 4


def case(seed):
    return KINDS[seed % len(KINDS)](random.Random(seed))
