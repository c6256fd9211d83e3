"""A replacement for the module `subprocess`, through which a watched host runs nvcc or ptxas."""

import os
import shutil
import subprocess
import time
from types import SimpleNamespace
from typing import Any

from kiln._errors import CompileError
from kiln.integrations import _watch
from kiln.integrations._host import LeftToTool, ToolCall, ToolName

_KNOWN_KEYWORDS = {"stdout", "stderr", "env", "text", "close_fds"}


def subprocess_for(tool: ToolName) -> SimpleNamespace:
    """Other programs, and calls outside a watch, go to the real module."""

    def is_tools(command: object, keywords: dict[str, Any]) -> bool:
        return (
            _watch.current.get() is not None
            and isinstance(command, list)
            and (tool in os.path.basename(command[0]) or tool == "ptxas")
            and "-o" in command
            and keywords.keys() <= _KNOWN_KEYWORDS
        )

    def popen(command: Any, *more: Any, **keywords: Any) -> Any:
        if more or not is_tools(command, keywords):
            return subprocess.Popen(command, *more, **keywords)
        return _Process(tool, command, keywords)

    def run(command: Any, **given: Any) -> Any:
        keywords = dict(given)
        keywords.pop("check", None)  # Where Kiln fails, it raises in any case.
        timeout = keywords.pop("timeout", None)
        if keywords.pop("capture_output", False):
            keywords |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if not is_tools(command, keywords):
            return subprocess.run(command, **given)
        process = _Process(tool, command, keywords)
        streams = process.offer(timeout)
        if streams is None:
            given["env"] = process.real_environment()
            return subprocess.run(command, **given)
        return subprocess.CompletedProcess(command, 0, *streams)

    return SimpleNamespace(**vars(subprocess) | {"Popen": popen, "run": run})


class _Process:
    """Does nothing until `communicate`, which brings the time limit."""

    def __init__(self, tool: ToolName, command: list[str], keywords: dict[str, Any]) -> None:
        self._tool = tool
        self._command = command
        self._keywords = keywords
        self._real: subprocess.Popen[Any] | None = None
        self._status: int | None = None

    def real_environment(self) -> dict[str, str]:
        """With the variable that keeps `kiln exec` from offering the call to Kiln again."""
        return {**(self._keywords.get("env") or os.environ), "KILN_EXEC_OFFERED": "1"}

    def offer(self, timeout: float | None) -> tuple[Any, Any] | None:
        """What the tool would have printed into pipes; None if it must run itself."""
        watch = _watch.current.get()
        assert watch is not None
        watch.saw_tool = True
        given = self._keywords.get("env") or os.environ
        path = shutil.which(self._command[0], path=given.get("PATH"))
        if path is None:
            return None
        arguments = [os.fsencode(word) for word in self._command[1:]]
        if watch.cubin_serves_as_fatbin:
            arguments = [b"--cubin" if word == b"--fatbin" else word for word in arguments]
        call = ToolCall(
            self._tool,
            os.path.abspath(path),
            arguments,
            watch.source_name.encode(),
            environment={os.fsencode(name): os.fsencode(value) for name, value in given.items()},
            timeout=timeout,
            target=watch.target,
            source_identity=watch.source_identity,
        )
        began = time.monotonic()
        try:
            return self._print(watch.host.compile(call).log)
        except LeftToTool:
            return None
        except CompileError:
            if timeout is None or time.monotonic() - began < timeout:
                raise
            self._status = -9
            raise subprocess.TimeoutExpired(self._command, timeout) from None

    def _print(self, log: str) -> tuple[Any, Any]:
        """Both tools print to standard error."""
        data = log if self._keywords.get("text") else log.encode()
        stdout, stderr = self._keywords.get("stdout"), self._keywords.get("stderr")
        stream = stdout if stderr == subprocess.STDOUT else stderr
        if stream not in (subprocess.PIPE, subprocess.DEVNULL):
            number = 2 if stream is None else stream if isinstance(stream, int) else stream.fileno()
            os.write(number, log.encode())
        merged = data if stderr == subprocess.STDOUT else data[:0]
        return (
            merged if stdout == subprocess.PIPE else None,
            data if stderr == subprocess.PIPE else None,
        )

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[Any, Any]:
        if self._status is not None:
            return self._print("")
        if self._real is None and (streams := self.offer(timeout)) is not None:
            self._status = 0
            return streams
        return self._start().communicate(input, timeout)

    @property
    def returncode(self) -> int | None:
        return self._status if self._real is None else self._real.returncode

    def kill(self) -> None:
        if self._real is not None:
            self._real.kill()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._start(), name)

    def _start(self) -> "subprocess.Popen[Any]":
        if self._real is None:
            keywords: dict[str, Any] = self._keywords | {"env": self.real_environment()}
            self._real = subprocess.Popen(self._command, **keywords)
        return self._real

    def __enter__(self) -> "_Process":
        return self

    def __exit__(self, *details: Any) -> None:
        if self._real is not None:
            self._real.__exit__(*details)
