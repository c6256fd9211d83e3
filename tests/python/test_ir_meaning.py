"""IR that a compiler would lay out wrongly, refuse, or strip of something that it asks for."""

import re
import shlex

import pytest
from sessions import path_of

import kiln

ROUTES = [("llvm", "compute_90"), ("nvvm", "compute_100")]
pytestmark = pytest.mark.parametrize(("backend", "arch"), ROUTES)


def ptx_of(text, backend, arch, **options):
    source = kiln.Source('target triple = "nvptx64-nvidia-cuda"\n' + text, "k.ll")
    ptx = kiln.compile(source, arch, backend=backend, **options).image.decode()
    kiln.compile(kiln.Source(ptx, "k.ptx"), arch.replace("compute", "sm"))
    return ptx


@pytest.mark.parametrize(
    ("type", "value", "offset"),
    [
        ("[2 x i24]", "[i24 1, i24 77]", 4),
        ("[2 x i48]", "[i48 1, i48 77]", 8),
        ("[2 x i96]", "[i96 1, i96 77]", 16),
        (
            "[2 x <3 x i32>]",
            "[<3 x i32> <i32 1, i32 2, i32 3>, <3 x i32> <i32 77, i32 0, i32 0>]",
            16,
        ),
        ("{<3 x i32>, i32}", "{<3 x i32> <i32 1, i32 2, i32 3>, i32 77}", 16),
        ("{[2 x i24], i8}", "{[2 x i24] [i24 1, i24 2], i8 77}", 8),
    ],
)
def test_an_initial_value_keeps_its_padding(type, value, offset, backend, arch):
    ptx = ptx_of(
        f"""@g = addrspace(1) global {type} {value}
        define ptx_kernel void @k(ptr %p) {{
          store ptr addrspace(1) @g, ptr %p
          ret void
        }}""",
        backend,
        arch,
    )
    written = re.search(r"\.b8 g\[\d+\] = \{(.*)\}", ptx)[1].split(", ")
    assert written.index("77") == offset


def test_a_kernel_takes_a_parameter_of_an_odd_width(backend, arch):
    text = """define ptx_kernel void @k(ptr %p, i24 %n) {
          store i24 %n, ptr %p
          ret void
        }"""
    assert re.search(r"\.param \.[ub]32 k_param_1", ptx_of(text, backend, arch))


def test_sincospi_compiles(backend, arch):
    text = """declare {float, float} @llvm.sincospi.f32(float)
        define ptx_kernel void @k(ptr %p, float %x) {
          %both = call {float, float} @llvm.sincospi.f32(float %x)
          store {float, float} %both, ptr %p
          ret void
        }"""
    assert "sincospi" not in ptx_of(text, backend, arch, fast_math=False).replace(
        "__nv_sincospif", ""
    )


@pytest.mark.parametrize(
    "choice",
    [
        "%slot = alloca ptr\n store ptr %a, ptr %slot\n %q = load ptr, ptr %slot",
        "%q = select i1 %which, ptr %a, ptr %b",
    ],
    ids=["through a stack slot", "one of two"],
)
def test_an_atomic_on_a_local_is_plain(choice, backend, arch):
    text = f"""define ptx_kernel void @k(ptr %p, i1 %which, i32 %n) {{
          %a = alloca i32
          %b = alloca i32
          store i32 %n, ptr %a
          store i32 5, ptr %b
          {choice}
          %old = cmpxchg ptr %q, i32 0, i32 1 seq_cst seq_cst
          %new = load i32, ptr %a
          store i32 %new, ptr %p
          ret void
        }}"""
    assert "atom" not in ptx_of(text, backend, arch)


def test_an_unknown_scope_is_the_widest(backend, arch):
    text = """define ptx_kernel void @k(ptr %p) {
          store atomic i32 1, ptr %p syncscope("agent") release, align 4
          ret void
        }"""
    assert "st.release.sys" in ptx_of(text, backend, arch)


def test_lines_stay_unless_the_user_says_otherwise(backend, arch):
    text = """define ptx_kernel void @k(ptr %p) !dbg !3 {
          store i32 1, ptr %p, !dbg !4
          ret void
        }
        !llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!2}
        !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
        !1 = !DIFile(filename: "model.py", directory: "/src")
        !2 = !{i32 2, !"Debug Info Version", i32 3}
        !3 = distinct !DISubprogram(name: "k", file: !1, unit: !0, spFlags: DISPFlagDefinition,
                                    type: !DISubroutineType(types: !{}))
        !4 = !DILocation(line: 42, scope: !3)"""
    assert re.search(r"\.loc\s+1 42", ptx_of(text, backend, arch))
    assert ".loc" not in ptx_of(text, backend, arch, lineinfo=False)


def test_an_older_ptxas_gets_a_version_that_it_reads(backend, arch, tmp_path):
    older = tmp_path / "ptxas"
    older.write_text(f"""#!/bin/sh
        case "$*" in --version) echo "Cuda compilation tools, release 12.8, V12.8.93"; exit ;; esac
        for word; do
          if grep -qsE '^.version (8.[89]|9)' -- "$word"; then
            echo "ptxas fatal   : Unsupported .version 9.0; current version is '8.7'" >&2
            exit 255
          fi
        done
        exec {shlex.quote(path_of("ptxas"))} "$@"
    """)
    older.chmod(0o755)
    text = 'target triple = "nvptx64-nvidia-cuda"\ndefine ptx_kernel void @k() { ret void }'
    real = arch.replace("compute", "sm")
    made = kiln.Compiler(ptxas_program=str(older)).compile(
        kiln.Source(text, "k.ll"), real, backend=backend
    )
    assert [kernel.name for kernel in made.kernels] == ["k"]
