"""What the host asks of SQLite."""

from __future__ import annotations

from cleanstage.guest.errors import ToolError
from cleanstage.guest.stores.sqlite.store import connect, plain
from cleanstage.guest.system import commands

_ALLOWED = (19, 20, 21, 31, 33)  # the authorizer's actions: pragma, read, select, function, recursive


def query(name: str, query: str, seconds: float, max_rows: int) -> dict[str, object]:
    """A check's query, which can only read. Returns `rows`, with one more than asked for, or `error`."""

    def read() -> list[list[object]]:
        connection = connect(name)
        connection.execute("pragma query_only = on")
        # Reading a table-valued pragma or a virtual table asks for leave to update the schema's own table.
        connection.set_authorizer(
            lambda action, table, *_: int(action not in _ALLOWED and table != "sqlite_master")
        )
        return [list(map(plain, row)) for row in connection.execute(query).fetchmany(max_rows + 1)]

    try:
        return {"rows": commands.call_as("service", read, seconds=seconds)}
    except ToolError as error:
        return {"error": str(error)}
