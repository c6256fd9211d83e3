"""The Python tests use the installed wheel. Those for a host that is not installed are skipped."""

import ctypes
import json
import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
sys.path += [str(ROOT / "bench"), str(ROOT / "tests/exec")]


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU")
    config.addinivalue_line("markers", "slow: left to .ci/full")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("there is no GPU")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(autouse=True)
def own_caches(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("KILN_", "TVM_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("KILN_CONFIG", os.devnull)
    for name in ("KILN_CACHE_DIR", "TRITON_CACHE_DIR", "TILELANG_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))


class Log:
    def __init__(self, path):
        self.path = path

    def lines(self):
        text = self.path.read_text() if self.path.exists() else ""
        return [json.loads(line) for line in text.splitlines()]

    def clear(self):
        self.path.unlink(missing_ok=True)


@pytest.fixture
def log(monkeypatch, tmp_path, own_caches):
    """The requests of this process and its children."""
    monkeypatch.setenv("KILN_LOG_FILE", str(tmp_path / "log.jsonl"))
    return Log(tmp_path / "log.jsonl")


@pytest.fixture
def compiled(monkeypatch):
    """Each artifact that an integration hands to its host."""
    from kiln.integrations._host import Host

    artifacts, compile = [], Host.compile

    def record(*arguments):
        artifacts.append(compile(*arguments))
        return artifacts[-1]

    monkeypatch.setattr(Host, "compile", record)
    return artifacts
