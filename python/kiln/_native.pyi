from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

_Size = int | tuple[int, ...] | list[int]
_Request = tuple[str, str, dict[str, Any], tuple[dict[str, Any], ...], dict[str, Any]]

version: str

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
    types: list[str]
    """Such as "pointer" or "float", for each. docs/runtime.md says where they come from."""
    grid_counts_clusters: bool

class Artifact:
    """A compiled image with its facts. Immutable."""

    image: bytes
    format: Literal["cubin", "ptx", "ltoir"]
    arch: str
    """Such as "sm_90a" for a cubin, and "compute_90a" for PTX."""
    kernels: list[KernelInfo]
    route: list[str]
    """The backends that made it, in order."""
    log: str
    """What the compilers said. A cache hit repeats it."""
    policy: str
    """The options that made it, as `name = value` lines."""
    warnings: list[str]
    """What Kiln has to say: options that had no effect, and trouble with the cache."""
    cache: Literal["off", "miss", "hit"]
    def symbol(self, name_expression: str, /) -> str:
        """The symbol of a name expression. Any other name comes back unchanged."""
    @staticmethod
    def parse(image: bytes, /) -> Artifact:
        """Reads a cubin, PTX or LTO IR from anywhere."""

class Bundle:
    """Independent modules, each with images for one or more devices."""

    modules: list[Bundle]
    images: list[Artifact]
    policy: str
    @staticmethod
    def parse(data: bytes, /) -> Bundle:
        """Also reads a fatbin, a cubin or PTX."""
    @staticmethod
    def join(parts: Iterable[Artifact | Bundle], /) -> Bundle:
        """A module for each part. A kernel that is there twice for one device is an error."""
    def serialize(self) -> bytes:
        """The bytes of its file, which `parse` and `kiln.load` read."""

class Explanation:
    """`str()` gives what `kiln explain` prints."""

    values: list[tuple[str, str, str]]
    """The name, value and origin of each option that was set, and of the arithmetic ones."""
    route: list[str]
    warnings: list[str]
    miss_reason: str
    """Why the cache did not have the result; empty if it had."""
    error: str | None
    _has_compiled: bool

class Kernel:
    """A loaded kernel, from `Module.kernel`. It is thread-safe, and keeps its module loaded."""

    info: KernelInfo
    handle: int
    """Its CUkernel. The three handles are for other libraries, and live as long as the kernel."""
    function_handle: int
    """Its CUfunction in the current context."""
    library_handle: int
    """Its CUlibrary."""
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

        An array is passed as its device pointer, and a number is converted to its parameter's type.
        The stream defaults to the current one of the first torch or CuPy array.
        """
    def prepare(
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
    ) -> PreparedLaunch:
        """Checks and converts once what `launch` does each time."""
    def occupancy(
        self, block: _Size | None = None, shared_bytes: int = 0, cluster: _Size | None = None
    ) -> Occupancy:
        """How many blocks of such a launch can run at once."""
    def suggest_block(self, shared_bytes: int = 0) -> int:
        """The block size that fills a multiprocessor best."""
    def variable(self, name: str, /) -> Memory:
        """A __device__ or __constant__ variable of this kernel's own module."""

class Occupancy:
    """What `Kernel.occupancy` returns."""

    blocks_per_multiprocessor: int
    clusters: int
    """On the whole device; 0 for a launch with no cluster."""

class PreparedLaunch:
    """It keeps its kernel loaded and its arguments alive."""

    def launch(self, stream: object = None) -> None:
        """By default on the stream that it was given, or else on its arrays' current one."""
    def set(self, index: int, value: object) -> None:
        """Replaces one argument for later launches."""

class Graph:
    """Launches that the GPU replays in order, with the arguments that they had at the start."""

    handle: int
    """Its CUgraphExec."""
    def __init__(self, launches: Iterable[PreparedLaunch]) -> None: ...
    def replay(self, stream: object = None) -> None: ...

class Module:
    """Code on the GPU, from `kiln.load`. It is unloaded when its last user goes."""

    def kernel(self, name: str, signature: str | Sequence[str] | None = None) -> Kernel:
        """By symbol, name expression or C++ name. A signature is such as "float*, int, half"."""
    def variable(self, name: str, /) -> Memory:
        """A __device__ or __constant__ variable."""

class Memory:
    """Device memory. Reads and writes wait for the work on the default stream."""

    address: int
    size: int
    __cuda_array_interface__: dict[str, Any]
    def __init__(self, size: int) -> None: ...
    def write(self, data: object, /) -> None:
        """Copies bytes, or an array on the host, to its start."""
    def read(self) -> bytes: ...

class Device:
    """A GPU, with the limits that a launch is checked against."""

    ordinal: int
    name: str
    capability: int
    """90 for an H100."""
    driver_version: int
    multiprocessors: int
    max_threads: int
    max_shared_bytes: int
    has_clusters: bool
    has_cooperative_launch: bool
    @staticmethod
    def current() -> Device: ...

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
        self,
        sources: Iterable[object],
        archs: Sequence[str],
        independent: bool,
        request: _Request,
        /,
    ) -> Bundle: ...
    def explain(self, sources: Iterable[object], request: _Request, /) -> Explanation: ...

class Completions:
    def start(
        self, number: int, compiler: Compiler, source: object, request: _Request, /
    ) -> None: ...
    def cancel(self, number: int, /) -> None: ...
    def next(self) -> tuple[int, Artifact | Exception]: ...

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
    def overrides(
        self, request: _Request, kernel: str = ""
    ) -> tuple[list[tuple[str, str]], str, list[str], bool]:
        """The options that are set, their stamp, warnings, and whether Kiln's cache is on."""

def load(code: Artifact | Bundle, /) -> Module: ...
def synchronize(stream: object = None) -> None:
    """Waits for the stream, or by default for the whole device. A kernel's fault shows here."""

def strides_by_dlpack(array: object) -> list[int] | None: ...
def encode_tensor_map(
    array: object,
    element: int,
    shape: list[int],
    box: list[int],
    strides: list[int],
    steps: list[int],
    swizzle: int,
    l2_promotion: int,
    fill_with_nan: bool,
    /,
) -> tuple[bytes, list[object]]: ...
def policy_variables() -> bytes: ...
def check_rules() -> list[str]: ...
