import itertools
import json
import random
import subprocess
import unicodedata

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


@pytest.mark.parametrize("form", [[], ["--json"], ["--timeline", "/dev/stdout"]])
def test_no_control_character_of_a_log_is_printed(log, form):
    text = "caf\u00e9" + "".join(map(chr, [*range(0x20), *range(0x7F, 0xA0)])) + "end"
    line = dict.fromkeys(["name", "cache", "arch", "input", "error"], text) | {"seconds": 1}
    line |= {name: [text] for name in ("route", "warnings", "no_effect", "shortcuts")}
    log.path.write_text(f"{json.dumps(line)}\n{json.dumps(line | {'bypass': text})}\n{text}\n")
    done = subprocess.run([KILN, "report", log.path, *form], capture_output=True, check=True)
    printed = (done.stdout + done.stderr).decode()
    assert {c for c in printed if unicodedata.category(c) == "Cc"} == {"\n"}
    if form == ["--json"]:
        assert json.loads(done.stdout)["bypass_reasons"] == {text: 1}
    else:
        assert f"(caf\u00e9{' ' * 65}end)" in printed


def test_the_slices_of_a_timelines_track_never_overlap(log, tmp_path):
    pick = random.Random(0)
    spans = [(pick.uniform(0, 9), pick.uniform(0, 1), pick.choice([7, 8])) for _ in range(100)]
    spans += [(start, 1, 9) for start in range(5)]
    lines = [{"name": "k", "start": a, "seconds": b, "pid": 1, "thread": c} for a, b, c in spans]
    log.path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert report(log.path, "--timeline", tmp_path / "trace.json").returncode == 0
    slices = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [each["args"]["thread"] for each in slices] == [line["thread"] for line in lines]
    assert [each["tid"] for each in slices[100:]] == [9] * 5
    for a, b in itertools.combinations(sorted(slices, key=lambda each: each["ts"]), 2):
        assert a["tid"] != b["tid"] or a["ts"] + a["dur"] <= b["ts"]


def test_a_run_with_no_compile_has_a_report(log):
    subprocess.run([KILN, "exec", "--", "true"], check=True)
    assert report(log.path).stdout.startswith("0 compiles")


def test_a_log_that_cannot_be_written_is_reported(tmp_path):
    with pytest.warns(kiln.KilnWarning, match="log_file .* has no effect: .*directory"):
        kiln.compile(MULTIPLY_ADD, "sm_90", log_file=tmp_path)
