"""Runs a check's query, which can only read, and gives its rows."""

import threading
from typing import Any

from cleanstage.checks.context import CheckContext
from cleanstage.checks.result import Failure
from cleanstage.checks.sql import queries
from cleanstage.checks.subjects import Exact, Padded, Rows
from cleanstage.container.container import GRACE_SECONDS
from cleanstage.errors import CutShort, EnvironmentFailure, ScorerError
from cleanstage.guest.stores.postgres import values
from cleanstage.stores.databases.kind import SCHEMA
from cleanstage.stores.sqlite import ops

MAX_ROWS = 100_000
MAX_BYTES = 64 * 2**20
_CHAR = 1042  # PostgreSQL's id of the type char(n)

# Errors that the data or a missing object cause, rather than the query: PostgreSQL's, then SQLite's.
_OF_THE_STATE = ("21", "22", "P0", "3F000", "42P01", "42703", "42704", "42883", "55000", "55P03")
_MISSING = ("no such table", "no such column", "malformed JSON", "integer overflow")


def rows_of(query: str, db: str | None, context: CheckContext) -> Rows:
    name = db or context.default_database
    rows = Rows(_on_sqlite(context, name, query) if name else _on_postgres(context, query))
    if len(rows) > MAX_ROWS:
        raise _too_much()
    rows.ordered = queries.is_ordered(query)
    return rows


def _too_much() -> CutShort:
    cause = f"the query gives more than {MAX_ROWS:,} rows or {MAX_BYTES // 2**20} MiB"
    return CutShort(cause, mend="Narrow it, or count in SQL.")


def _schema_changed(context: CheckContext) -> bool:
    return any(SCHEMA in change.path for change in context.changes)


def _broken(context: CheckContext, message: str, *, of_the_state: bool) -> Exception:
    """A query that fails is the suite's fault only if the agent left the schema alone."""
    if of_the_state or _schema_changed(context):
        return Failure(f"the query failed: {message}")
    if "timed out" in message or "statement timeout" in message:
        return CutShort(f"the query ran too long: {message}", mend="Raise `limits.command_seconds`.")
    return ScorerError(f"the query failed: {message}", mend="Correct it. A check may only read.")


def _on_sqlite(context: CheckContext, name: str, query: str) -> list[Any]:
    answer = ops.query(context.container.guest, name, query, seconds=context.seconds, max_rows=MAX_ROWS)
    if answer.error is not None:
        raise _broken(context, answer.error, of_the_state=answer.error.startswith(_MISSING))
    return answer.rows


def _on_postgres(context: CheckContext, query: str) -> list[Any]:
    import psycopg

    connection = context.postgres
    # libpq waits for ever, and the server's own timeout is not to be relied on.
    overdue = threading.Timer(
        context.seconds + GRACE_SECONDS, context.container.close, ["a query never returned"]
    )
    overdue.daemon = True
    overdue.start()
    rows: list[Any] = []
    size = 0
    try:
        with connection.transaction(force_rollback=True), connection.cursor() as cursor:
            for row in cursor.stream(query.encode()):
                if not rows:
                    types = [column.type_code for column in cursor.description or ()]
                rows.append(list(map(_cell, types, row)))
                size += sum(len(cell or "") for cell in row)
                if len(rows) > MAX_ROWS or size > MAX_BYTES:
                    raise _too_much()
    except psycopg.Error as error:
        if connection.broken and not _schema_changed(context):
            raise EnvironmentFailure(f"lost the container's PostgreSQL: {error}") from None
        message = error.diag.message_primary or str(error)
        raise _broken(
            context, message, of_the_state=(error.sqlstate or "").startswith(_OF_THE_STATE)
        ) from None
    finally:
        overdue.cancel()
    return rows


def _cell(type_id: int, text: str | None) -> Any:
    if text is None:
        return None
    value = values.reader(type_id)(text)
    if type_id == values.NUMERIC and isinstance(value, str):
        return Exact(value)
    if type_id == _CHAR:
        return Padded(value)
    return value
