from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

_Size = int | tuple[int, ...] | list[int]
_Request = tuple[str, str, dict[str, Any], tuple[dict[str, Any], ...], dict[str, Any]]

class Source:
    """One input. Its format is told by its content, and by the name's extension on doubt."""

    def __init__(
        self,
        text: str | bytes,
        name: str = "kernel",
        *,
        headers: dict[str, str] = ...,
        name_expressions: Sequence[str] = (),
    ) -> None: ...
    @property
    def name(self) -> str: ...

class KernelInfo:
    """Read from the image alone. PTX has no registers, shared or local bytes yet."""

    name: str
    registers: int
    shared_bytes: int
    local_bytes: int
    launch_bounds: tuple[int, int, int] | None
    cluster: tuple[int, int, int] | None
    params: list[tuple[int, int]]
    """The offset and the size of each."""

class Artifact:
    """A compiled image with its facts. Immutable."""

    image: bytes
    format: Literal["cubin", "ptx", "ltoir"]
    arch: str
    kernels: list[KernelInfo]
    route: list[str]
    log: str
    policy: str
    warnings: list[str]
    cache: Literal["off", "miss", "hit"]
    def symbol(self, name_expression: str, /) -> str: ...

class Bundle:
    """Images for several devices."""

    images: list[Artifact]
    policy: str
    @staticmethod
    def parse(data: bytes, /) -> Bundle:
        """Also reads a fatbin, a cubin or PTX."""
    def serialize(self) -> bytes: ...

class Explanation:
    """`str()` gives what `kiln explain` prints."""

    values: list[tuple[str, str, str]]
    """The name, value and origin of each option that was set, and of the arithmetic ones."""
    route: list[str]
    warnings: list[str]
    error: str | None

class Kernel:
    info: KernelInfo
    def launch(
        self,
        *arguments: object,
        grid: _Size,
        block: _Size | None = None,
        shared_bytes: int = 0,
        stream: object = None,
        cluster: _Size | None = None,
        cooperative: bool = False,
        programmatic: bool = False,
        priority: int | None = None,
    ) -> None:
        """Checks and launches. The block defaults to the kernel's launch bounds.

        An array is passed as its device pointer. An int or a float takes the parameter's size and
        keeps its kind, so write 2.0 for a float parameter. The stream defaults to the current one
        of the first torch or CuPy array.
        """

class Module:
    def kernel(self, name: str, /) -> Kernel:
        """By symbol or by name expression."""

class Compiler:
    @staticmethod
    def create(
        config: str,
        defaults: dict[str, Any],
        options: dict[str, Any],
        environment: dict[str, str] | None,
        tvm_variables: bool,
        toolkit_hints: list[str],
    ) -> Compiler: ...
    def compile(self, source: object, request: _Request, /) -> Artifact: ...
    def compile_many(
        self, sources: Iterable[object], request: _Request, /
    ) -> list[Artifact | Exception]: ...
    def link(self, sources: Iterable[object], request: _Request, /) -> Artifact: ...
    def bundle(
        self, sources: Iterable[object], archs: Sequence[str], request: _Request, /
    ) -> Bundle: ...
    def explain(self, sources: Iterable[object], request: _Request, /) -> Explanation: ...

class Tool:
    """A vendor's tool, as one host calls it."""

    def __init__(
        self, name: Literal["nvrtc", "nvcc", "ptxas"], path: str, tvm_variables: bool, /
    ) -> None: ...
    def compile(
        self,
        arguments: Sequence[bytes],
        source_name: bytes,
        source_text: bytes,
        environment: Mapping[bytes, bytes] | None,
        request: _Request,
        /,
    ) -> tuple[Artifact | None, list[str]]:
        """With its warnings. Without an artifact, the real tool is to run."""
    def bypass(self, reason: str, request: _Request, /) -> list[str]:
        """Counts a compile that goes around Kiln, and returns the warnings."""
    def toggles(
        self, request: _Request, /
    ) -> tuple[list[tuple[str, str]], str, list[str], bool, bool]:
        """The options that are set, their stamp, warnings, and the values of strict and cache."""

def load(code: Artifact | Bundle, /) -> Module: ...
def policy_variables() -> bytes: ...
