"""Runs the snippets of the README and docs/, each page in a folder and with a cache of its own.

A line `<!-- run: X -->` before one says what it needs: a gpu, tvm, or the checkout. Those of the
checkout build and install Kiln, and run only with RUN_IN_CHECKOUT=1. After a line
`<!-- file: NAME -->`, a snippet is saved for the later ones and not run.

A `console` snippet has commands after `$ `, continued after `> `, and what they print on both
streams. In that, `...` stands for any text, and on a line of its own for any number of lines.
"""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT
from sessions import path_of

import kiln

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SNIPPET = re.compile(r"(?:<!-- (run|file): (\S+) -->\n)?```(\w+)\n(.*?)```", re.S)
PREFIX = Path(kiln.__path__[0], "_install")
# What differs between runs or between releases of CUDA: times, and how registers are allotted.
VARYING = re.compile(r"-?\d+\.\d+ s\b|%[a-z]+\d+|\d+ registers\b")


def command_for(language, text, folder):
    if language == "toml":
        (folder / "page.toml").write_text(text)
        return ["kiln", "explain", "--arch", "sm_90", "--config", "page.toml"]
    if language == "console":
        script = "\n".join(re.findall(r"^[$>] (.*)", text, re.M))
        return ["bash", "-eo", "pipefail", "-c", script]
    if language != "cpp":
        return {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}[language] + [text]
    headers = "".join(f'#include "{header}"\n' for header in PREFIX.glob("include/kiln/*/*.h"))
    source = f"{headers}kiln::Status Run() {{\n{text}}}\nint main() {{ return !Run(); }}\n"
    flags = [f"-I{PREFIX}/include", f"-L{PREFIX}/lib", "-lkiln", f"-Wl,-rpath,{PREFIX}/lib"]
    subprocess.run(
        ["g++", "-std=c++20", "-xc++", "-", *flags], input=source, text=True, cwd=folder, check=True
    )
    return ["./a.out"]


def shows(snippet, printed):
    """Whether a console snippet shows what its commands have printed."""

    def lines(text):
        return [" ".join(line.split()) for line in text.splitlines()]

    def pattern(line):
        if line == "...":
            return r"(?:.*\n)*"
        parts = (map(re.escape, VARYING.split(part)) for part in line.split("..."))
        return ".*".join(f"(?:{VARYING.pattern})".join(part) for part in parts) + "\n"

    shown = lines(re.sub(r"^[$>] .*\n", "", snippet, flags=re.M))
    whole = "".join(f"{line}\n" for line in lines(printed))
    return re.fullmatch("".join(map(pattern, shown)), whole) is not None


def pages_to_run():
    for page in PAGES:
        snippets = SNIPPET.findall(page.read_text())
        if snippets:
            yield pytest.param(page, False, id=page.name)
        if any(snippet[:2] == ("run", "gpu") for snippet in snippets):
            yield pytest.param(page, True, id=f"{page.name}-gpu", marks=pytest.mark.gpu)


@pytest.fixture(scope="module")
def search_path():
    folders = (PREFIX / "bin", Path(sys.executable).parent, Path(path_of("nvcc")).parent)
    return ":".join(map(str, (*folders, os.environ["PATH"])))


@pytest.mark.parametrize(("page", "on_gpu"), list(pages_to_run()))
def test_the_snippets_run(page, on_gpu, search_path, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", search_path)
    can_run = {"": True, "gpu": on_gpu, "tvm": importlib.util.find_spec("tvm"), "checkout": False}
    for name in ("examples", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    for mark, value, language, text in SNIPPET.findall(page.read_text()):
        if mark == "file":
            (tmp_path / value).write_text(text)
        if mark == "file" or language in ("dockerfile", "text"):
            continue
        command = command_for(language, text, tmp_path)
        if not can_run[value]:
            continue
        done = subprocess.run(
            command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert done.returncode == 0, f"{text}\nhas failed:\n{done.stdout}"
        assert language != "console" or shows(text, done.stdout), f"{text}\nprints:\n{done.stdout}"


@pytest.mark.skipif("RUN_IN_CHECKOUT" not in os.environ, reason="RUN_IN_CHECKOUT is not set")
def test_a_newcomers_commands_install_and_build_kiln(tmp_path):
    pages = (ROOT / "docs/getting-started.md").read_text() + (ROOT / "README.md").read_text()
    script = "".join(text for _, needs, _, text in SNIPPET.findall(pages) if needs == "checkout")
    # .ci/run starts with this command, and counts its tests.
    assert script.endswith("./bazelw test //...\n")
    script = script.removesuffix("./bazelw test //...\n").replace("~/", f"{tmp_path}/")
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    printed = subprocess.check_output(["bash", "-ec", script], cwd=ROOT, env=variables, text=True)
    assert re.search(r"Successfully installed .*kiln.cuda.*nvidia-cuda-nvrtc", printed)
    assert re.search(r"compiled saxpy for sm_\w+: \d+ registers.*\n(not run: |on .* = 42)", printed)

    command = [tmp_path / "kiln-env/bin/kiln", "doctor"]
    found = subprocess.check_output(command, env={"HOME": tmp_path}, text=True)
    assert re.search(r"^ok +compile +nvrtc", found, re.M)


@pytest.mark.parametrize("name", ["README.md", "docs/getting-started.md", "docs/kernels.md"])
def test_a_newcomers_commands_show_their_output(name):
    snippets = SNIPPET.findall((ROOT / name).read_text())
    languages = {language for _, needs, language, _ in snippets if needs != "checkout"}
    assert "console" in languages and "sh" not in languages


@pytest.mark.parametrize(
    ("printed", "is_shown"),
    [
        ("div.rn\t%r7;\n1 hit, 12.345 s\na\nb\nin /a/k.cu\n", True),
        ("div.rn %f3;\n1 hit, 0.6 s\nin /k.cu\n", True),
        ("div.approx %f3;\n1 hit, 0.6 s\nin /k.cu\n", False),
        ("div.rn %f3;\n2 hit, 0.6 s\nin /k.cu\n", False),
        ("warning\ndiv.rn %f3;\n1 hit, 0.6 s\nin /k.cu\n", False),
        ("", False),
    ],
)
def test_only_what_varies_may_differ_from_the_page(printed, is_shown):
    assert shows("$ a\n> b\n  div.rn  %f3;\n1 hit, 0.6 s\n...\nin .../k.cu\n", printed) == is_shown


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", SNIPPET.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    def leads_somewhere(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    links = re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", SNIPPET.sub("", page.read_text()))
    assert [link for link in links if not leads_somewhere(*link)] == []
