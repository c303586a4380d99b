"""Writing to the terminal. Text from agents and containers stays text: no markup, no escape codes."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cleanstage.report.text import visible, without_ci_commands
from cleanstage.watcher import Watcher

if TYPE_CHECKING:
    from rich.console import Console

_REMEMBERED = 200


class _LogStream(io.TextIOWrapper):
    """Breaks the commands of CI runners here, as only here is it known where a printed line starts."""

    _line = ""
    """What has been written of the current line, as a command may come in two writes."""

    def write(self, text: str) -> int:
        known = len(self._line)
        safe = without_ci_commands(self._line + text)
        super().write(safe[known:])
        line = safe.rpartition("\n")[2].lstrip()
        if len(line) > _REMEMBERED:
            line = f"more{line[-_REMEMBERED:]}"
        self._line = line
        return len(text)


def guard_streams() -> None:
    """From here on, nothing that is printed can be a command, or fail for want of a character."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if type(stream) is io.TextIOWrapper:
            guarded = _LogStream(
                stream.buffer,
                stream.encoding,
                errors="backslashreplace",
                line_buffering=stream.line_buffering,
                write_through=stream.write_through,
            )
            setattr(sys, name, guarded)


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup. Style with `rich.text.Text`, and pass foreign text to `visible`."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 160
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


class _Activity(Watcher):
    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show

    def doing(self, what: str) -> None:
        self._show(visible(what))

    def note(self, text: str) -> None:
        self.doing(text)

    def waiting(self, why: str) -> None:
        self.doing(why)


@contextmanager
def activity() -> Iterator[Watcher]:
    """Shows what slow set-up is doing, on stderr: as a spinner in a terminal, else line by line."""
    if not sys.stderr.isatty():
        yield _Activity(lambda text: print(text, file=sys.stderr, flush=True))
        return
    from rich.text import Text

    with console(stderr=True).status("Starting") as status:
        yield _Activity(lambda text: status.update(Text(text)))
