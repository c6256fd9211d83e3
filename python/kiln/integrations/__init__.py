"""Routes a host compiler's compiles through Kiln: `install()` and `uninstall()` in each module.

A module imports its host only when it is installed.
"""

from kiln.integrations import tilelang, triton, tvm

__all__ = ["tilelang", "triton", "tvm"]
