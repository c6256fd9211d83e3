"""Kiln's exceptions and warnings."""

import sys
import warnings
from pathlib import Path

from kiln._native import Artifact


class Error(Exception):
    """Any failure of Kiln's."""


class UsageError(Error, ValueError):
    """A bad option, target or launch."""


class WrongTypeError(UsageError, TypeError):
    """A value whose type is wrong for its place."""


class CompileError(Error):
    """The input does not compile, passes a limit, or crashes a vendor's compiler."""


class DeviceError(Error):
    """The driver reported an error."""


class KilnWarning(UserWarning):
    """An option had no effect, or a cache has trouble."""


class CompileWarning(KilnWarning):
    """The log of a compile that succeeded with warnings."""


def class_of(code: int) -> type[Error]:
    """The codes are those of support/result.h."""
    if code in (2, 3, 6, 7):
        return CompileError
    return {1: UsageError, 9: DeviceError}.get(code, Error)


def warn(message: str, category: type[KilnWarning] = KilnWarning) -> None:
    """Blames the first caller outside this package."""
    home, level, frame = str(Path(__file__).parent), 2, sys._getframe(1)
    while frame.f_back is not None and frame.f_code.co_filename.startswith(home):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def announce(artifact: Artifact, with_log: bool = True) -> Artifact:
    for message in artifact.warnings:
        warn(message)
    if with_log and "warning" in artifact.log:
        warn(artifact.log.rstrip(), CompileWarning)
    return artifact
