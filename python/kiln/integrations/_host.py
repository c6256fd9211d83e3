"""Kiln as one host uses it: its tool calls, and the identity of its policy."""

import dataclasses
import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from kiln import _compiler, _native
from kiln._errors import UsageError, warn
from kiln._native import Artifact, Explanation

ToolName = Literal["nvrtc", "nvcc", "ptxas"]


class LeftToTool(Exception):
    """Kiln does not take the call, and has counted and reported that. The real tool is to run."""


@dataclasses.dataclass(frozen=True)
class ToolCall:
    tool: ToolName
    path: str
    arguments: Sequence[bytes]
    source_name: bytes = b""
    """For nvcc and ptxas, it replaces the name of the input file."""
    source_text: bytes = b""
    environment: Mapping[bytes, bytes] | None = None
    timeout: float | None = None
    target: Mapping[str, Any] | None = None
    source_identity: str | None = None


@dataclasses.dataclass(frozen=True)
class Overrides:
    """What the user has set that can change machine code."""

    stamp: str
    """For a host's cache keys."""
    values: list[tuple[str, str]]

    def value(self, option: str, otherwise: str) -> str:
        return next((value for name, value in self.values if name == option), otherwise)


class Host:
    """A host with a cache of its own gives `probe`, which explains the smallest input of its kind.

    `reword` may make a warning more exact.
    """

    def __init__(
        self,
        name: str,
        tool: ToolName,
        probe: Callable[[Overrides], Explanation] | None = None,
        reword: Callable[[str], str] = str,
    ) -> None:
        self.name = name
        self._usual_tool = _native.Tool(tool, "", name == "TVM")
        self._probe = probe
        self._reword = reword
        self._overrides: dict[tuple[bytes, str], Overrides] = {}

    def compile(self, call: ToolCall) -> Artifact:
        """The call's own flags are the lowest layer. Raises `LeftToTool`."""
        tool = _native.Tool(call.tool, call.path, self.name == "TVM")
        defaults = {"timeout": call.timeout, "source_identity": call.source_identity}
        request = _compiler.request(call.target, None, {}, defaults)
        artifact, warnings = tool.compile(
            call.arguments, call.source_name, call.source_text, call.environment, request
        )
        for message in warnings:
            warn(self._reword(message))
        if artifact is None:
            raise LeftToTool
        return artifact

    def report_bypass(self, reason: str, target: Mapping[str, Any] | None = None) -> None:
        """Counts a compile that the host makes by itself, and reports the options that it loses."""
        for message in self._usual_tool.bypass(reason, _compiler.request(target, None, {})):
            warn(message)

    def report_unhooked(self, reason: str, target: Mapping[str, Any] | None = None) -> None:
        """The same for a compile that `kiln exec` would see by itself, though not its target."""
        if target or "KILN_EXEC_FOLDER" not in os.environ:
            self.report_bypass(reason, target)

    def overrides(self) -> Overrides:
        """Cheap enough for each launch. The first call under a policy reports what has no effect,
        since the host's own cache may answer every compile."""
        key = (_native.policy_variables(), _compiler.scopes_text())
        if (overrides := self._overrides.get(key)) is None:
            if len(self._overrides) > 64:
                self._overrides.clear()
            overrides = self._overrides[key] = self._read_overrides()
        return overrides

    def overrides_for(self, kernel: str, source_identity: str | None) -> Overrides:
        """The same with the rules applied, for a kernel that is about to be compiled."""
        overrides = self.overrides()
        if not any(name.startswith("kernel.") for name, _ in overrides.values):
            return overrides
        request = _compiler.request(None, None, {}, {"source_identity": source_identity})
        return Overrides(overrides.stamp, self._usual_tool.overrides(request, kernel)[0])

    def _read_overrides(self) -> Overrides:
        request = _compiler.request(None, None, {})
        values, stamp, warnings, uses_cache = self._usual_tool.overrides(request)
        overrides = Overrides(stamp if uses_cache else uuid.uuid4().hex, values)
        if values and self._probe is not None:
            explanation = self._probe(overrides)
            warnings = explanation.warnings
            if explanation.error and explanation._has_compiled:  # So the error is that of `strict`.
                raise UsageError(self._reword(explanation.error))
        for message in warnings:
            warn(self._reword(message))
        return overrides
