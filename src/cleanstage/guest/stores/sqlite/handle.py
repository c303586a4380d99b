"""`stores.sqlite(name)` in a suite's own tools."""

from __future__ import annotations

import sqlite3

from cleanstage.guest.stores.sqlite import file_of
from cleanstage.guest.tools.custom.api import Handle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Databases(Handle):
    def __init__(self, call: Callable[..., Any]) -> None:
        super().__init__(call)
        self._connections: dict[str, sqlite3.Connection] = {}

    def __call__(self, name: str) -> sqlite3.Connection:
        """A connection that lasts until the tool returns."""
        if name not in self._connections:
            self._connections[name] = sqlite3.connect(f"file:{file_of(name)}?mode=rw", uri=True)
        return self._connections[name]

    def end_call(self, *, commit: bool) -> None:
        while self._connections:
            _, connection = self._connections.popitem()
            if commit:
                connection.commit()
            connection.close()


HANDLE = Databases
