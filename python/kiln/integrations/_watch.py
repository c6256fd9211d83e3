"""Lets a host prepare its compile as always, and takes only its call of the vendor's tool.

So Kiln has the flags and the toolkit that the host really uses, on any release.
"""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any

from kiln.integrations._host import Host


@dataclasses.dataclass
class Watch:
    """One compile of a host."""

    host: Host
    source_name: str = ""
    """Replaces the name of a temporary file."""
    target: Mapping[str, Any] | None = None
    cubin_serves_as_fatbin: bool = False
    source_identity: str | None = None
    """For a host whose input to the tool changes with the policy."""
    saw_tool: bool = False


current: ContextVar[Watch | None] = ContextVar("kiln.watch", default=None)


@contextlib.contextmanager
def watching(watch: Watch) -> Iterator[None]:
    """Reports a host that ends the block without a call that Kiln saw."""
    token = current.set(watch)
    try:
        yield
    finally:
        current.reset(token)
    if not watch.saw_tool:
        reason = f"this release of {watch.host.name} compiles in a way that Kiln does not know"
        watch.host.report_bypass(reason, watch.target)
