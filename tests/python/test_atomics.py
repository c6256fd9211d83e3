"""Each atomic instruction of IR becomes what PTX's memory model asks, or is refused by name."""

import itertools
import re

import pytest

import kiln

INTEGER_OPERATIONS = (
    "add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat"
)
FLOAT_OPERATIONS = "fadd fsub fmax fmin fmaximum fminimum"
BITS = {
    **{f"i{bits}": bits for bits in (8, 16, 32, 64, 128)},
    **{"half": 16, "bfloat": 16, "float": 32, "double": 64, "<2 x half>": 32, "i8*": 64},
}
ORDERS = {
    "load": "unordered monotonic acquire seq_cst",
    "store": "unordered monotonic release seq_cst",
    "fence": "acquire release acq_rel seq_cst",
}
# Each with the width of PTX's scope that it needs.
SCOPES = {"singlethread": 0, "block": 1, "cluster": 2, "device": 3, "": 4}
WIDTHS = {"cta": 1, "cluster": 2, "gpu": 3, "sys": 4}
GENERIC, GLOBAL, SHARED, CONSTANT, LOCAL, CLUSTER = 0, 1, 3, 4, 5, 7


def operations_on(kind):
    if kind == "i8*":
        return ["load", "store", "xchg", "cmpxchg"]
    if kind.startswith("i"):
        return ["load", "store", "xchg", "cmpxchg", *INTEGER_OPERATIONS.split()] + ["fence"] * (
            kind == "i32"
        )
    return ["load", "store", *["xchg"] * ("<" not in kind), *FLOAT_OPERATIONS.split()]


def cases_of(operation):
    orders = ORDERS.get(operation, "monotonic acquire release acq_rel seq_cst").split()
    return [(operation, order, scope) for order in orders for scope in SCOPES]


def module(kind, space, cases):
    pointer = f"{kind} addrspace({space})*".replace(" addrspace(0)", "")
    text = 'target triple = "nvptx64-nvidia-cuda"\n'
    for number, (operation, order, scope) in enumerate(cases):
        how = f'syncscope("{scope}") {order}' if scope else order
        end = f", align {BITS[kind] // 8}"
        line = {
            "load": f"%r = load atomic {kind}, {pointer} %p {how}{end}",
            "store": f"store atomic {kind} %v, {pointer} %p {how}{end}",
            "fence": f"fence {how}",
            "cmpxchg": f"%x = cmpxchg {pointer} %p, {kind} %v, {kind} %w {how} monotonic\n"
            f"  %r = extractvalue {{{kind}, i1}} %x, 0",
        }.get(operation, f"%r = atomicrmw {operation} {pointer} %p, {kind} %v {how}")
        text += f"""define void @k{number}({pointer}* %at, {kind}* %a, {kind}* %b) {{
  %p = load {pointer}, {pointer}* %at
  %v = load {kind}, {kind}* %a
  %w = load {kind}, {kind}* %b
  {line}
  store {kind} {"%r" if "%r" in line else "%v"}, {kind}* %b
  ret void
}}
!{number} = !{{void ({pointer}*, {kind}*, {kind}*)* @k{number}, !"kernel", i32 1}}
"""
    return text + f"!nvvm.annotations = !{{{', '.join(f'!{n}' for n in range(len(cases)))}}}\n"


def fault_in(body, kind, space, operation, order, scope):
    """What the kernel's PTX fails to promise, or nothing."""
    every = [
        text.split(".") for text in re.findall(r"\b(?:atom|red|ld|st|fence|membar)\.[\w.:]+", body)
    ]
    semantics = {"relaxed", "acquire", "release", "acq_rel", "sc", "volatile"}
    strong = [words for words in every if words[0] in ("atom", "red") or semantics & set(words)]
    if space == LOCAL and operation != "fence":
        return "trap" in body or any(words[0] in ("atom", "red") for words in strong)
    opcodes = {"load": ["ld"], "store": ["st"], "fence": ["fence"]}.get(operation, ["atom", "red"])
    accesses = [words for words in strong if words[0] in opcodes]
    if not accesses:
        # Such an access need only be whole, and such a fence only stops the compiler.
        is_weak = order == "unordered" and BITS[kind] <= 64
        return (
            not is_weak and (operation, scope) != ("fence", "singlethread") and "no strong access"
        )
    if BITS[kind] == 128 and not all("b128" in words for words in accesses):
        return "the access is split"
    kept = {word for words in strong for word in words}
    kept |= (
        {"acquire", "release"}
        if kept & {"acq_rel"} or (operation == "fence" and "sc" in kept)
        else set()
    )
    needs = {"acq_rel": {"acquire", "release"}, "acquire": {"acquire"}, "release": {"release"}}.get(
        order, set()
    )
    if order == "seq_cst":
        needs = {"sc"} | ({"acquire"} if operation not in ("store", "fence") else set())
    if scope != "singlethread" and not needs <= kept:
        return f"it lacks {needs - kept}"
    # A relaxed access cannot be seen from further than its memory reaches.
    reach = {SHARED: 1, CLUSTER: 2}.get(space, 4) if not needs else 4
    for words in accesses + [words for words in strong if words[0] == "fence"]:
        width = 4 if "volatile" in words else max([WIDTHS.get(w, 0) for w in words]) or 3
        if width < min(SCOPES[scope], reach):
            return f"the scope of {'.'.join(words)} is too narrow"
    return None


def may_be_refused(kind, space, operation, arch, backend):
    lacks_hardware = (
        space == CONSTANT
        or (space == CLUSTER and arch == "sm_80")
        or (kind == "i128" and arch == "sm_80" and operation not in ("load", "store"))
    )
    # Below sm_100, libNVVM is built on LLVM 7. Unless it is named, LLVM then takes the IR.
    is_newer = kind in ("bfloat", "i8*") or operation in ("usub_sat", *FLOAT_OPERATIONS.split()[2:])
    return lacks_hardware or (backend == "nvvm" and arch != "sm_100" and is_newer)


def faults_of(kind, space, operations, arch, backend):
    cases = [case for operation in operations for case in cases_of(operation)]
    source = kiln.Source(module(kind, space, cases), "atomics.ll")
    try:
        ptx = kiln.compile(source, arch, backend=backend, emit="ptx").image
    except kiln.CompileError as error:
        if len(operations) > 1:
            return [f for one in operations for f in faults_of(kind, space, [one], arch, backend)]
        is_named = re.search(rf"\b({operations[0]}|bfloat)\b", str(error)) and "crash" not in str(
            error
        )
        is_fair = is_named and may_be_refused(kind, space, operations[0], arch, backend)
        return [] if is_fair else [(kind, space, operations[0], str(error))]
    kiln.compile(ptx, arch, optimization_level=0)
    bodies = dict(re.findall(r"\.entry k(\d+)\((.*?)\n}\n", ptx.decode(), re.DOTALL))
    found = [(case, fault_in(bodies[str(n)], kind, space, *case)) for n, case in enumerate(cases)]
    return [(kind, space, *case, fault) for case, fault in found if fault]


EVERY_TARGET = list(itertools.product(["sm_80", "sm_90", "sm_100"], ["nvvm", "llvm"]))


@pytest.mark.parametrize(("arch", "backend"), EVERY_TARGET)
def test_the_kinds_of_atomics_that_compilers_have_got_wrong(arch, backend):
    for kind, space in [("i128", GLOBAL), ("i32", LOCAL), ("i32", GENERIC), ("i8", SHARED)]:
        operations = ["load", "store", "cmpxchg", "add"] + ["fence"] * (space == GENERIC)
        assert faults_of(kind, space, operations, arch, backend) == []


@pytest.mark.slow
@pytest.mark.parametrize(("arch", "backend"), EVERY_TARGET)
def test_every_operation_width_ordering_scope_and_address_space(arch, backend):
    faults = [
        fault
        for kind in BITS
        for space in (GENERIC, GLOBAL, SHARED, CONSTANT, LOCAL, CLUSTER)
        for fault in faults_of(kind, space, operations_on(kind), arch, backend)
    ]
    assert faults == []
