"""kiln bisect, on programs that call NVRTC."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
import tomllib
from sessions import KILN, in_python

STEP = """
def step(number, name=None):
    text = f'extern "C" __global__ void {name or f"step{number}"}(float* p) '
    text += f"{{ *p = sinf(*p * {number + 2}) + p[1] / p[2] + p[3] * p[4]; }}"
    return run(nvrtc, text, ["-arch=compute_90", "--use_fast_math"], outputs=["PTX"])["PTX"]
with open("runs", "a") as runs:
    runs.write(".")
count = os.path.getsize("runs")
"""


@pytest.fixture(autouse=True)
def in_own_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def command(script, *flags):
    return [
        KILN,
        "bisect",
        *(flags or ["--set", "fast_math=false"]),
        "--",
        *in_python(STEP + script),
    ]


def bisect(script, *flags):
    return subprocess.run(command(script, *flags), capture_output=True, text=True)


def rules():
    return tomllib.loads(Path("rules.toml").read_text())["kernel"]


def test_it_finds_two_kernels_that_are_needed_together_and_the_option_that_matters():
    script = "code = [step(n) for n in range(12)]; sys.exit('div.approx' in code[3] + code[9])"
    done = bisect(script)
    assert done.returncode == 0, done.stderr
    assert rules() == {"step3": {"prec_div": True}, "step9": {"prec_div": True}}
    assert "What matters is prec_div=true" in done.stdout
    source, without, with_, *_ = (
        Path(p).read_text() for p in re.findall(r": +(/\S+)", done.stdout)
    )
    assert "step3" in source and "div.approx" in without and "div.rn" in with_
    mended = [KILN, "exec", "--config", "rules.toml", "--set", "strict=true", "--"]
    assert subprocess.run([*mended, *in_python(STEP + script)]).returncode == 0


def test_it_finds_the_kernel_that_an_option_breaks_among_namesakes():
    done = bisect(
        "code = [step(n, 'step') for n in range(6)]; sys.exit('sin.approx' not in code[4])"
    )
    ((pattern, settings),) = rules().items()
    assert re.fullmatch(r"step@\w{12}", pattern)
    assert settings == {"fast_math": False, "ftz": True, "prec_div": False, "prec_sqrt": False}
    assert "the precise functions" in done.stdout


def test_it_compares_output_and_keeps_the_users_config():
    Path("own.toml").write_text("ftz = false\n")
    script = "c = [step(n) for n in range(4)]; assert 'add.ftz' not in c[0]; print('fma.' in c[2])"
    flags = ["--set", "reference_math=true", "--config", "own.toml"]
    assert "makes no difference" in bisect(script, *flags).stderr
    assert bisect(script, "--set", "fma=0", *flags[2:], "--compare-output").returncode == 0
    assert rules() == {"step2": {"fma": False}}
    assert tomllib.loads(Path("rules.toml").read_text())["extends"].endswith("/own.toml")


def test_a_kernel_whose_source_changes_in_each_run_is_found_by_name():
    script = "code = [step(count + n, f'k{n}') for n in range(4)]; sys.exit('fma.' in code[1])"
    assert bisect(script, "--set", "fma=false").returncode == 0
    assert rules() == {"k1": {"fma": False}}


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("step(0); sys.exit(count % 2)", "flaky"),
        ("[step(n) for n in range(4)]; sys.exit(count not in (3, 5))", "flaky"),
        ("step(0)", "makes no difference"),
        ("step(0); sys.exit('fast_math' in os.environ['KILN_EXEC_OPTIONS'])", "went around Kiln"),
        ("run(nvrtc, '', ['--no-cache'])", "These went around Kiln"),
    ],
)
def test_it_blames_nothing_and_says_why(script, words):
    done = bisect(script)
    assert done.returncode == 1 and words in done.stderr and "no kernel is to blame" in done.stderr
    assert not Path("rules.toml").exists()


def test_it_goes_on_where_it_was_interrupted():
    script = """import time
code = [step(n) for n in range(8)]
if count == 5: open("waiting", "w").close(); time.sleep(100)
sys.exit('fma.' in code[6])"""
    first = subprocess.Popen(
        command(script, "--set", "fma=false"),
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job, which a test run may be, ignores the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not Path("waiting").exists():
        assert first.poll() is None
        time.sleep(0.02)
    first.send_signal(signal.SIGINT)
    assert "goes on from run 5" in first.communicate()[1] and first.returncode == 130
    done = bisect(script, "--set", "fma=false")
    numbers = [int(number) for number in re.findall(r"^run (\d+),", done.stderr, re.MULTILINE)]
    assert numbers[0] == 5 and os.path.getsize("runs") == numbers[-1] + 1
    assert rules() == {"step6": {"fma": False}}


def test_it_overwrites_no_file_of_the_users():
    Path("rules.toml").write_text("fma = true\n")
    assert "has not written it" in bisect("").stderr
    flags = ["--set", "fma=0", "--config", "rules.toml", "-o", "rules.toml"]
    assert "is the config file" in bisect("", *flags).stderr
    assert Path("rules.toml").read_text() == "fma = true\n"


@pytest.mark.slow
def test_one_culprit_among_a_thousand_takes_at_most_sixteen_runs():
    done = bisect(
        "code = [step(n, 'step') for n in range(1000)]; sys.exit('div.approx' in code[777])"
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr[: done.stderr.index(", narrowing")].count("\n") <= 16
    assert list(rules().values()) == [{"prec_div": True}]
