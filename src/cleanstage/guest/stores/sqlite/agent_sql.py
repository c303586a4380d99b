"""The `sql` tool on SQLite."""

from __future__ import annotations

from _sqlite3 import complete_statement

from cleanstage.guest.errors import ToolError
from cleanstage.guest.state import state
from cleanstage.guest.stores.sqlite.store import connect, plain
from cleanstage.guest.system import commands
from cleanstage.guest.tools.sql import table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_ATTACH = 24  # the authorizer's action


def run(database: str, query: str) -> dict[str, object]:
    return dict(commands.call_as("service", lambda: _run(database, query), seconds=state.call_seconds()))


def _run(database: str, query: str) -> dict[str, object]:
    connection = connect(database)
    # A plain `vacuum` attaches a database without a name.
    connection.set_authorizer(lambda action, file, *_: int(action == _ATTACH and file != ""))
    result = table([], iter(()), 0)
    for statement in _statements(query):
        cursor = connection.execute(statement)
        columns = [column[0] for column in cursor.description or ()]
        if columns or cursor.rowcount >= 0:
            rows = (tuple(map(plain, row)) for row in cursor)
            result = table(columns, rows, None if columns else cursor.rowcount)
    if connection.in_transaction:
        raise ToolError("Rolled back: in SQLite a transaction must end in the call that begins it")
    connection.close()
    return result


def _statements(script: str) -> Iterator[str]:
    statement = ""
    for piece in script.split(";"):
        statement += f"{piece};"
        if complete_statement(statement):
            yield statement
            statement = ""
    yield statement[:-1]
