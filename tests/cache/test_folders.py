"""Cache folders that several users or machines share."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from caches import compile_file, kernel, kiln, write
from sessions import KILN

needs_root = pytest.mark.skipif(
    os.getuid() != 0 or not shutil.which("setpriv"), reason="only root can be another user"
)


@pytest.fixture
def public():
    """A folder that any user can reach, with a copy of Kiln."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o777)
        shutil.copytree(Path(KILN).parent.parent, f"{name}/kiln", symlinks=True)
        yield Path(name)


def as_user(public, user, group=12345):
    prefix = ["setpriv", f"--reuid={user}", f"--regid={user}", f"--groups={group}"]
    return {"prefix": prefix, "program": public / "kiln/bin/kiln", "folder": public}


def state_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_a_layer_answers_and_is_never_changed(tmp_path):
    old, new = (write(tmp_path / f"{n}.cu", kernel(n)) for n in (1, 2))
    compile_file(old, f"cache_dir={tmp_path}/layer")
    before = state_of(tmp_path / "layer")
    layers = f"cache_layers={tmp_path}/layer"
    assert [compile_file(each, layers)[0] for each in (old, new, new)] == ["hit", "miss", "hit"]
    assert state_of(tmp_path / "layer") == before
    assert "/typo is no folder" in compile_file(new, f"cache_layers={tmp_path}/typo")[1]


@needs_root
def test_another_user_reads_a_cache_that_root_has_baked(public):
    source = write(public / "k.cu", kernel(1))
    compile_file(source, f"cache_dir={public}/baked")
    for settings in (
        [f"cache_dir={public}/baked"],
        [f"cache_dir={public}/own", f"cache_layers={public}/baked"],
    ):
        (public / "k.cu.out").unlink()
        assert compile_file(source, "on_miss=error", *settings, **as_user(public, 12001)) == (
            "hit",
            "",
        )


@needs_root
def test_each_member_of_a_group_adds_to_its_cache(public):
    cache = public / "cache"
    cache.mkdir()
    os.chown(cache, 0, 12345)
    cache.chmod(0o770)
    first, second = (write(public / f"{n}.cu", kernel(n)) for n in (1, 2))
    found = []
    for user, source in ((12001, first), (12002, first), (12002, second), (12001, second)):
        Path(f"{source}.out").unlink(missing_ok=True)
        found.append(compile_file(source, f"cache_dir={cache}", **as_user(public, user)))
    assert found == [("miss", ""), ("hit", "")] * 2


def test_a_large_entry_is_compressed_and_outlasts_a_preamble(tmp_path):
    many = "".join(f"__global__ void k{n}(int* p) {{ p[{n}] = {n}; }}\n" for n in range(500))
    compile_file(write(tmp_path / "many.cu", many))
    preamble = Path(os.environ["KILN_CACHE_DIR"], "v1/work", "0" * 32 + ".pch")
    preamble.write_bytes(bytes(20 << 20))
    stats = json.loads(kiln("cache", "prune", "--max-size", "10MiB", "--json").stdout)
    assert stats["entries"] == 1 and not preamble.exists()
    assert stats["entry_bytes"] < (tmp_path / "many.cu.out").stat().st_size / 3
