"""Acts on a module when something else imports it.

`kiln exec` runs a copy of this file in every Python. So it stands alone, works in Python 3.6, and
imports nothing that takes time.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    _Watch = tuple[Callable[[str], object] | None, Callable[[ModuleType], object] | None]


class _Loader:
    """Lets a module's real loader do the work, between the actions that wait for that module."""

    def __init__(self, real: "Any", watches: "list[_Watch]") -> None:
        self._real = real
        self._watches = watches

    def __getattr__(self, name: str) -> object:
        return getattr(object.__getattribute__(self, "_real"), name)

    def exec_module(self, module: "ModuleType") -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._real
        for before, _ in self._watches:
            if before is not None:
                before(module.__name__)
        self._real.exec_module(module)
        while self._watches:
            _, after = self._watches.pop(0)
            if after is not None:
                after(module)


class _Finder:
    """One for all modules, since Python asks every finder about every import."""

    def __init__(self) -> None:
        # Python 3.6 would evaluate these two annotations if they were not quoted.
        self.watches: "dict[str, list[_Watch]]" = {}  # noqa: UP037
        self._searching: "set[str]" = set()  # noqa: UP037

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        if not self.watches.get(name) or name in self._searching:
            return None
        import importlib.util

        self._searching.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching.remove(name)
        if spec is None or spec.loader is None:
            return None
        spec.loader = _Loader(spec.loader, self.watches[name])  # type: ignore[assignment]
        return spec


_finder = _Finder()


def after_import(
    name: str,
    action: "Callable[[ModuleType], object] | None" = None,
    before: "Callable[[str], object] | None" = None,
) -> "Callable[[], None]":
    """Calls `action` at once if the module is there already. Returns what cancels a later call.

    `before` gets the module's name just before its code runs.
    """
    watches, watch = _finder.watches.setdefault(name, []), (before, action)
    if name not in sys.modules:
        watches.append(watch)
        if _finder not in sys.meta_path:
            sys.meta_path.insert(0, _finder)
    elif action is not None:
        action(sys.modules[name])

    def cancel() -> None:
        watches[:] = [each for each in watches if each is not watch]

    return cancel
