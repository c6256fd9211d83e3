"""A program under `kiln exec` behaves as it does alone."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from sessions import MULTIPLY_ADD, client, in_python, needs_namespaces, path_of, under_kiln


def build(folder, source, *flags):
    (folder / "main.c").write_text(source)
    subprocess.run(["cc", "main.c", *flags, "-o", "main"], cwd=folder, check=True)
    return folder / "main"


def outcome(command, **keywords):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **keywords)
    return done.returncode, done.stdout, done.stderr


def assert_same_as_alone(*command, **keywords):
    alone = outcome(command, **keywords)
    assert alone[0] == 0, alone
    assert outcome([*under_kiln(), *command], **keywords) == alone


def test_an_allocator_may_use_thread_local_storage(tmp_path, log):
    source = """#include <stddef.h>
        void* __libc_malloc(size_t);
        __thread size_t allocated;
        void* malloc(size_t size) { allocated += size; return __libc_malloc(size); }"""
    allocator = build(tmp_path, source, "-shared", "-fPIC", "-ftls-model=global-dynamic")
    assert_same_as_alone("env", f"LD_PRELOAD={allocator}", *in_python("print(is_fused())"))
    assert [line["ok"] for line in log.lines()] == [True]


@pytest.mark.parametrize("sanitizer", ["address", "thread", "leak", "undefined"])
def test_a_sanitized_program_compiles(tmp_path, log, sanitizer):
    library = Path(path_of("nvrtc"))
    source = f"""int nvrtcCreateProgram(void**, const char*, const char*, int, void*, void*);
        int nvrtcCompileProgram(void*, int, const char**), nvrtcDestroyProgram(void**);
        int main(void) {{
          void* program;
          const char* flag = "-arch=sm_90";
          nvrtcCreateProgram(&program, {json.dumps(MULTIPLY_ADD)}, "k.cu", 0, 0, 0);
          return nvrtcCompileProgram(program, 1, &flag) || nvrtcDestroyProgram(&program);
        }}"""
    empty = build(tmp_path, "int main(void) { return 0; }", f"-fsanitize={sanitizer}")
    if outcome([empty])[0] != 0:
        pytest.skip("this sanitizer does not run here")
    flags = [f"-fsanitize={sanitizer}", library, f"-Wl,-rpath,{library.parent}"]
    assert outcome([*under_kiln(), build(tmp_path, source, *flags)]) == (0, "", "")
    assert [line["ok"] for line in log.lines()] == [True]


def test_the_program_has_only_its_own_descriptors_and_threads(monkeypatch):
    monkeypatch.setenv("KILN_CACHE_URL", "redis://127.0.0.1:1")
    script = "is_fused(); print(os.listdir('/proc/self/fd'), len(os.listdir('/proc/self/task')))"
    assert outcome([*under_kiln(), *in_python(script)])[:2] == outcome(in_python(script))[:2]


@pytest.mark.parametrize("stream", ["stdout", "stderr", "another"])
def test_a_pipe_ends_when_the_command_closes_it(stream):
    reading, writing = os.pipe()
    number = {"stdout": 1, "stderr": 2}.get(stream, writing)
    given = {"pass_fds": [writing]} if stream == "another" else {stream: writing}
    command = [*under_kiln(), sys.executable, "-c", f"import os; os.close({number}); input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, **given) as process:
        os.close(writing)
        has_ended = select.select([reading], [], [], 60)[0] and os.read(reading, 1) == b""
        process.communicate(b"\n")
    os.close(reading)
    assert has_ended and process.returncode == 0


@pytest.mark.parametrize("name", ["TSTP", "STOP"])
def test_the_job_stops_and_goes_on_with_the_command(name):
    job = subprocess.Popen([*under_kiln(), "sh", "-c", f"kill -{name} $$; exit 5"], process_group=0)
    status = os.waitpid(job.pid, os.WUNTRACED)[1]
    assert os.WIFSTOPPED(status) and os.WSTOPSIG(status) == getattr(signal, f"SIG{name}")
    os.killpg(job.pid, signal.SIGCONT)
    assert job.wait() == 5


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once(send):
    script = """import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN + 1, signal.SIGRTMIN + 2])
print(flush=True)
signal.sigwait([signal.SIGRTMIN + 2])
print(len(list(iter(lambda: signal.sigtimedwait([signal.SIGRTMIN + 1], 0), None))))"""
    command = [*under_kiln(), sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0) as job:
        job.stdout.readline()
        send(job.pid, signal.SIGRTMIN + 1)  # Such signals are counted, and not merged.
        os.kill(job.pid, signal.SIGRTMIN + 2)
        assert job.stdout.read() == b"1\n"


@needs_namespaces
def test_as_a_containers_first_process_it_reaps_orphans():
    script = (
        "orphan=$(sh -c 'true & echo $!'); while [ -e /proc/$orphan ]; do sleep 0.01; done; exit 3"
    )
    command = ["unshare", "-rpf", "--mount-proc", "--kill-child", *under_kiln(), "sh", "-c", script]
    assert outcome(command) == (3, "", "")


@needs_namespaces
def test_a_sandbox_is_compiled_with_the_headers_that_it_sees(tmp_path):
    for folder, value in (("outside", 1), ("inside", 2)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "v.h").write_text(f"#define V {value}")
    python = in_python("assert compiles('#include <v.h>\\nstatic_assert(V == 2);', '-Ioutside')")
    sandbox = ["unshare", "-rm", "sh", "-c", 'mount --bind inside outside && "$@"', "sh", *python]
    assert_same_as_alone(*sandbox, cwd=tmp_path)
    status, _, errors = outcome([*under_kiln("fma=false"), *sandbox], cwd=tmp_path)
    assert status == 0 and "other mounts" in errors


@pytest.mark.parametrize("folder", ["absent", "main.c", "with space"])
def test_any_temporary_folder_will_do(tmp_path, log, folder):
    (tmp_path / "main.c").touch()
    (tmp_path / "with space").mkdir()
    environment = os.environ | {"TMPDIR": str(tmp_path / folder)}
    assert_same_as_alone(*in_python("print(is_fused(), os.environ['TMPDIR'])"), env=environment)
    assert [line["ok"] for line in log.lines()] == [True]


@pytest.mark.parametrize("python", [sys.executable, os.environ.get("PYTHON36")])
@pytest.mark.parametrize("flags", [[], ["-I"], ["-S"]])
def test_a_python_starts_as_it_does_alone(python, flags):
    if python is None:
        pytest.skip("PYTHON36 names no Python 3.6")
    script = "import sys, json; print(sys.path, 'sitecustomize' in sys.modules)"
    assert_same_as_alone(python, *flags, "-c", script)


def test_a_compile_does_not_wait_for_a_stopped_process(tmp_path):
    source = "".join(f"__global__ void k{i}(float* p) {{ *p = sinf(*p); }}" for i in range(100))
    job = json.dumps({"source": source, "flags": ["-arch=sm_90"]})
    command = [*under_kiln("shortcuts=false"), *client()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, process_group=0, **pipes) as first:
        first.stdin.write(job)
        first.stdin.close()
        cache = Path(os.environ["KILN_CACHE_DIR"])
        while first.poll() is None and not list(cache.glob("**/*lock*")):
            time.sleep(0.005)
        os.killpg(first.pid, signal.SIGSTOP)
        try:
            assert json.loads(outcome(command, input=job)[1])["status"] == 0
        finally:
            os.killpg(first.pid, signal.SIGCONT)
    assert first.returncode == 0
