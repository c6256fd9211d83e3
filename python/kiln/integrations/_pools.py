"""Carries a hook and its policy into a host's pools of threads and processes."""

import concurrent.futures
import functools
import importlib
import os
from collections.abc import Callable
from typing import Any

from kiln._compiler import in_this_scope
from kiln.integrations._patches import Patches


def executors(hook: str, patches: Patches) -> dict[str, type]:
    """Replacements for the executors of `concurrent.futures`, by their names there."""

    class Threads(concurrent.futures.ThreadPoolExecutor):
        def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            return super().submit(in_this_scope(function), *args, **kwargs)

    class Processes(concurrent.futures.ProcessPoolExecutor):
        def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            job = in_another_process(hook, function) if patches else function
            return super().submit(job, *args, **kwargs)

    return {"ThreadPoolExecutor": Threads, "ProcessPoolExecutor": Processes}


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
