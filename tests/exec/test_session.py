import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from sessions import KILN, MULTIPLY_ADD, client, under_kiln

JOB = json.dumps({"source": MULTIPLY_ADD, "flags": ["-arch=sm_90"]}) + "\n"


def run(*command, **keywords):
    return subprocess.run([*under_kiln(), *command], capture_output=True, text=True, **keywords)


def test_streams_arguments_and_the_status_pass_through():
    done = run("sh", "-c", 'cat; echo "$@" >&2; exit 7', "sh", "--set", "--", "$x", input="in")
    assert (done.returncode, done.stdout, done.stderr) == (7, "in", "--set -- $x\n")
    assert run("sh", "-c", "kill -SEGV $$").returncode == -signal.SIGSEGV
    assert run("no-such-program").returncode == 127
    assert run("/").returncode == 126


def test_the_handling_of_signals_is_inherited():
    show = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
    through_python = [sys.executable, "-m", "kiln", "exec", "--", *show]
    assert subprocess.check_output(through_python) == subprocess.check_output(show)


def test_a_signal_reaches_the_command():
    script = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"
    with subprocess.Popen([*under_kiln(), "sh", "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == 9


@pytest.mark.parametrize("words", [["--set", "fmaa=0", "--", "true"], ["--set", "fma", "true"], []])
def test_bad_usage_runs_nothing(words):
    done = subprocess.run([KILN, "exec", *words], capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.startswith("error: ")


def test_its_folder_is_private_and_is_removed():
    mode, folder = run("sh", "-c", 'stat -c "%a %n" "$KILN_EXEC_FOLDER"').stdout.split()
    assert mode == "700" and not os.path.exists(folder)


def test_another_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("MINE = 5")
    script = "import sitecustomize; print(sitecustomize.MINE)"
    done = run(sys.executable, "-c", script, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert (done.stdout, done.stderr) == ("5\n", "")


def test_a_terminal_gets_one_last_line():
    ours, theirs = pty.openpty()
    jobs = JOB * 2 + JOB.replace("sm_90", 'sm_90", "--time=-')
    subprocess.run(
        [*under_kiln(), *client()], input=jobs.encode(), stdout=subprocess.DEVNULL, stderr=theirs
    )
    (line,) = os.read(ours, 4096).decode().splitlines()
    assert line.startswith("kiln: 1 compile, 1 hit, ")
    assert line.endswith("1 went around Kiln (Kiln does not take the flag --time=-)")


def test_a_program_outlives_kiln_and_is_told_once():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen([*under_kiln(), *client()], text=True, **pipes)
    process.stdin.write(JOB)
    process.stdin.flush()
    first = json.loads(process.stdout.readline())
    process.kill()
    process.wait()
    output, errors = process.communicate(JOB * 2)
    assert [json.loads(line)["status"] for line in output.splitlines()] == [first["status"]] * 2
    assert errors.count("\n") == 1 and "real tools" in errors


def workers_under(parent):
    found = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            _, name, state, its_parent = path.read_text().split()[:4]
        except OSError:
            continue
        found += name == "(kiln-worker)" and state != "Z" and parent in (None, int(its_parent))
    return found


def test_32_processes_share_one_bounded_pool(tmp_path, log):
    for i in range(32):
        (tmp_path / f"{i}.cu").write_text(f"__global__ void k{i}() {{}}")
        job = {
            "source": f"__global__ void k{i}() {{}}",
            "flags": ["-arch=sm_90"],
            "name": f"{i}.cu",
        }
        (tmp_path / f"{i}.json").write_text(json.dumps(job))
    script = """kiln=$1; shift
        for i in $(seq 0 23); do RANK=$i "$@" <$i.json >/dev/null & done
        for i in $(seq 24 31); do "$kiln" compile --arch sm_90 $i.cu >/dev/null & done
        wait"""
    process = subprocess.Popen(
        [*under_kiln(), "sh", "-c", script, "sh", KILN, *client()], cwd=tmp_path
    )
    most = 0
    while process.poll() is None:
        most = max(most, workers_under(process.pid))
        time.sleep(0.01)
    assert 1 <= most <= len(os.sched_getaffinity(0))
    lines = log.lines()
    assert sorted(line["name"] for line in lines) == sorted(f"{i}.cu" for i in range(32))
    assert len({line["pid"] for line in lines}) == 32
    assert all(line["ok"] and not line["warnings"] for line in lines)


def test_kilns_own_calls_are_not_taken_for_the_programs(log):
    script = f"""import kiln
print(kiln.Compiler(isolation="none").compile({MULTIPLY_ADD!r}, "sm_90").warnings)"""
    assert (
        "isolation=none (from the call) has no effect" in run(sys.executable, "-c", script).stdout
    )
    assert len(log.lines()) == 1
