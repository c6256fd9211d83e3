"""Makes a shared library that has its own C++ runtime use the process's operator new and delete.

Strings and vectors cross Kiln's API, so one side frees what the other has allocated. A host may
have replaced those operators, and a linked-in runtime would not notice.
"""

load("@kiln_conda//:found.bzl", "HAVE_CONDA")

_LIBRARY = ["//tools/install:libhost_allocator.so"] if HAVE_CONDA else []

HOST_ALLOCATOR = struct(
    inputs = _LIBRARY,
    linkopts = ["$(location %s)" % label for label in _LIBRARY],
)
