"""Python runs this at start-up under `kiln exec`, to install each hook once its host is there."""

import importlib.machinery
import importlib.util
import os
import sys
import zlib
from types import ModuleType

from kiln_after_import import after_import


def _install_hook(host: ModuleType) -> None:
    # TileLang brings a TVM of its own, whose callback it does not use.
    if host.__name__ == "tvm" and "tilelang" in sys.modules and "tilelang" in str(host.__file__):
        return
    try:
        importlib.import_module(f"kiln.integrations.{host.__name__}").install()
    except Exception as error:
        print(
            f"kiln: warning: the hook for {host.__name__} cannot be installed in {sys.executable}, "
            f"so Kiln's options may not reach it: {error!r}",
            file=sys.stderr,
        )


def _separate_caches() -> None:
    """A child with other variables for Kiln must not find its sibling's kernels."""
    caches = os.path.join(os.environ["KILN_EXEC_FOLDER"], "caches", "")
    policy = repr(sorted(item for item in os.environ.items() if item[0].startswith("KILN_")))
    for name, path in list(os.environ.items()):
        if path.startswith(caches):
            os.environ[name] = f"{caches}{name.lower()}-{zlib.crc32(ascii(policy).encode())}"


def _run_hidden_module() -> None:
    """Runs the sitecustomize that Python would have found without this one."""
    later = [path for path in sys.path if not os.path.exists(f"{path}/kiln_after_import.py")]
    spec = importlib.machinery.PathFinder.find_spec(__name__, later)
    if spec is not None and spec.loader is not None:
        sys.modules[__name__] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if "KILN_EXEC_FOLDER" in os.environ:
    _separate_caches()
    for _host in ("tilelang", "triton", "tvm"):
        after_import(_host, _install_hook)
_run_hidden_module()
