"""Changes to a host that can be undone."""

import functools
import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from kiln._errors import warn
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

    def wrap(self, owner: object, name: str, wrapper: Callable[..., Any]) -> None:
        """Replaces a function or any kind of method. It becomes `wrapper`'s first argument."""
        found = inspect.getattr_static(owner, name)
        is_decorated = isinstance(found, staticmethod | classmethod)
        own = found.__func__ if is_decorated else getattr(owner, name)
        wrapped = functools.wraps(own)(lambda *args, **kwargs: wrapper(own, *args, **kwargs))
        self.set(owner, name, type(found)(wrapped) if is_decorated else wrapped)

    def wrap_after_import(self, module_name: str, path: str, wrapper: Callable[..., Any]) -> None:
        """`path` is FUNCTION or CLASS.METHOD. A release that lacks it is reported."""

        def patch(module: ModuleType) -> None:
            owner_name, _, name = path.rpartition(".")
            owner = getattr(module, owner_name, None) if owner_name else module
            if hasattr(owner, name):
                self.wrap(owner, name, wrapper)
            else:
                warn(f"Kiln's options may not reach every compile: {module_name} has no {path}")

        self.after_import(module_name, patch)

    def register(self, name: str, function: Callable[..., object]) -> None:
        """Puts `function` in TVM's registry. Its first argument is the function it replaces."""
        import tvm_ffi

        old = tvm_ffi.get_global_func(name)
        tvm_ffi.register_global_func(name, lambda *args: function(old, *args), override=True)
        self._undo.append(lambda: tvm_ffi.register_global_func(name, old, override=True))

    def after_import(self, module: str, patch: Callable[[ModuleType], object]) -> None:
        self._undo.append(after_import(module, functools.partial(self._once_complete, patch)))

    def _once_complete(self, patch: Callable[[ModuleType], object], module: ModuleType) -> None:
        """Under `kiln exec`, a hook is installed in the middle of the imports that reach its host.

        Those modules have not defined their classes yet. Python marks the end of an import only by
        clearing `_initializing` in the module's spec, so this watches for that.
        """
        spec: Any = module.__spec__
        if not getattr(spec, "_initializing", False):
            patch(module)
            return
        base, is_wanted = type(spec), [True]
        self._undo.append(is_wanted.clear)

        def set_attribute(_: object, name: str, value: object) -> None:
            if name != "_initializing":
                object.__setattr__(spec, name, value)
                return
            spec.__class__ = base
            setattr(spec, name, value)
            if is_wanted and sys.modules.get(spec.name) is module:  # Unless the import has failed.
                patch(module)

        spec.__class__ = type(base.__name__, (base,), {"__setattr__": set_attribute})

    def undo(self) -> None:
        while self._undo:
            self._undo.pop()()
