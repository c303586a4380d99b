from __future__ import annotations

import threading
import time

from cleanstage.guest import records
from cleanstage.guest.errors import GuestError, ToolError
from cleanstage.guest.state import state
from cleanstage.guest.system import commands, processes
from cleanstage.guest.tools import dispatch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from cleanstage.guest.stores.postgres.client import Connection
    from cleanstage.guest.stores.postgres.server import Server

_SQLITE_ATTACH = 24
_lock = threading.Lock()
# One session for the whole trial, so that a transaction may span calls.
_session: list[Connection] = []
_abandoned: list[Connection] = []


def sql(query: str, db: str | None = None) -> dict[str, object]:
    """Runs SQL, and returns the columns, rows and row count of its last statement.

    Args:
        query: One statement, or several with semicolons between them.
        db: The name of a SQLite database. Leave it out for the main database.
    """
    names = state.world["stores"].get("sqlite", {}).get("names", [])
    if "postgres" in state.stores and db not in names and db in (None, "", "postgres"):
        from cleanstage.guest.stores.postgres.store import server

        with _lock:
            return _on_postgres(server(), query)
    name = db or (names[0] if len(names) == 1 else None)
    if name not in names:
        main = " Leave `db` out for PostgreSQL." if "postgres" in state.stores else ""
        raise ToolError(f"No SQLite database {db!r}. There are: {', '.join(names) or 'none'}.{main}")
    from cleanstage.guest.stores.sqlite import store as sqlite

    def on_sqlite() -> dict[str, object]:
        connection = sqlite.connect(str(name))
        # A plain `vacuum` attaches a database without a name.
        connection.set_authorizer(lambda action, file, *_: int(action == _SQLITE_ATTACH and file != ""))
        result = _table([], iter(()), 0)
        for statement in _statements(query):
            cursor = connection.execute(statement)
            columns = [column[0] for column in cursor.description or ()]
            if columns or cursor.rowcount >= 0:
                rows = (tuple(map(sqlite.plain, row)) for row in cursor)
                result = _table(columns, rows, None if columns else cursor.rowcount)
        if connection.in_transaction:
            raise ToolError("Rolled back: in SQLite a transaction must end in the call that begins it")
        connection.close()
        return result

    return dict(commands.call_as("service", on_sqlite, seconds=state.call_seconds()))


def _statements(script: str) -> Iterator[str]:
    from _sqlite3 import complete_statement

    statement = ""
    for piece in script.split(";"):
        statement += f"{piece};"
        if complete_statement(statement):
            yield statement
            statement = ""
    yield statement[:-1]


def _table(columns: list[str], found: Iterator[tuple[Any, ...] | None], count: int | None) -> dict[str, Any]:
    """Reads all the rows, and keeps those that fit a tool's result. None begins another statement's."""
    rows: list[tuple[Any, ...]] = []
    size = total = 0
    for row in found:
        if row is None:
            rows, size, total = [], 0, 0
            continue
        total += 1
        if size <= dispatch.MAX_RESULT // 2:
            size += len(records.as_text(row)) + len(row)
            rows += [row] if size <= dispatch.MAX_RESULT // 2 else []
    cut = {"rows_dropped": total - len(rows)} if total > len(rows) else {}
    return {"columns": columns, "rows": rows, "rowcount": total if count is None else count, **cut}


def _on_postgres(server: Server, query: str) -> dict[str, object]:
    if not _session:
        server.wait()  # a server that is down is an outage, but a login that the agent broke is not
        try:
            _session.append(server.connect("app"))
        except GuestError as error:
            raise ToolError(str(error)) from None
        dispatch.on_settle.append(_end_session)
    session, seconds = _session[0], state.call_seconds()
    # A query can lift its own statement_timeout, and catch a cancel, but it can't outlive its session.
    timer = threading.Timer(seconds, processes.send_signal, (session.pid, processes.SIGTERM))
    deadline = time.monotonic() + seconds
    timer.start()
    try:
        result = _table([], session.stream(query), None)
    except OSError as error:
        late = time.monotonic() >= deadline
        _end_session()
        raise ToolError(f"timed out after {seconds:.0f} seconds" if late else str(error)) from None
    finally:
        timer.cancel()
    if not session.columns:
        return _table([], iter(()), session.rowcount)
    return result | {"columns": session.columns}


def _end_session() -> None:
    """A session with an open transaction is left for settling to find, and to record."""
    while _session:
        session = _session.pop()
        if session.in_transaction:
            _abandoned.append(session)
        else:
            session.close()
