"""Acts on a module once something else has imported it.

`kiln exec` puts a copy of this file into Pythons that may not have Kiln, so it stands alone.
"""

from __future__ import annotations

import contextlib
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType


class _Watcher:
    """Both the finder and the loader of one module. The real ones do the work."""

    def __init__(self, name: str, action: Callable[[ModuleType], object]) -> None:
        self._name = name
        self._action = action
        self._is_searching = False

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is None or spec.loader is None:
            return None
        self._loader, spec.loader = spec.loader, self  # type: ignore[assignment]
        return spec

    def __getattr__(self, name: str) -> object:
        if name in ("_loader", "find_distributions", "invalidate_caches"):
            raise AttributeError(name)
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self.stop()
        self._action(module)

    def stop(self) -> None:
        with contextlib.suppress(ValueError):
            sys.meta_path.remove(self)


def after_import(name: str, action: Callable[[ModuleType], object]) -> Callable[[], None]:
    """Calls `action` at once if the module is there already. Returns what cancels a later call."""
    watcher = _Watcher(name, action)
    if name in sys.modules:
        action(sys.modules[name])
    else:
        sys.meta_path.insert(0, watcher)
    return watcher.stop
