"""Compares what Kiln makes of IR with what libNVVM and llc make of it by themselves."""

import ctypes
import functools
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import kiln

ARCHS = ["sm_80", "sm_90", "sm_100"]
# The vendors' own defaults, so that the policy changes nothing.
PLAIN = {"fast_math": False, "fma": True}
LAYOUT = (
    "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-"
    "f128:128:128-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
)
ESCAPES = 'call void asm sideeffect "prefetch.L2 [$0];", "l"({})'
COPIES = "%v = load i32, i32* %p\n store i32 %v, i32* %q"


def module(body=COPIES, parameters=("i32* %p", "i32* %q"), annotations="", more=""):
    types = ", ".join(re.match(r"\S+( addrspace\(\d\)\*)?", text)[0] for text in parameters)
    return f"""target datalayout = "{LAYOUT}"
target triple = "nvptx64-nvidia-cuda"
%Map = type {{ [16 x i64] }}
{more}
define void @k({", ".join(parameters)}) {{
 {body}
 ret void
}}
!nvvm.annotations = !{{!0}}
!nvvmir.version = !{{!1}}
!0 = !{{void ({types})* @k, !"kernel", i32 1{annotations}}}
!1 = !{{i32 2, i32 0}}
!2 = !{{i32 1}}
"""


def annotated(**values):
    return module(annotations="".join(f', !"{name}", i32 {n}' for name, n in values.items()))


def in_space(space):
    pointer = f"i32 addrspace({space})*"
    initial = "undef" if space == 3 else "5"
    body = f"%v = load volatile i32, {pointer} @g\n store i32 %v, i32* %q"
    return module(body, more=f"@g = addrspace({space}) global i32 {initial}")


BY_VALUE = {"body": ESCAPES.format("%Map* %m"), "parameters": ["%Map* byval(%Map) align 64 %m"]}
MODULES = {
    "maxntid": annotated(maxntidx=64, maxntidy=2, maxntidz=1),
    "reqntid": annotated(reqntidx=32, reqntidy=2, reqntidz=2),
    "minctasm": annotated(maxntidx=64, maxntidy=1, maxntidz=1, minctasm=2),
    "maxnreg": annotated(maxnreg=40),
    "cluster_dim": annotated(cluster_dim_x=2, cluster_dim_y=1, cluster_dim_z=1),
    "cluster_max_blocks": annotated(cluster_max_blocks=4),
    "grid_constant": module(**BY_VALUE, annotations=', !"grid_constant", !2'),
    "byval": module(**BY_VALUE),
    "managed": module(more="@g = addrspace(1) global i32 1")
    .replace("!{!0}", "!{!0, !3}")
    .replace("!2 =", '!3 = !{i32 addrspace(1)* @g, !"managed", i32 1}\n!2 ='),
    **{
        attributes: module(parameters=[f"i32* {attributes} %p", "i32* noalias %q"])
        for attributes in (
            "noalias readonly",
            "nocapture",
            "nonnull",
            "align 16",
            "dereferenceable(4)",
        )
    },
    **{
        extension: module(
            "%v = sext i8 %c to i32\n store i32 %v, i32* %q", [f"i8 {extension} %c", "i32* %q"]
        )
        for extension in ("signext", "zeroext")
    },
    **{f"variable in space {space}": in_space(space) for space in (1, 3, 4)},
    **{
        f"parameter in space {space}": module(
            f"%v = load i32, i32 addrspace({space})* %p\n store i32 %v, i32* %q",
            [f"i32 addrspace({space})* %p", "i32* %q"],
        )
        for space in (1, 3, 4, 5)
    },
    "relaxed on the device": module(
        '%v = atomicrmw add i32* %p, i32 1 syncscope("device") monotonic'
    ),
}
SCOPES = {"": "sys", 'syncscope("device")': "gpu", 'syncscope("block")': "cta"}
EVERY_ORDER = "monotonic acquire release acq_rel seq_cst"
ATOMICS = {
    "%v = atomicrmw xchg i32* %p, i32 1 {scope} {order}": EVERY_ORDER,
    "%v = cmpxchg i32* %p, i32 0, i32 1 {scope} {order} monotonic": EVERY_ORDER,
    "%v = load atomic i32, i32* %p {scope} {order}, align 4": "acquire seq_cst",
    "store atomic i32 1, i32* %p {scope} {order}, align 4": "release seq_cst",
    "fence {scope} {order}": "acquire release acq_rel seq_cst",
}


@functools.cache
def libnvvm():
    status = subprocess.check_output(
        [Path(kiln.__path__[0], "_install/bin/kiln"), "backends"], text=True
    )
    return ctypes.CDLL(re.search(r"/\S+/libnvvm\.so\S*", status)[0])


def by_libnvvm(text, arch):
    nvvm, program, size = libnvvm(), ctypes.c_void_p(), ctypes.c_size_t()
    if arch != "sm_100":  # LLVM 7 gives byval no type.
        text = text.replace("byval(%Map)", "byval")
    nvvm.nvvmCreateProgram(ctypes.byref(program))
    nvvm.nvvmAddModuleToProgram(program, text.encode(), ctypes.c_size_t(len(text)), b"k")
    flag = ctypes.c_char_p(f"-arch={arch.replace('sm', 'compute')}".encode())
    failed = nvvm.nvvmCompileProgram(program, 1, ctypes.byref(flag))
    nvvm.nvvmGetCompiledResultSize(program, ctypes.byref(size))
    ptx = ctypes.create_string_buffer(size.value)
    nvvm.nvvmGetCompiledResult(program, ptx)
    nvvm.nvvmDestroyProgram(ctypes.byref(program))
    return None if failed else ptx.value.decode()


def by_llc(text, arch):
    if shutil.which("llc-22") is None:
        pytest.skip("there is no llc-22")
    version = re.search(r"\.version (\S+)", by_kiln(module(), arch, "llvm"))[1].replace(".", "")
    text = text.replace(f'target datalayout = "{LAYOUT}"', "")
    result = subprocess.run(
        ["llc-22", "-O3", f"-mcpu={arch}", f"-mattr=+ptx{version}"],
        input=text,
        capture_output=True,
        text=True,
    )
    return None if result.returncode else result.stdout


def by_kiln(text, arch, backend):
    if backend == "llvm":
        # Kiln takes this mark to mean that the IR is optimised, and then only does what llc does.
        text = text.replace(") {\n", ") local_unnamed_addr {\n")
    return kiln.compile(
        kiln.Source(text, "k.ll"), arch, emit="ptx", backend=backend, **PLAIN
    ).image.decode()


def statements(ptx):
    return re.sub(r"//.*|\.version.*", "", ptx).split()


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize(("backend", "by_vendor"), [("nvvm", by_libnvvm), ("llvm", by_llc)])
def test_kiln_writes_the_vendors_ptx(backend, by_vendor, arch):
    theirs = {name: by_vendor(text, arch) for name, text in MODULES.items()}
    taken = [name for name, ptx in theirs.items() if ptx is not None]
    assert len(taken) >= len(MODULES) - 4
    for name in taken:
        assert statements(by_kiln(MODULES[name], arch, backend)) == statements(theirs[name]), name


def promises(ptx):
    """What the instructions guarantee, by PTX's memory model: the orderings and the scopes."""
    orders, scopes = set(), set()
    for words in (text.split(".") for text in re.findall(r"(?:atom|ld|st|fence)\.[\w.:]+", ptx)):
        own = {"acquire", "release", "acq_rel", "sc", "relaxed"} & set(words)
        orders |= own | ({"acquire", "release"} if own & {"acq_rel", "sc"} else set())
        if own or words[0] == "atom":
            scopes |= {"cta", "gpu", "sys"} & set(words) or {"gpu"}
    return orders & {"acquire", "release", "sc"}, scopes


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize(("backend", "by_vendor"), [("nvvm", by_libnvvm), ("llvm", by_llc)])
def test_atomics_keep_their_ordering_and_scope(backend, by_vendor, arch):
    needs = {"monotonic": set(), "acq_rel": {"acquire", "release"}, "seq_cst": {"sc"}}
    for form, orders in ATOMICS.items():
        for order in orders.split():
            for scope, wanted_scope in SCOPES.items():
                text = module(form.format(scope=scope, order=order))
                ours = by_kiln(text, arch, backend)
                kept, scopes = promises(ours)
                assert needs.get(order, {order}) <= kept and scopes == {wanted_scope}, text + ours
                assert kept or order == "monotonic"
                assert not kept or order != "monotonic"
                if backend == "llvm" and "atomicrmw" not in form:
                    assert statements(ours) == statements(by_vendor(text, arch)), text


@pytest.mark.parametrize("arch", ["sm_90", "sm_100"])
@pytest.mark.parametrize("backend", ["nvvm", "llvm"])
def test_attributes_act_as_annotations_do(backend, arch):
    attributes = '"nvvm.maxntid"="64,2,1" "nvvm.maxnreg"="40" "nvvm.maxclusterrank"="4"'
    text = module(**BY_VALUE).replace("align 64", 'align 64 "nvvm.grid_constant"')
    ptx = kiln.compile(
        kiln.Source(text.replace(") {\n", f") {attributes} {{\n"), "k.ll"),
        arch,
        emit="ptx",
        backend=backend,
    ).image.decode()
    for directive in (".maxntid 64, 2, 1", ".maxnreg 40", ".maxclusterrank 4", "cvta.param"):
        assert directive in ptx
    assert "__local_depot" not in ptx


@pytest.mark.parametrize("arch", ["sm_75", *ARCHS])
@pytest.mark.parametrize("backend", ["nvvm", "llvm"])
def test_atomics_of_every_operation_and_width_assemble(backend, arch):
    lines, parameters = [], []
    for bits in (8, 16, 32, 64, *([128] if arch in ("sm_90", "sm_100") else [])):
        kind = f"i{bits}"
        for space in (0, 1, 3):
            pointer = f"{kind} addrspace({space})* %p{bits}_{space}".replace(" addrspace(0)", "")
            parameters.append(pointer)
            operations = ("xchg", "add", "sub", "and", "nand", "or", "xor", "max", "umin")
            lines += [
                f"atomicrmw volatile {name} {pointer}, {kind} 3 acq_rel" for name in operations
            ]
            lines.append(f"cmpxchg weak {pointer}, {kind} 3, {kind} 4 seq_cst acquire")
            if bits < 128:
                lines.append(f"load atomic {kind}, {pointer} acquire, align {bits // 8}")
                lines.append(f"store atomic {kind} 1, {pointer} release, align {bits // 8}")
    for kind in ("float", "double"):
        parameters.append(f"{kind}* %{kind}")
        lines += [
            f"atomicrmw {name} {kind}* %{kind}, {kind} 1.0 seq_cst"
            for name in ("fadd", "fsub", "xchg")
        ]
    source = kiln.Source(module("\n ".join(lines), parameters), "k.ll")
    assert kiln.compile(source, arch, backend=backend).kernels[0].name == "k"
