"""Runs the snippets of the README and docs/, each page in a folder of its own.

A line `<!-- run: X -->` before one says what it needs: a gpu, tvm, or the checkout. Those of the
checkout are the commands that build and test Kiln, which CI runs as such.
"""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, has_gpu

import kiln

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SNIPPET = re.compile(r"(?:<!-- run: (\w+) -->\n)?```(\w+)\n(.*?)```", re.S)
PREFIX = Path(kiln.__path__[0], "_install")


def command_for(language, text, folder):
    if language == "toml":
        (folder / "page.toml").write_text(text)
        return ["kiln", "explain", "--arch", "sm_90", "--config", "page.toml"]
    if language != "cpp":
        return {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}[language] + [text]
    headers = "".join(f'#include "{header}"\n' for header in PREFIX.glob("include/kiln/*/*.h"))
    source = f"{headers}kiln::Status Run() {{\n{text}}}\nint main() {{ return !Run(); }}\n"
    flags = [f"-I{PREFIX}/include", f"-L{PREFIX}/lib", "-lkiln", f"-Wl,-rpath,{PREFIX}/lib"]
    subprocess.run(
        ["g++", "-std=c++20", "-xc++", "-", *flags], input=source, text=True, cwd=folder, check=True
    )
    return ["./a.out"]


@pytest.mark.parametrize("on_gpu", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_the_snippets_run(on_gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{PREFIX}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}")
    can_run = {
        "": True,
        "gpu": on_gpu and has_gpu(),
        "tvm": importlib.util.find_spec("tvm"),
        "checkout": False,
    }
    ran = 0
    for page in PAGES:
        folder = tmp_path / page.stem
        folder.mkdir()
        for name in ("examples", "tests"):
            (folder / name).symlink_to(ROOT / name)
        for needs, language, text in SNIPPET.findall(page.read_text()):
            if language == "dockerfile":
                continue
            command = command_for(language, text, folder)
            if can_run[needs]:
                result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
                assert result.returncode == 0, f"{page.name}:\n{text}\n{result.stderr}"
                ran += 1
    assert ran >= 10


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
