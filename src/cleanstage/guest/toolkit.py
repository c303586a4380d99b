"""What a suite's own tools import: `tool` and `Stores`."""

from __future__ import annotations

import os

from cleanstage.guest.errors import ToolError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from sqlite3 import Connection as SqliteConnection
    from typing import Any, TypeVar

    from cleanstage.guest.stores.postgres.client import Connection

    Function = TypeVar("Function", bound=Callable[..., Any])

marked: list[Callable[..., Any]] = []


def tool(function: Function) -> Function:
    """Makes a typed function a tool. It runs in the trial's container, as the user `service`.

    A parameter that is annotated `Stores`, or named `stores`, is handed the trial's stores.
    """
    marked.append(function)
    return function


def stores_parameter(function: Callable[..., Any]) -> str | None:
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    for name, hint in function.__annotations__.items():
        if name != "return" and (hint is Stores or str(hint).rpartition(".")[2] == "Stores"):
            return name
    code = function.__code__
    return "stores" if "stores" in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] else None


class Memory:
    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def get(self, key: str, default: Any = None) -> Any:
        value = self._call("memory_get", key=key)
        return default if value is None else value

    def put(self, key: str, value: Any) -> None:
        self._call("memory_put", key=key, value=value)

    def delete(self, key: str) -> None:
        self._call("memory_delete", key=key)

    def search(self, query: str) -> Any:
        return self._call("memory_search", query=query)


class Files:
    """The working folder, with the agent's rights: a path that the agent chose is safe to pass."""

    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def read(self, path: str) -> str:
        return str(self._call("read_file", path=path))

    def write(self, path: str, content: str) -> None:
        self._call("write_file", path=path, content=content)

    def list(self, path: str = ".") -> Any:
        return self._call("list_files", path=path)


class Stores:
    """The trial's stores. What one tool call does to a database is one transaction."""

    def __init__(self, ask: Callable[[str, dict[str, Any]], Any]) -> None:
        self._ask = ask
        self._postgres: Connection | None = None
        self._sqlite: dict[str, SqliteConnection] = {}
        self.memory = Memory(self.call)
        self.files = Files(self.call)

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """Calls any built-in tool, whether or not the agent has it. Its error is a `ToolError`."""
        return self._ask(tool, arguments)

    @property
    def postgres(self) -> Connection:
        if self._postgres is None:
            if "PGPASSWORD" not in os.environ:
                raise ToolError("This world has no PostgreSQL database")
            from cleanstage.guest.stores.postgres.client import Connection

            self._postgres = Connection(os.environ["PGUSER"], os.environ["PGPASSWORD"])
        if not self._postgres.in_transaction:
            self._postgres.execute("begin")
        return self._postgres

    def sqlite(self, name: str) -> SqliteConnection:
        """A connection of the standard library's `sqlite3`."""
        if name not in self._sqlite:
            import sqlite3

            from cleanstage.guest import layout

            self._sqlite[name] = sqlite3.connect(f"file:{layout.SQLITE}/{name}.db?mode=rw", uri=True)
        return self._sqlite[name]

    def _end_call(self, *, commit: bool) -> None:
        if self._postgres and self._postgres.in_transaction:
            try:
                self._postgres.execute("commit" if commit else "rollback")
            except OSError:
                self._postgres = None
                if commit:
                    raise
        while self._sqlite:
            _, connection = self._sqlite.popitem()
            if commit:
                connection.commit()
            connection.close()
