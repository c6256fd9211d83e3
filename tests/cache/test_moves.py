"""A result is found by the content of its files, wherever they lie."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from caches import compile_file, kernel, kiln, write
from compare_moves import check_seed
from sessions import KILN, path_of


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_after_random_changes_a_hit_equals_a_fresh_compile_and_a_miss_names_its_cause(seed):
    check_seed(seed, Counter())


@pytest.mark.parametrize("backend", ["nvrtc", "nvcc"])
def test_a_link_to_the_toolkit_another_path_and_a_moved_kiln_hit(tmp_path, backend):
    source = write(tmp_path / "k.cu", kernel(1, "#include <cuda_fp16.h>"))
    toolkit = Path(path_of("nvcc")).parent.parent
    (tmp_path / "link").symlink_to(toolkit)
    shutil.copytree(Path(KILN).parent.parent, tmp_path / "kiln", symlinks=True)
    assert compile_file(source, f"backend={backend}", f"toolkit={toolkit}") == ("miss", "")
    assert compile_file(
        source,
        f"backend={backend}",
        f"toolkit={tmp_path}/link",
        program=tmp_path / "kiln/bin/kiln",
        PATH=f"{tmp_path}:{os.environ['PATH']}",
    ) == ("hit", "")


def test_a_line_table_that_names_a_moved_folder_is_a_miss_unless_paths_are_ignored(tmp_path, log):
    def compile_in(folder, *settings):
        source = write(tmp_path / folder / "k.cu", kernel(1))
        return compile_file(source, "lineinfo=true", *settings, folder=tmp_path)[0]

    assert [compile_in("a"), compile_in("b")] == ["miss", "miss"]
    assert f"holds the path {tmp_path}/a" in log.lines()[-1]["miss_reason"]
    assert [compile_in("c", "cache_ignores_paths=true"), compile_in("a")] == ["hit", "hit"]


@pytest.mark.parametrize("spelling", ["{}/a/include/n.h", "a/include/n.h"])
def test_a_header_that_the_source_names_by_its_old_folder_does_not_move(tmp_path, spelling):
    source = write(tmp_path / "k.cu", kernel("N", f'#include "{spelling.format(tmp_path)}"'))
    for folder in "ab":
        write(tmp_path / folder / "include/n.h", "#define N 41")
    compile_file(source, f"include_path={tmp_path}/a/include")
    write(tmp_path / "a/include/n.h", "#define N 42")
    compile_file(source, f"include_path={tmp_path}/b/include", "cache_ignores_paths=true")
    assert ", 42;" in (tmp_path / "k.cu.out").read_text()


GENERATED_STEMS = ["tmp" + "{0}" * 8, "{0}" * 40]


@pytest.mark.parametrize("stem", GENERATED_STEMS)
@pytest.mark.parametrize("head", ['#include "{}"', '#include "config.h"', "#include HEADER"])
def test_a_generated_file_that_a_text_names_is_not_taken_for_a_renamed_one(tmp_path, stem, head):
    old, new = (write(tmp_path / f"{stem.format(c)}.h", "#undef N\n#define N 41") for c in "ab")
    write(tmp_path / "config.h", f'#include "{old.name}"')
    source = write(tmp_path / "k.cu", kernel("N", head.format(old.name)))
    macros = [f"define_macro='HEADER=\"{old.name}\"'"] if "HEADER" in head else []
    assert stored_value(source, f"pre_include={old}", *macros) == 41
    write(old, "#undef N\n#define N 42")
    assert stored_value(source, f"pre_include={new}", *macros) == 42


@pytest.mark.parametrize("stem", GENERATED_STEMS)
@pytest.mark.parametrize("backend", ["nvrtc", "nvcc"])
def test_a_line_table_ties_a_cubin_to_a_generated_name(tmp_path, stem, backend):
    sources = [write(tmp_path / f"{stem.format(c)}.cu", kernel(1)) for c in "ab"]
    for lineinfo, second in (("true", "miss"), ("false", "hit")):
        settings = (f"backend={backend}", f"lineinfo={lineinfo}")
        found = [compile_file(source, *settings, arch="sm_90")[0] for source in sources]
        assert found == ["miss", second]


def test_a_header_that_replaces_a_folder_is_noticed(tmp_path):
    source = write(tmp_path / "k.cu", kernel("N", "#include <tile>"))
    folders = [f"include_path={tmp_path}/{name}" for name in ("first", "second")]
    (tmp_path / "first/tile").mkdir(parents=True)
    write(tmp_path / "second/tile", "#define N 41")
    compile_file(source, *folders)
    (tmp_path / "first/tile").rmdir()
    write(tmp_path / "first/tile", "#define N 42")
    assert compile_file(source, *folders)[0] == "miss"
    assert ", 42;" in (tmp_path / "k.cu.out").read_text()


def test_a_bundle_warms_the_cache_for_each_of_its_archs(tmp_path):
    source = write(tmp_path / "k.cu", kernel(1))
    archs = ["--arch", "sm_80", "--arch", "sm_100"]
    assert kiln("compile", source, *archs, "--emit", "bundle", "-o", tmp_path / "b").returncode == 0
    assert compile_file(source, arch="sm_100")[0] == "hit"


def stored_value(source, *settings):
    compile_file(source, *settings)
    return int(re.search(r", (\d+);", Path(f"{source}.out").read_text())[1])


def test_a_new_header_is_noticed_where_one_include_folder_held_another(tmp_path):
    source = write(tmp_path / "k.cu", kernel("N", "#include <inc/n.h>"))
    write(tmp_path / "last/inc/n.h", "#define N 41")
    for name in ("first/inc", "other"):
        (tmp_path / name).mkdir(parents=True)

    def with_second(second):
        names = ("first", second, "last")
        return stored_value(source, *(f"include_path={tmp_path}/{name}" for name in names))

    assert with_second("first/inc") == 41
    write(tmp_path / "first/inc/n.h", "#define N 42")
    assert with_second("other") == 42


@pytest.mark.parametrize("backend", ["nvrtc", "nvcc"])
def test_two_equal_headers_that_become_one_file_are_read_once(tmp_path, backend):
    head = 'constexpr int N = 40\n#include "a.h"\n#include "b.h"\n;'
    source = write(tmp_path / "k.cu", kernel("N", head))
    for seconds, name in enumerate(("a.h", "b.h")):
        os.utime(write(tmp_path / name, "#pragma once\n+ 1\n"), (seconds, seconds))
    write(source, source.read_text())
    assert stored_value(source, f"backend={backend}") == 42
    (tmp_path / "b.h").unlink()
    (tmp_path / "b.h").symlink_to("a.h")
    assert stored_value(source, f"backend={backend}") == 41


def test_a_moved_header_whose_macro_stands_for_its_path_is_a_miss(tmp_path):
    source = write(tmp_path / "k.cu", kernel("N", "#include <n.h>"))
    for name in ("a", "longer"):
        header = tmp_path / name / "n.h"
        write(header, "#define HERE __FILE__\nconstexpr int N = sizeof(HERE);")
        assert stored_value(source, f"include_path={header.parent}") == len(str(header)) + 1


def test_ptx_whose_line_table_names_a_moved_file_is_a_miss_unless_paths_are_ignored(tmp_path, log):
    def assemble(folder, *settings):
        ptx = ".version 8.0\n.target sm_90\n.address_size 64\n.entry k() {\n.loc 1 1 1\nret;\n}"
        source = write(tmp_path / "k.ptx", f'{ptx}\n\t.file\t1 "/{folder}/k.py"\n')
        return compile_file(source, *settings, arch="sm_90")[0]

    assert [assemble("a"), assemble("b")] == ["miss", "miss"]
    assert "holds the path /a/k.py, which is /b/k.py" in log.lines()[-1]["miss_reason"]
    assert [assemble("c", "cache_ignores_paths=true"), assemble("a")] == ["hit", "hit"]


def test_a_miss_names_what_differs_from_the_nearest_entry(tmp_path, log):
    source = write(tmp_path / "k.cu", kernel("A + B", '#include "a.h"\n#include "b.h"'))
    for first, second in ((1, 1), (2, 1), (1, 2)):
        write(tmp_path / "a.h", f"#define A {first}")
        write(tmp_path / "b.h", f"#define B {second}")
        compile_file(source)
    assert log.lines()[-1]["miss_reason"].endswith("b.h has changed")


def test_the_constants_of_libcudacxx_do_not_tie_a_cubin_to_its_folder(tmp_path, log):
    for folder in "ab":
        source = write(tmp_path / folder / "k.cu", kernel(1, "#include <cuda/std/tuple>"))
        done = kiln("exec", "--", path_of("nvcc"), "-cubin", source, "-o", f"{source}.cubin")
        assert done.returncode == 0
    assert b"_GLOBAL__N__" in Path(f"{source}.cubin").read_bytes()
    assert [line["cache"] for line in log.lines()] == ["miss", "hit"]
