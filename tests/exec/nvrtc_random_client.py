"""Knows nothing of Kiln. Makes each seed's random calls of NVRTC, and prints what they gave.

    nvrtc_random_client.py LIBRARY FIRST_SEED END_SEED

It runs in the folder of `nvrtc_inputs.write_files`. A line of JSON names each call before it is
made, and another gives its answer, so that a crash is an answer too.
"""

import ctypes
import hashlib
import json
import re
import struct
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from random import Random

import nvrtc_inputs

OUTPUTS = ("ProgramLog", "PTX", "CUBIN", "LTOIR", "NVVM", "OptiXIR", "TileIR")
# No header declares these exports, so no program can call them.
UNDOCUMENTED = {"__nvrtcCPEx", "__nvrtcNvvmHandle"}
UNWRITTEN = b"\xaa"
BUFFER_SIZE = 1 << 19
FlowCallback = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)
GO_ON, CANCEL = FlowCallback(lambda *_: 0), FlowCallback(lambda *_: 1)


def sections(elf):
    (table,) = struct.unpack_from("<Q", elf, 0x28)
    size, count, names = struct.unpack_from("<HHH", elf, 0x3A)
    headers = [struct.unpack_from("<IIQQQQII", elf, table + i * size) for i in range(count)]
    for name, kind, flags, _, start, length, _, info in headers:
        name = elf[headers[names][4] + name : elf.find(b"\0", headers[names][4] + name)].decode()
        has_bytes = kind != 8  # SHT_NOBITS
        yield name, (flags, length, info), elf[start : start + length] if has_bytes else b""


def exported_functions(library):
    found = {name: data for name, _, data in sections(Path(library).read_bytes())}
    return {
        found[".dynstr"][name : found[".dynstr"].index(0, name)].decode()
        for name, kind, _, section, _, _ in struct.iter_unpack("<IBBHQQ", found[".dynsym"])
        if kind & 0xF == 2 and section != 0  # A defined STT_FUNC.
    }


def digest(data):
    return hashlib.sha1(data).hexdigest()[:12]


def comparable(output, data):
    """All of an output, less a cubin's note of ptxas's command line and a log's further NULs."""
    if output == "ProgramLog":
        data = re.sub(rb"auto_pch_\d+_\d+", b"auto_pch", data)  # It holds the process's number.
        data = re.sub(rb"Compile time = [\d.]+ ms", b"Compile time", data)
        return data and data.rstrip(b"\0") + b"\0"
    if output == "CUBIN" and data:
        return " ".join(
            f"{name}:{digest(repr(header).encode() + content)}"
            for name, header, content in sections(data)
            if name != ".note.nv.tkinfo"
        ).encode()
    return data if output == "PTX" else data and digest(data).encode()


def encoded(text):
    return None if text is None else text.encode()


def array(texts):
    return (c_char_p * len(texts))(*map(encoded, texts))


class Seed:
    """One program's life. Each method named after a function calls it, and returns its answer."""

    def __init__(self, library, exports, seed):
        self.library, self.random, self.program = library, Random(seed), c_void_p()
        self.exports = exports
        # NVRTC keeps --restrict and -opt-info for the later compiles of its process.
        self.has_spoiled_library = False
        made = nvrtc_inputs.program(self.random, Path.cwd())
        self.source, self.name, self.headers, self.expressions = made

    def run(self):
        random = self.random
        self.call("nvrtcCreateProgram")
        steps = ("nvrtcCreateProgram", "nvrtcCompileProgram", "nvrtcDestroyProgram")
        others = sorted(self.exports - {*steps, "nvrtcSetFlowCallback"})
        for function in random.sample(others, random.choice([0, 0, 2, 5])):
            self.call(function)
        for expression in self.expressions:
            self.call("nvrtcAddNameExpression", expression)
        for _ in range(random.choices([0, 1, 2], [2, 86, 12])[0]):
            if "nvrtcSetFlowCallback" in self.exports and random.random() < 0.04:
                self.call("nvrtcSetFlowCallback")
            self.call("nvrtcCompileProgram", nvrtc_inputs.flags(random))
            for function in random.sample(others, len(others)):
                self.call(function)
            for expression in self.expressions:
                self.call("nvrtcGetLoweredName", expression)
        self.call("nvrtcDestroyProgram")
        self.call(random.choice([*others, "nvrtcDestroyProgram"]))

    def call(self, function, *arguments):
        # Which argument is null, counted from 1. Calls that the rest depends on seldom have one.
        is_vital = arguments or function == "nvrtcCreateProgram"
        self.null = (
            self.random.randint(1, 3) if self.random.random() < (0.02 if is_vital else 0.1) else 0
        )
        self.function = getattr(self.library, function)
        if function == "nvrtcCreateProgram":
            arguments = (self.source, self.name, self.headers)
        print(json.dumps([function, self.null, *arguments]), flush=True)
        print(json.dumps(CALLERS[function](self, *arguments)))

    def invoke(self, *arguments):
        return self.function(*(None if i == self.null else x for i, x in enumerate(arguments, 1)))

    def create(self, source, name, headers):
        names, texts = (array([header[i] for header in headers]) for i in (0, 1))
        if not headers and self.random.random() < 0.5:
            names = texts = None
        count = self.random.choices([len(headers), -1], [99, 1])[0]
        return self.invoke(byref(self.program), source.encode(), encoded(name), count, texts, names)

    def destroy(self):
        return self.invoke(byref(self.program)), self.program.value is None

    def compile(self, flags):
        self.has_spoiled_library |= bool(re.search("restrict|opt\\S*-info", " ".join(flags)))
        count = self.random.choices([len(flags), -1], [99, 1])[0]
        return self.invoke(self.program, count, array(flags))

    def add_name(self, expression="k"):
        return self.invoke(self.program, expression.encode())

    def lowered_name(self, expression=None):
        expression = expression or self.random.choice(nvrtc_inputs.EXPRESSIONS)
        symbol = c_char_p(b"unwritten")
        return self.invoke(self.program, expression.encode(), byref(symbol)), repr(symbol.value)

    def output(self, output):
        buffer = ctypes.create_string_buffer(UNWRITTEN * BUFFER_SIZE, BUFFER_SIZE)
        status = self.invoke(self.program, buffer)
        return status, comparable(output, buffer.raw.rstrip(UNWRITTEN)).decode("latin-1")

    def output_size(self, output):
        size = c_size_t(BUFFER_SIZE)
        status = self.invoke(self.program, byref(size))
        if output not in ("ProgramLog", "CUBIN") or not 1 < size.value < BUFFER_SIZE:
            return status, size.value
        # These sizes vary with what `comparable` leaves out, but must be those of the output.
        buffer = ctypes.create_string_buffer(UNWRITTEN * BUFFER_SIZE, BUFFER_SIZE)
        getattr(self.library, f"nvrtcGet{output}")(self.program, buffer)
        return status, f"{len(buffer.raw.rstrip(UNWRITTEN)) - size.value} bytes too small"

    def numbers(self, *before, kind=c_int, count=1):
        results = [kind(77) for _ in range(count)]
        return self.invoke(*before, *map(byref, results)), [each.value for each in results]

    def archs(self):
        archs = (c_int * 64)()
        return self.invoke(archs), list(archs)

    def error_string(self):
        self.function.restype = c_char_p
        return repr(self.function(self.random.randint(-1, 20)))

    def flow_callback(self):
        return self.invoke(self.program, self.random.choice([GO_ON, CANCEL]), None)


CALLERS = {
    "nvrtcCreateProgram": Seed.create,
    "nvrtcDestroyProgram": Seed.destroy,
    "nvrtcCompileProgram": Seed.compile,
    "nvrtcAddNameExpression": Seed.add_name,
    "nvrtcGetLoweredName": Seed.lowered_name,
    "nvrtcGetErrorString": Seed.error_string,
    "nvrtcGetSupportedArchs": Seed.archs,
    "nvrtcSetFlowCallback": Seed.flow_callback,
    "nvrtcGetNumSupportedArchs": Seed.numbers,
    "nvrtcVersion": lambda seed: seed.numbers(count=2),
    "nvrtcGetPCHHeapSize": lambda seed: seed.numbers(kind=c_size_t),
    "nvrtcGetPCHHeapSizeRequired": lambda seed: seed.numbers(seed.program, kind=c_size_t),
    "nvrtcGetPCHCreateStatus": lambda seed: seed.invoke(seed.program),
    "nvrtcGetBundledHeadersInfo": lambda seed: seed.function((c_size_t * 8)(), None),
    # No folder can be at that path, so these write and remove nothing.
    "nvrtcInstallBundledHeaders": lambda seed: seed.function(b"/dev/null/none", 0, None),
    "nvrtcRemoveBundledHeaders": lambda seed: seed.function(b"/dev/null/none", None),
    # The default size, since a seed must not depend on the seeds before it.
    "nvrtcSetPCHHeapSize": lambda seed: seed.function(c_size_t(256 << 20)),
    **{f"nvrtcGet{name}": lambda seed, name=name: seed.output(name) for name in OUTPUTS},
    **{f"nvrtcGet{name}Size": lambda seed, name=name: seed.output_size(name) for name in OUTPUTS},
}

if __name__ == "__main__":
    exports = exported_functions(sys.argv[1]) - UNDOCUMENTED
    library = ctypes.CDLL(sys.argv[1])
    for seed in range(int(sys.argv[2]), int(sys.argv[3])):
        print(f"seed {seed}")
        calls = Seed(library, exports, seed)
        calls.run()
        if calls.has_spoiled_library:
            break
