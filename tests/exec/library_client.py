"""Calls libNVVM and nvJitLink through their C APIs, and runs ptxas, as a program of its own.

Usage: library_client.py SCRIPTS RESULTS. Both files are pickles. A script is a tool's name, its
path and a list of steps, and its result is all that the program has seen.
"""

import ctypes
import pickle
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def texts(words):
    return len(words), (ctypes.c_char_p * len(words))(*(word.encode() for word in words))


def without_times(data):
    return re.sub(rb"Compile time = [\d.]+ ms", b"Compile time", data)


def fetch(size_function, function, handle):
    size = ctypes.c_size_t(0)
    if status := size_function(handle, ctypes.byref(size)):
        return status
    buffer = ctypes.create_string_buffer(b"\7" * (size.value + 1))
    return function(handle, buffer), without_times(buffer.raw)


def call_nvvm(path, steps):
    library, program = ctypes.CDLL(path), ctypes.c_void_p()
    seen = [library.nvvmCreateProgram(ctypes.byref(program))]
    for name, *arguments in steps:
        function = getattr(library, f"nvvm{name}")
        if name.startswith("Get"):
            seen.append(fetch(getattr(library, f"nvvm{name}Size"), function, program))
        elif "Module" in name:
            seen.append(
                function(program, arguments[0], ctypes.c_size_t(len(arguments[0])), arguments[1])
            )
        else:
            seen.append(function(program, *texts(arguments[0])))
    return [*seen, library.nvvmDestroyProgram(ctypes.byref(program))]


def call_nvjitlink(path, steps):
    (version, flags), *steps = steps
    library, link = ctypes.CDLL(path), ctypes.c_void_p()

    def function(name):
        return getattr(library, f"__nvJitLink{name}_{version}" if version else f"nvJitLink{name}")

    seen = [function("Create")(ctypes.byref(link), *texts(flags))]
    for name, *arguments in steps * (seen == [0]):
        if name.startswith("Get"):
            seen.append(fetch(function(f"{name}Size"), function(name), link))
            continue
        if name == "AddData":
            arguments.insert(2, ctypes.c_size_t(len(arguments[1])))
        seen.append(function(name)(link, *arguments))
    return [*seen, function("Destroy")(ctypes.byref(link))]


def run_ptxas(path, steps):
    """As XLA does, on a new temporary file."""
    ptx, flags = steps
    with tempfile.NamedTemporaryFile(prefix="tempfile-") as file:
        Path(file.name).write_bytes(ptx)
        output = Path(f"{file.name}.out")
        words = [word.replace("IN", file.name).replace("OUT", str(output)) for word in flags]
        done = subprocess.run([path, *words], capture_output=True)
        cubin = output.read_bytes() if output.exists() else None
        cubin = cubin and cubin.replace(Path(file.name).name.encode(), b"IN")
        output.unlink(missing_ok=True)
        streams = (
            without_times(s).replace(file.name.encode(), b"IN") for s in (done.stdout, done.stderr)
        )
        return [done.returncode, *streams, cubin]


if __name__ == "__main__":
    tools = {"nvvm": call_nvvm, "nvjitlink": call_nvjitlink, "ptxas": run_ptxas}
    scripts = pickle.loads(Path(sys.argv[1]).read_bytes())
    results = [tools[tool](path, steps) for tool, path, steps in scripts]
    Path(sys.argv[2]).write_bytes(pickle.dumps(results))
