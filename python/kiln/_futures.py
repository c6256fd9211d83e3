"""Completes the futures of asynchronous compiles, on one thread for the whole process."""

import atexit
import itertools
import os
import threading
from concurrent.futures import Future

from kiln import _native
from kiln._errors import announce
from kiln._native import Artifact


class _Waiter:
    def __init__(self) -> None:
        self._completions = _native.Completions()
        self._numbers = itertools.count()
        # A compiler's destructor waits for its compiles, so each is kept until its own have ended.
        self._running: dict[int, tuple[Future[Artifact], _native.Compiler]] = {}
        self._thread = threading.Thread(target=self._complete, name="kiln", daemon=True)
        self._lock = threading.Lock()

    def start(
        self, compiler: _native.Compiler, source: object, request: "_native._Request"
    ) -> Future[Artifact]:
        with self._lock:
            number = next(self._numbers)
            if number == 0:
                self._thread.start()
        future: Future[Artifact] = Future()
        self._running[number] = (future, compiler)
        try:
            self._completions.start(number, compiler, source, request)
        except Exception:
            del self._running[number]
            raise
        future.add_done_callback(lambda _: self._completions.cancel(number))
        return future

    def cancel_all(self) -> None:
        for future, _ in list(self._running.values()):
            future.cancel()

    def _complete(self) -> None:
        while True:
            self._resolve(*self._completions.next())

    def _resolve(self, number: int, result: Artifact | Exception) -> None:
        future, _ = self._running.pop(number)
        if not future.set_running_or_notify_cancel():
            return
        if isinstance(result, Exception):
            future.set_exception(result)
            return
        try:
            announce(result)
        except Warning as error:  # The program has turned warnings into errors.
            future.set_exception(error)
        else:
            future.set_result(result)


_waiters: dict[int, _Waiter] = {}


def waiter() -> _Waiter:
    """A child of fork() has none of its parent's threads, so each process has its own."""
    return _waiters.get(os.getpid()) or _waiters.setdefault(os.getpid(), _Waiter())


@atexit.register
def _cancel_at_exit() -> None:
    if os.getpid() in _waiters:
        waiter().cancel_all()
