import json
import subprocess

import pytest
from sessions import KILN, MULTIPLY_ADD

import kiln


def report(*words):
    return subprocess.run([KILN, "report", *words], capture_output=True, text=True)


def test_a_report_has_what_the_log_has(log, tmp_path):
    source = kiln.Source(MULTIPLY_ADD, 'odd "name"\n.cu')
    kiln.compile(source, "sm_90")
    kiln.compile(source, "sm_90")
    kiln.compile(source, "sm_90", shortcuts=False)
    with pytest.warns(kiln.KilnWarning):
        kiln.compile(MULTIPLY_ADD, "sm_90", kernels_used="k", shortcuts=False)
    with pytest.raises(kiln.CompileError):
        kiln.compile("oops", "sm_90", backend="nvrtc")
    lines = log.lines()
    assert [(line["ok"], line["cache"]) for line in lines[:2]] == [(True, "miss"), (True, "hit")]
    assert lines[0]["name"] == source.name and lines[0]["route"] == ["nvrtc"]
    assert lines[4]["ok"] is False and "oops" in lines[4]["error"]

    summary = json.loads(report("--json", log.path, "--timeline", tmp_path / "trace.json").stdout)
    assert (summary["compiles"], summary["hits"], summary["failures"]) == (4, 1, 1)
    assert summary["slowest"][0]["seconds"] == max(line["seconds"] for line in lines)
    plain = min(line["seconds"] for line in lines[2:4] if line["input"] == lines[0]["input"])
    assert summary["savings"]["--minimal"]["seconds"] == pytest.approx(plain - lines[0]["seconds"])
    assert "kernels_used=k (from the call) has no effect" in report(log.path).stdout
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["dur"] for event in events] == [line["seconds"] * 1e6 for line in lines]


def test_a_cut_line_is_named_and_another_file_is_refused(log, root):
    kiln.compile(MULTIPLY_ADD, "sm_90")
    log.path.write_text(log.path.read_text() + '{"name": "cut')
    done = report(log.path)
    assert done.returncode == 0 and f"{log.path}:2" in done.stderr and "1 compile," in done.stdout
    assert report(root / "README.md").returncode == 1
    assert report(log.path, "--timeline", log.path).returncode == 2


def test_a_log_that_cannot_be_written_is_reported(tmp_path):
    with pytest.warns(kiln.KilnWarning, match="log_file .* has no effect: .*directory"):
        kiln.compile(MULTIPLY_ADD, "sm_90", log_file=tmp_path)
