"""A person's shell in the container."""

import os
from contextlib import AbstractContextManager

from cleanstage.container.guest.calls import Operations
from cleanstage.guest import wire


class Terminal(Operations):
    def attach(
        self, command: str | None, size: os.terminal_size | None
    ) -> AbstractContextManager[wire.Channel]:
        """A channel that is joined to a shell: on a terminal of `size`, or else on pipes."""
        lines_and_columns = (size.lines, size.columns) if size else None
        return self._open("terminal.attach", command=command, size=lines_and_columns, term="xterm-256color")

    def resize(self, size: os.terminal_size) -> None:
        self._do("terminal.resize", size=(size.lines, size.columns))

    def exit_code(self) -> int:
        """Of the shell, once its channel has ended."""
        return self._call("terminal.exit_code", int)
