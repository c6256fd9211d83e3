"""What the integrations share: a compiler, the identity of its policy, and undoable patches."""

import hashlib
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kiln import _compiler
from kiln._errors import CompileError, UsageError, announce, warn
from kiln._native import Artifact, Source

_ABSENT = object()
_NOT_THE_USERS = ("the default", "the host's defaults", "the target")


class Patches:
    """Changes to a host, undone in reverse."""

    def __init__(self) -> None:
        self._undo: list[Callable[[], object]] = []

    def __bool__(self) -> bool:
        return bool(self._undo)

    def set(self, owner: object, name: str, value: object) -> None:
        old = vars(owner).get(name, _ABSENT)
        setattr(owner, name, value)
        if old is _ABSENT:
            self._undo.append(lambda: delattr(owner, name))
        else:
            self._undo.append(lambda: setattr(owner, name, old))

    def register(self, name: str, function: Callable[..., object]) -> None:
        """Puts `function` in TVM's registry. Its first argument is the function it replaces."""
        import tvm_ffi

        old = tvm_ffi.get_global_func(name)
        tvm_ffi.register_global_func(name, lambda *args: function(old, *args), override=True)
        self._undo.append(lambda: tvm_ffi.register_global_func(name, old, override=True))

    def undo(self) -> None:
        while self._undo:
            self._undo.pop()()


@dataclass(frozen=True)
class Toggles:
    """What the user has set that can change machine code."""

    stamp: str
    """For a host's cache keys. It also changes with the tools."""
    values: list[tuple[str, str, str]]
    strict: bool

    def value(self, option: str, otherwise: str) -> str:
        return next((value for name, value, _ in self.values if name == option), otherwise)


class Host:
    """Kiln, as one host uses it.

    `probe` is the smallest input of the kind that it hands over, and `flags` pick its usual route.
    """

    def __init__(
        self, name: str, probe: Source, flags: dict[str, Any] | None = None, **defaults: str | None
    ) -> None:
        self._name = name
        self._probe = probe
        self._flags = flags
        self._defaults = tuple(defaults.items())
        self._toggles: dict[tuple[_compiler.Compiler, str], Toggles] = {}

    def _shared(self) -> _compiler.Compiler:
        return _compiler.shared_compiler(self._name == "TVM", self._defaults)

    def compile(self, source: Source, arch: str, defaults: dict[str, Any]) -> Artifact:
        """The host's flags are the lowest layer. Its arch is the target's."""
        request = _compiler.request({"arch": arch}, None, {}, defaults)
        # Hosts do not show the warnings about the code that they generate.
        return announce(self._shared()._native.compile(source, request), with_log=False)

    def toggles(self) -> Toggles:
        """Cheap enough for each launch. The first call under a policy reports what has no effect,
        since the host's own cache may answer every compile."""
        key = (self._shared(), _compiler.scopes_text())
        if key not in self._toggles:
            if len(self._toggles) > 64:
                self._toggles.clear()
            self._toggles[key] = self._read_toggles(key[0])
        return self._toggles[key]

    def _read_toggles(self, compiler: _compiler.Compiler) -> Toggles:
        request = _compiler.request("sm_80", None, {}, self._flags)
        values = compiler._native.explain([self._probe], request).values
        given = [value for value in values if not value[2].endswith(_NOT_THE_USERS)]
        try:
            probe = announce(compiler._native.compile(self._probe, request), with_log=False)
        except CompileError:  # The options need the host's own source, such as its headers.
            return Toggles(uuid.uuid4().hex, given, False)
        # An option that the probe's route did not use may still act on the host's own source.
        shaping = {line.partition(" = ")[0] for line in probe.policy.splitlines()} | {"arch"}
        shaping |= {warning.partition("=")[0] for warning in probe.warnings}
        toggles = [value for value in given if value[0] in shaping]
        # Only Kiln's cache notices an edited header. A stamp that never repeats leaves it to that.
        reads_files = any(name in ("include_path", "pre_include") for name, *_ in toggles)
        identity = repr([value[:2] for value in toggles]).encode() + probe.image
        return Toggles(
            uuid.uuid4().hex
            if reads_files or probe.cache == "off"
            else hashlib.sha256(identity).hexdigest(),
            toggles,
            any(value[:2] == ("strict", "true") for value in given),
        )

    def report_bypass(self, reason: str, handled: tuple[str, ...] = ()) -> None:
        """The host compiles this one itself. It knows the `handled` variables, and no others."""
        toggles = self.toggles()
        lost = [
            f"{name}={value} (from {origin})"
            for name, value, origin in toggles.values
            if not origin.endswith(handled) and ", from " not in origin
        ]
        message = f"{', '.join(lost)} has no effect: {reason} goes to {self._name}'s own path"
        if lost and toggles.strict:
            raise UsageError(message)
        if lost:
            warn(message)


CUDA_PROBE = Source('extern "C" __global__ void probe() {}', "probe.cu")
