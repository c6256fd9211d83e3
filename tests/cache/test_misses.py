"""Why a request missed, and what `on_miss` does then."""

import pytest
from caches import compile_file, kernel, kiln, write
from sessions import in_python, path_of


def test_a_miss_names_how_it_differs_from_the_nearest_entry(tmp_path, log):
    source = write(tmp_path / "k.cu", kernel("N", '#include "n.h"'))
    write(tmp_path / "n.h", "#define N 1")

    def reason(*settings, **keywords):
        compile_file(source, *settings, **keywords)
        return log.lines()[-1]["miss_reason"]

    assert [reason(), reason()] == ["first sight of this source", ""]
    assert reason("fma=false") == "the option fma now has false"
    assert reason("fma=false", arch="compute_80") == "the arch is compute_80, and was compute_90"
    write(tmp_path / "n.h", "#define N __TIME__[0]")
    assert reason() == "it may not be stored: it names __TIME__, __DATE__ or __TIMESTAMP__"
    write(tmp_path / "n.h", "#define __TIMEOUT 2\n#define N __TIMEOUT")
    explained = kiln("explain", source, "--arch", "compute_90", settings=["on_miss=error"])
    assert f"Cache miss: {tmp_path}/n.h has changed" in explained.stdout
    assert reason() == ""
    assert "1x  the option fma now has false" in kiln("report", log.path).stdout


def test_on_miss_warns_or_refuses_and_lets_a_hit_pass(tmp_path):
    source = write(tmp_path / "k.cu", kernel(1))
    for more in ([], ["cache=false"]):
        refused = kiln(
            "compile", source, "--arch", "sm_90", settings=["on_miss=error", *more], folder=tmp_path
        )
        assert refused.returncode == 1 and "on_miss=error (from --set)" in refused.stderr
    assert "k.cu is not in the cache: first sight" in compile_file(source, "on_miss=warn")[1]
    assert compile_file(source, "on_miss=error") == ("hit", "")


@pytest.mark.parametrize("tool", ["nvrtc", "nvcc", "around Kiln"])
def test_under_exec_a_refused_miss_fails_the_programs_compile(tmp_path, tool):
    source = write(tmp_path / "k.cu", kernel(1))
    command = [path_of("nvcc"), "-cubin", source, *(["--keep"] if tool != "nvcc" else [])]
    if tool == "nvrtc":
        command = in_python(f"assert compiles({kernel(1)!r})")
    statuses = [
        kiln("exec", *command, settings=[f"on_miss={action}"], folder=tmp_path).returncode
        for action in ("error", "compile", "error")
    ]
    assert statuses == [1, 0, int(tool == "around Kiln")]
