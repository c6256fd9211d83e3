"""Takes a watched host's calls of NVRTC, which it makes through `cuda.bindings`."""

import contextlib
import ctypes
import dataclasses
import functools
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from kiln._native import Artifact
from kiln.integrations import _watch
from kiln.integrations._after_import import after_import
from kiln.integrations._host import LeftToTool, ToolCall


@dataclasses.dataclass
class _Program:
    name: bytes
    source: bytes
    artifact: Artifact | None = None


_programs: dict[int, _Program] = {}


@functools.cache
def intercept() -> None:
    """Hosts share the module, so its wrappers stay. They act only inside a watch."""
    after_import("cuda.bindings.nvrtc", _wrap)


def _wrap(nvrtc: ModuleType) -> None:
    def replace(name: str, function: Callable[..., Any], *first: object) -> None:
        real = getattr(nvrtc, name)
        setattr(nvrtc, name, functools.wraps(real)(functools.partial(function, *first, real)))

    success = nvrtc.nvrtcResult.NVRTC_SUCCESS
    replace("nvrtcCreateProgram", _create, success)
    replace("nvrtcCompileProgram", _compile, success)
    # A program with name expressions goes to NVRTC itself, and its watch reports that.
    replace("nvrtcAddNameExpression", _forget)
    replace("nvrtcDestroyProgram", _forget)
    # The user's own arch may turn a cubin into PTX, and the hosts tell them apart by content.
    for output in ("CUBIN", "PTX", "ProgramLog"):
        replace(f"nvrtcGet{output}Size", _get, success, output)
        replace(f"nvrtcGet{output}", _get, success, output)


def _create(success: object, real: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    status, handle = real(*arguments, **keywords)
    if status == success:
        _programs.pop(int(handle), None)
        if _watch.current.get() is not None and len(arguments) > 2 and arguments[2] == 0:
            _programs[int(handle)] = _Program(bytes(arguments[1]), bytes(arguments[0]))
    return status, handle


def _find(arguments: tuple[Any, ...]) -> _Program | None:
    return _programs.get(int(arguments[0] or 0)) if _programs and arguments else None


def _forget(real: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    if _find(arguments) is not None:
        del _programs[int(arguments[0])]
    return real(*arguments, **keywords)


def _compile(success: object, real: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    watch, program = _watch.current.get(), _find(arguments)
    if watch is None or program is None or keywords:
        return real(*arguments, **keywords)
    watch.saw_tool = True
    # Kiln's precompiled preambles do the work of NVRTC's own, and notice edited headers.
    flags = [bytes(flag) for flag in arguments[2] or () if flag not in (b"-pch", b"--pch")]
    call = ToolCall("nvrtc", _library(), flags, program.name, program.source, target=watch.target)
    try:
        program.artifact = watch.host.compile(call)
    except LeftToTool:
        with _client_paused():
            return real(*arguments)
    return (success,)


def _get(
    success: object, output: str, real: Callable[..., Any], *arguments: Any, **keywords: Any
) -> Any:
    program = _find(arguments)
    if program is None or (artifact := program.artifact) is None:
        return real(*arguments, **keywords)
    if output == "ProgramLog":
        data = artifact.log.encode() + b"\0"
    else:
        data = artifact.image + (b"\0" if artifact.format == "ptx" else b"")
    if len(arguments) == 1:
        return success, len(data)
    # The bindings write into `bytes` too, and TileLang counts on that.
    buffer = arguments[1]
    if not isinstance(buffer, bytes):
        buffer = (ctypes.c_char * len(buffer)).from_buffer(buffer)
    ctypes.memmove(buffer, data, min(len(data), len(buffer)))
    return (success,)


@functools.cache
def _library() -> str:
    """The bindings have loaded it by the same call."""
    from cuda.pathfinder import load_nvidia_dynamic_lib

    return str(load_nvidia_dynamic_lib("nvrtc").abs_path)


@contextlib.contextmanager
def _client_paused() -> Iterator[None]:
    """Under `kiln exec`, the real call would be offered to Kiln a second time."""
    pause = getattr(ctypes.CDLL(None), "kiln_exec_pause", lambda _: None)
    pause(1)
    try:
        yield
    finally:
        pause(0)
