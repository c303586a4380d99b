"""Writing to the terminal. Text from agents and containers stays text: no markup, no escape codes."""

from __future__ import annotations

import io
import sys
from typing import TYPE_CHECKING

from cleanstage.report.text import without_ci_commands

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
