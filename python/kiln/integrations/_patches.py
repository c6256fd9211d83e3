"""Changes to a host that can be undone."""

from collections.abc import Callable
from types import ModuleType

from kiln.integrations._after_import import after_import

_ABSENT = object()


class Patches:
    """They are undone in reverse."""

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

    def after_import(self, module: str, patch: Callable[[ModuleType], object]) -> None:
        self._undo.append(after_import(module, patch))

    def undo(self) -> None:
        while self._undo:
            self._undo.pop()()
