"""What the tests of the cache share."""

import json
import os
import subprocess
import time
from pathlib import Path

from sessions import KILN


def kernel(value, head=""):
    return f'{head}\nextern "C" __global__ void k(int* p) {{ *p = {value}; }}\n'


def write(path, text):
    """It waits until the file is old enough for a result that reads it to be stored."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    time.sleep(0.025)
    return path


def kiln(*words, settings=(), folder=None, prefix=(), program=KILN, **variables):
    options = [word for setting in settings for word in ("--set", setting)]
    return subprocess.run(
        [*prefix, program, words[0], *options, *words[1:]],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )


def compile_file(path, *settings, arch="compute_90", **keywords):
    """Returns "hit" or "miss", and the warnings. The output is the file's name with ".out"."""
    words = ["compile", path, "--arch", arch, "-o", f"{path}.out", "--json"]
    done = kiln(*words, settings=settings, **keywords)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["cache"], done.stderr
