"""Runs a user's function in this process, and gives up on it after a time."""

import contextlib
import contextvars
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
    """For one call. It gets a thread of its own, which is left behind when its time is over.

    No exception is thrown into that thread: while one waits for a blocked thread, Python 3.11 sends every
    other thread that is being traced, as by coverage or a debugger, into an endless loop.
    """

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

        thread = threading.Thread(
            target=contextvars.copy_context().run, args=[work], name="check", daemon=True
        )
        thread.start()
        thread.join(seconds)
        frame = sys._current_frames().get(thread.ident or 0)
        if outcome.done():
            return outcome.result()
        stack = traceback.extract_stack(frame)
        with self._changed:
            self._over = True
            self._changed.wait_for(lambda: not self._shields)
        raise Overdue(stack)

    @contextlib.contextmanager
    def shielded(self) -> Iterator[None]:
        """For work that has its own time limit, and must neither be cut in half nor start too late."""
        with self._changed:
            if self._over:
                raise SystemExit  # which gets past `except Exception`
            self._shields += 1
        try:
            yield
        finally:
            with self._changed:
                self._shields -= 1
                self._changed.notify_all()
