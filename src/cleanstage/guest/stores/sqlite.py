"""SQLite databases. They belong to `service`, so the agent reaches them through its tools alone."""

from __future__ import annotations

import os

from cleanstage.guest import layout, paths, records
from cleanstage.guest.stores import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from sqlite3 import Connection
    from typing import Any

    from cleanstage.guest.records import Difference, Entry


def file_of(name: str) -> str:
    return f"{layout.SQLITE}/{name}.db"


def connect(name: str, *, read_only: bool = False) -> Connection:
    connection = records.connect_sqlite(f"file:{file_of(name)}?mode={'ro' if read_only else 'rw'}")
    connection.text_factory = lambda data: data.decode(errors="backslashreplace")
    return connection


def plain(value: Any) -> Any:
    """A cell as JSON has it, spelled as for PostgreSQL."""
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    if isinstance(value, float):
        if abs(value) == float("inf"):
            return "Infinity" if value > 0 else "-Infinity"
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    return value


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Sqlite(Store):
    """`settings["names"]` lists the databases."""

    def create(self) -> None:
        os.makedirs(layout.SQLITE, mode=0o700, exist_ok=True)

    def seal(self) -> Iterator[Entry]:
        yield from self.records()
        service = layout.USERS["service"]
        for path in (layout.SQLITE, *(entry.path for entry in os.scandir(layout.SQLITE))):
            os.chown(path, service, service)
            os.utime(path, (layout.SEALED_MTIME,) * 2)

    def records(self) -> Iterator[Entry]:
        for name in self.settings["names"]:
            yield from _read(name)

    def changes(self) -> Iterator[Difference]:
        for name in self.settings["names"]:
            file = file_of(name)
            untouched = os.path.exists(file) and os.stat(file).st_mtime == layout.SEALED_MTIME
            if not untouched or os.path.exists(f"{file}-wal"):
                yield from records.against_seed(f"sqlite/{name}/", _read(name))


def _read(name: str) -> Iterator[Entry]:
    if not os.path.exists(file_of(name)):
        return
    # Opened for writing, so that the journal of a writer that was killed is rolled back.
    connection = connect(name)
    try:
        connection.executescript("pragma trusted_schema = off; begin")
        listed = "select type, name, sql from sqlite_schema where name not like 'sqlite\\_%' escape '\\'"
        for kind, table, definition in connection.execute(listed).fetchall():
            text = records.as_text({"kind": kind, "definition": definition})
            # Triggers have names of their own, which a table may share.
            suffix = ",trigger" if kind == "trigger" else ""
            yield f"sqlite/{name}/@schema/{paths.segment(table)}{suffix}", text
            # A virtual table keeps its rows in plain tables beside it.
            if kind == "table" and not definition.upper().startswith("CREATE VIRTUAL"):
                yield from _rows(connection, f"sqlite/{name}/{paths.segment(table)}/", table)
    finally:
        connection.close()


def _rows(connection: Connection, prefix: str, table: str) -> Iterator[Entry]:
    keys = connection.execute("select name from pragma_table_info(?) where pk order by pk", (table,))
    key = [column for (column,) in keys]
    order = f" order by {', '.join(map(_quoted, key))}" if key else ""
    cursor = connection.execute(f"select * from {_quoted(table)}{order}")
    columns = [column[0] for column in cursor.description]
    rows = (dict(zip(columns, map(plain, row), strict=True)) for row in cursor)
    if not key:
        yield from records.keyless(prefix, map(records.row_text, rows))
        return
    # A key of SQLite's may be null, or be 7 in one row and '7' in another: such rows go by digest.
    seen, odd = set(), []
    for row in rows:
        values = [row[column] for column in key]
        if None in values or (name := paths.row_key(values)) in seen:
            odd.append(records.row_text(row))
        else:
            seen.add(name)
            yield prefix + name, records.row_text(row)
    yield from records.keyless(prefix, odd)


STORE = Sqlite
