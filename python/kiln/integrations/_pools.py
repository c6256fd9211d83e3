"""Carries a hook and its policy into a host's pool of processes."""

import functools
import importlib
import os
from collections.abc import Callable
from typing import Any

from kiln._compiler import in_this_scope


def in_another_process(hook: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """`hook` names a module of this package. The result can be pickled if `function` can."""
    return functools.partial(_call, hook, _variables(), in_this_scope(function))


def _variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith("KILN_")}


def _call(
    hook: str, variables: dict[str, str], function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    for name in _variables().keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)
    module = importlib.import_module(f"kiln.integrations.{hook}")
    module.install()
    try:
        return function(*args, **kwargs)
    finally:
        # The pool may outlive its host's `uninstall`.
        module.uninstall()
