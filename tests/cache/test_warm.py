"""Recordings, `kiln warm` and `kiln exec --warm`."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from caches import compile_file, kernel, kiln, write
from sessions import in_python, path_of

PROGRAM = """
import subprocess, tempfile, kiln
for n in (1, 2, 3, 1):
    assert compiles(f'extern "C" __global__ void k(int* p) {{ *p = {n}; }}')
kiln.compile('__global__ void own(float* p) { *p = p[1] * p[2] + p[3]; }', "sm_90")
for tile in (32, 64, 32):
    with tempfile.TemporaryDirectory() as folder:
        open(f"{folder}/tile.h", "w").write(f"#define TILE {tile}")
        source = '#include "tile.h"\\n__global__ void k(int* p) { *p = TILE; }'
        open(f"{folder}/k.cu", "w").write(source)
        command = [sys.argv[1], "-ptx", "-arch=sm_90", f"{folder}/k.cu", "-o", f"{folder}/k.ptx"]
        subprocess.run(command, check=True)
        assert f", {tile};" in open(f"{folder}/k.ptx").read()
"""


def warm(*words, **keywords):
    done = kiln("warm", *words, "--json", **keywords)
    assert done.returncode == 0, done.stderr
    return {
        name: count
        for name, count in json.loads(done.stdout).items()
        if name != "seconds" and count
    }


@pytest.fixture
def recording(tmp_path):
    return tmp_path / "run.record"


def test_a_recording_warms_an_empty_cache_for_its_program(tmp_path, recording, log):
    def run(*settings, words=()):
        return kiln(
            "exec", *words, *in_python(PROGRAM), path_of("nvcc"), settings=settings, folder=tmp_path
        )

    for _ in range(2):
        assert run(f"record_file={recording}").returncode == 0
    cache = f"cache_dir={tmp_path}/warmed"
    assert run(cache, "on_miss=error").returncode != 0
    shards = [
        warm(recording, "--shard", f"{i}/2", settings=[cache, "on_miss=error"]) for i in range(2)
    ]
    assert sum(shard.get("compiled", 0) for shard in shards) == 6
    assert warm(recording, settings=[cache]) == {"requests": 6, "cached": 6}
    assert run(cache, "on_miss=error").returncode == 0

    log.clear()
    assert run(f"cache_dir={tmp_path}/beside", words=["--warm", recording]).returncode == 0
    assert len(log.lines()) == 8  # The program's own requests, and none of the recording's.
    assert (
        json.loads(
            kiln("cache", "stats", "--json", settings=[f"cache_dir={tmp_path}/beside"]).stdout
        )["entries"]
        == 6
    )


def test_a_recording_is_warmed_under_another_policy_or_arch(tmp_path, recording):
    source = write(tmp_path / "k.cu", kernel(1))
    compile_file(
        source,
        f"record_file={recording}",
        "fma=true",
        "cache_url=http://:SECRET@127.0.0.1:1",
        arch="sm_90",
    )
    assert warm(recording, "--arch", "sm_80", settings=["fma=false"]) == {
        "requests": 1,
        "compiled": 1,
    }
    assert compile_file(source, "fma=false", arch="sm_80") == ("hit", "")
    assert "127.0.0.1" not in kiln("warm", recording).stderr


def test_many_processes_record_each_request_once_after_a_killed_writer(tmp_path, recording):
    sources = [write(tmp_path / f"{n}/k.cu", kernel(n % 4)) for n in range(12)]
    compile_file(sources[0], f"record_file={recording}")
    recording.write_bytes(recording.read_bytes()[:-5])
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda source: compile_file(source, f"record_file={recording}"), sources))
    assert recording.read_bytes().count(b"KILNREC") == 5
    done = kiln("warm", recording)
    assert done.stdout.startswith("4 requests") and "is cut or damaged" in done.stderr


def test_what_cannot_be_warmed_is_counted_and_nothing_is_written_back(tmp_path, recording):
    source = write(tmp_path / "project/k.cu", kernel("N", '#include "n.h"'))
    write(tmp_path / "project/n.h", "#define N 1")
    compile_file(source, f"record_file={recording}")
    compile_file(
        source, f"record_file={recording}", f"dump_dir={tmp_path}/project/dump", "fma=false"
    )
    compile_file(source, f"record_file={recording}", f"time={tmp_path}/project/times")
    shutil.rmtree(tmp_path / "project")
    assert warm(recording, settings=[f"cache_dir={tmp_path}/new"]) == {
        "requests": 3,
        "compiled": 2,
        "skipped": 1,
    }
    assert not (tmp_path / "project").exists()
    assert kiln("warm", recording, settings=["strict=true"]).returncode == 1


def test_a_file_that_is_no_recording_is_left_alone_and_stops_no_program(tmp_path):
    source = write(tmp_path / "k.cu", kernel(1))
    assert "is no recording" in compile_file(source, f"record_file={source}")[1]
    assert source.read_text() == kernel(1) and kiln("warm", source).returncode == 1
    done = kiln("exec", "--warm", tmp_path / "absent", "true")
    assert done.returncode == 0 and "--warm has no effect" in done.stderr


def test_a_recording_of_the_first_version_is_read():
    assert warm(Path(__file__).with_name("version_1.record")) == {"requests": 3, "compiled": 3}


def test_requests_that_differ_only_in_their_headers_are_each_recorded(tmp_path, recording):
    source = write(tmp_path / "k.cu", kernel("0", '#include "a"\n#include "b"'))
    settings = ["define_macro=V=1"]
    for texts in (("// one", "// two"), ("// two", "// one"), ("// two", "// three")):
        for name, text in zip("ab", texts, strict=True):
            write(tmp_path / name, text)
        compile_file(source, f"record_file={recording}", *settings)
    settings.append(f"cache_dir={tmp_path}/warmed")
    assert warm(recording, settings=settings) == {"requests": 3, "compiled": 3}
    assert compile_file(source, *settings)[0] == "hit"


@pytest.mark.parametrize("setting", ["cache_dir=/proc/none", "cache_size=100"])
def test_warming_fails_if_nothing_could_be_stored(tmp_path, recording, setting):
    compile_file(write(tmp_path / "k.cu", kernel(1)), f"record_file={recording}")
    done = kiln("warm", recording, settings=[f"cache_dir={tmp_path}/warmed", setting])
    assert done.returncode == 1 and "has taken it" in done.stderr
