"""The compiler, and options that hold for a block of code."""

import contextlib
import functools
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, Literal, overload

from kiln import _native
from kiln._errors import WrongTypeError, announce
from kiln._futures import waiter
from kiln._native import Artifact, Bundle, Explanation, Source

SourceLike = str | bytes | os.PathLike[str] | Source | Artifact
"""Text or bytes are the code itself. To name a file, pass a `pathlib.Path`."""
BatchItem = SourceLike | tuple[SourceLike, dict[str, Any]]
"""A source, perhaps with options that beat those of the call."""
TargetLike = str | Mapping[str, Any] | None
Emit = Literal["cubin", "ptx", "ltoir"] | None

_scopes: ContextVar[tuple[dict[str, Any], ...]] = ContextVar("kiln.options", default=())


@contextlib.contextmanager
def options(**values: Any) -> Iterator[None]:
    """Sets options for each compile that this thread or task starts inside the block.

    They beat the environment. An inner block beats an outer one, and a call's keywords beat both.
    """
    token = _scopes.set((*_scopes.get(), values))
    try:
        yield
    finally:
        _scopes.reset(token)


def scopes_text() -> str:
    return repr(_scopes.get())


def in_this_scope(function: Callable[..., Any]) -> Callable[..., Any]:
    """For another thread or process to call. It can be pickled if `function` can."""
    return functools.partial(_call_in, _scopes.get(), function)


def _call_in(scopes: Any, function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
    token = _scopes.set(scopes)
    try:
        return function(*args, **kwargs)
    finally:
        _scopes.reset(token)


def request(
    target: TargetLike, emit: Emit, values: dict[str, Any], defaults: dict[str, Any] | None = None
) -> "_native._Request":
    if target is not None and not isinstance(target, str):
        target = json.dumps(dict(target)) if isinstance(target, Mapping) else str(target)
    return (target or "", emit or "", defaults or {}, _scopes.get(), values)


class Compiler:
    """Owns a policy's lower layers, a cache and a pool of workers. Thread-safe and fork-safe.

    It reads kiln.toml and the environment once. Keywords are options, as docs/options.md lists
    them; those given here hold for every call. Each call releases the GIL and honours Ctrl-C.
    """

    def __init__(
        self,
        *,
        config: str | os.PathLike[str] = "",
        defaults: Mapping[str, Any] | None = None,
        environment: Mapping[str, str] | None = None,
        tvm_variables: bool = True,
        **options: Any,
    ) -> None:
        wheels = [folder for folder in sys.path if os.path.isdir(os.path.join(folder, "nvidia"))]
        self._native = _native.Compiler.create(
            os.fspath(config),
            dict(defaults or {}),
            options,
            None if environment is None else dict(environment),
            tvm_variables,
            [folder for folder in wheels if folder not in ("", os.getcwd())],
        )

    def compile(
        self, source: SourceLike, target: TargetLike = None, *, emit: Emit = None, **options: Any
    ) -> Artifact:
        """Compiles CUDA source, IR or PTX. Keywords are options, such as `arch` or `fast_math`."""
        return announce(self._native.compile(source, request(target, emit, options)))

    def compile_async(
        self, source: SourceLike, target: TargetLike = None, *, emit: Emit = None, **options: Any
    ) -> Future[Artifact]:
        """Returns at once. Cancelling the future ends the compile."""
        return waiter().start(self._native, source, request(target, emit, options))

    @overload
    def compile_many(
        self,
        sources: Iterable[BatchItem],
        target: TargetLike = None,
        *,
        emit: Emit = None,
        return_exceptions: Literal[False] = False,
        **options: Any,
    ) -> list[Artifact]: ...

    @overload
    def compile_many(
        self,
        sources: Iterable[BatchItem],
        target: TargetLike = None,
        *,
        emit: Emit = None,
        return_exceptions: Literal[True],
        **options: Any,
    ) -> list[Artifact | Exception]: ...

    def compile_many(
        self,
        sources: Iterable[BatchItem],
        target: TargetLike = None,
        *,
        emit: Emit = None,
        return_exceptions: bool = False,
        **options: Any,
    ) -> Sequence[Artifact | Exception]:
        """Compiles side by side. All are tried; then the first failure is raised, or returned."""
        results = self._native.compile_many(sources, request(target, emit, options))
        failures = [result for result in results if isinstance(result, Exception)]
        for result in results:
            if isinstance(result, Artifact):
                announce(result)
        if failures and not return_exceptions:
            raise failures[0]
        return results

    def link(
        self,
        sources: Iterable[SourceLike],
        target: TargetLike = None,
        *,
        emit: Emit = None,
        **options: Any,
    ) -> Artifact:
        """One image from any mix of source, IR, PTX, LTO IR, relocatable cubins and libraries."""
        return announce(self._native.link(sources, request(target, emit, options)))

    def bundle(
        self,
        sources: Iterable[SourceLike | Bundle],
        archs: Sequence[str] = (),
        target: TargetLike = None,
        *,
        independent: bool = False,
        **options: Any,
    ) -> Bundle:
        """Compiles or links for each arch. A `compute_` arch adds PTX as a fallback.

        With `independent`, each source becomes a module of its own. Artifacts, bundles and finished
        cubins then go in as they are.
        """
        if isinstance(archs, str):
            raise WrongTypeError("archs is a list of architectures, not str")
        if independent and not isinstance(sources, str | bytes):
            # As bytes they take a cubin's way, which reports the options that cannot reach them.
            sources = [
                Source(Bundle.join([source]).serialize(), f"input {number}")
                if isinstance(source, Artifact | Bundle)
                else source
                for number, source in enumerate(sources, 1)
            ]
        bundle = self._native.bundle(sources, archs, independent, request(target, None, options))
        for image in bundle.images:
            announce(image)
        return bundle

    def explain(
        self,
        source: SourceLike | list[SourceLike] | None = None,
        target: TargetLike = None,
        *,
        emit: Emit = None,
        **options: Any,
    ) -> Explanation:
        """Each value with its origin, the route and its flags. A list is explained as a link."""
        sources = [] if source is None else source if isinstance(source, list) else [source]
        return self._native.explain(sources, request(target, emit, options))


_shared: dict[object, tuple[bytes, Compiler]] = {}


def shared_compiler(
    tvm_variables: bool = True, defaults: tuple[tuple[str, str | None], ...] = ()
) -> Compiler:
    """The process's own compiler. A new one takes over when one of Kiln's variables changes."""
    key, variables = (tvm_variables, defaults), _native.policy_variables()
    known = _shared.get(key)
    if known is None or known[0] != variables:
        compiler = Compiler(tvm_variables=tvm_variables, defaults=dict(defaults))
        known = _shared[key] = (variables, compiler)
    return known[1]
