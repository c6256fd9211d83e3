"""Keeps a host's caches apart by policy. With an empty stamp, all is the host's own."""

import hashlib
import re
from collections.abc import Callable
from typing import Any

_SUFFIX = re.compile(r"-kiln-(\w+)$")


def with_stamp(key: str, stamp: str) -> str:
    return f"{key}-kiln-{stamp}" if stamp else key


def stamp_of(key: str) -> str:
    """The stamp that `with_stamp` has added."""
    found = _SUFFIX.search(key)
    return found[1] if found else ""


def without_stamp(key: str) -> str:
    return _SUFFIX.sub("", key)


def digest_with_stamp(digest: str, stamp: str) -> str:
    """For a key that must remain a SHA-256 digest."""
    return hashlib.sha256(with_stamp(digest, stamp).encode()).hexdigest() if stamp else digest


def cache_for_each_policy(
    name: str, current_stamp: Callable[[], str], make_like: Callable[[Any], object]
) -> property:
    """Replaces an attribute that holds a cache. `make_like` makes an empty one like the host's."""

    def get(owner: object) -> object:
        own = vars(owner)[name]
        if not (stamp := current_stamp()):
            return own
        caches = vars(owner).setdefault(f"_kiln{name}", {})
        return caches[stamp] if stamp in caches else caches.setdefault(stamp, make_like(own))

    def replace(owner: object, cache: object) -> None:
        vars(owner)[name] = cache
        vars(owner).pop(f"_kiln{name}", None)

    return property(get, replace)
