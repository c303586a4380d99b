"""Writing to the terminal. Text from agents and containers stays text: no markup, no escape codes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cleanstage.report.text import visible

if TYPE_CHECKING:
    from rich.console import Console


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup. Style with `rich.text.Text`, and pass foreign text to `visible`."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 160
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


@contextmanager
def activity() -> Iterator[Callable[[str], None]]:
    """Shows what slow set-up is doing, on stderr: as a spinner in a terminal, else line by line."""
    if not sys.stderr.isatty():
        yield lambda doing: print(visible(doing), file=sys.stderr, flush=True)
        return
    from rich.text import Text

    with console(stderr=True).status("Starting") as status:
        yield lambda doing: status.update(Text(visible(doing)))
