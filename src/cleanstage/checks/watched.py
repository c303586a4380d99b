"""Runs a user's function in this process, and gives up on it after a time."""

import contextlib
import contextvars
import ctypes
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


class Overdue(Exception):
    def __init__(self, stack: traceback.StackSummary) -> None:
        self.stack = stack
        """Where the function was when its time ran out."""


class Watch:
    """For one call. It gets a thread of its own, which can be left behind if it is stuck in a system call."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._shields = 0
        self._over = False

    def run(self, function: Callable[[], T], seconds: float) -> T:
        """Returns or raises what the function does, or raises `Overdue`."""
        outcome: Future[T] = Future()

        def work() -> None:
            try:
                result = function()
            except BaseException as error:
                outcome.set_exception(error)
            else:
                outcome.set_result(result)
            # A thread's id is used again, so this one may not end while `_stop` aims at it.
            with self._changed:
                pass

        thread = threading.Thread(
            target=contextvars.copy_context().run, args=[work], name="check", daemon=True
        )
        thread.start()
        thread.join(seconds)
        with self._changed:
            if not outcome.done():
                stack = traceback.extract_stack(sys._current_frames()[thread.ident or 0])
                self._over = True
                self._changed.wait_for(lambda: not self._shields)
                if not outcome.done():
                    _stop(thread)
                raise Overdue(stack)
        return outcome.result()

    @contextlib.contextmanager
    def shielded(self) -> Iterator[None]:
        """For work that has its own time limit, and must neither be cut in half nor start too late."""
        with self._changed:
            if self._over:
                raise SystemExit
            self._shields += 1
        try:
            yield
        finally:
            with self._changed:
                self._shields -= 1
                self._changed.notify_all()


def _stop(thread: threading.Thread) -> None:
    """Or a loop would slow all the trials after it. `SystemExit` gets past `except Exception`."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
    )
