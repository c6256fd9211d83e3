"""Knows nothing of Kiln. Reads jobs as JSON, and prints all that NVRTC's C API says of each."""

import ctypes
import json
import sys


def texts(items):
    return (ctypes.c_char_p * len(items))(*[item.encode() for item in items])


def run(nvrtc, source, flags, name="k.cu", headers=None, names=(), outputs=("CUBIN",)):
    headers, program = headers or {}, ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program),
        source.encode(),
        name.encode(),
        len(headers),
        texts(list(headers.values())),
        texts(list(headers)),
    )
    for expression in names:
        nvrtc.nvrtcAddNameExpression(program, expression.encode())
    said = {"status": nvrtc.nvrtcCompileProgram(program, len(flags), texts(flags))}
    for output in ("ProgramLog", *outputs):
        size = ctypes.c_size_t()
        statuses = [getattr(nvrtc, f"nvrtcGet{output}Size")(program, ctypes.byref(size))]
        data = ctypes.create_string_buffer(size.value)
        statuses.append(getattr(nvrtc, f"nvrtcGet{output}")(program, data))
        statuses.append(getattr(nvrtc, f"nvrtcGet{output}Size")(program, None))
        said[output], said[f"{output} statuses"] = data.raw.decode("latin-1"), statuses
    for expression in (*names, "never_added"):
        symbol = ctypes.c_char_p()
        status = nvrtc.nvrtcGetLoweredName(program, expression.encode(), ctypes.byref(symbol))
        said[expression] = [status, symbol.value and symbol.value.decode()]
    said["late name"] = nvrtc.nvrtcAddNameExpression(program, b"late")
    said["destroyed"] = nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return said


if __name__ == "__main__":
    library = ctypes.CDLL(sys.argv[1])
    for line in sys.stdin:
        print(json.dumps(run(library, **json.loads(line))), flush=True)
