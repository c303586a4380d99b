"""Builds one SQLite database from database files, scripts, migrations and tables."""

import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from cleanstage.errors import InputError
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.files.tables import Table, fold, read_table
from cleanstage.files.text import open_bytes
from cleanstage.guest.quoting import identifier
from cleanstage.stores.databases.cells import (
    Cells,
    Kind,
    as_json,
    key_column,
    match_columns,
    new_columns,
    sql_name,
)
from cleanstage.stores.databases.sources import sources, table_names
from cleanstage.stores.sqlite.clock import set_clock
from cleanstage.stores.sqlite.connection import Refused, SeedConnection
from cleanstage.stores.sqlite.script import statements

# The first that a column's declared type holds decides, much as SQLite's own affinity does.
_KINDS: dict[str, Kind] = {
    "BOOL": "boolean",
    "INT": "integer",
    "CHAR|CLOB|TEXT": "text",
    "JSON": "json",
    "DATE|TIMESTAMP": "timestamp",
    "REAL|FLOA|DOUB|NUM|DEC": "number",
}
_TYPES = {"number": "real", "json": "text", "timestamptz": "timestamp"}


def build(seeds: list[Path], target: Path, private_paths: PrivatePaths, now: datetime | None = None) -> None:
    """Writes the database to `target`, as one file. The seeds are only read."""
    target.unlink(missing_ok=True)
    with closing(SeedConnection(target)) as database:
        # Writes the header, so that a database without seeds is one too.
        database.execute("pragma user_version = 0")
    for kind, path in sources(seeds, private_paths):
        # Each seed gets a connection of its own, as it would with the sqlite3 program.
        with closing(SeedConnection(target)) as database:
            if now:
                set_clock(database, now)
            if kind == "archive":
                raise InputError("this is a PostgreSQL dump", file=path, mend="List it under `postgres`.")
            {"sqlite": _add_database, "script": _run_script, "table": _load_table}[kind](database, path)
    with closing(SeedConnection(target)) as database:
        database.execute("pragma journal_mode = delete")


@contextmanager
def _copy_of(path: Path) -> Iterator[sqlite3.Connection]:
    """Opening the user's own file could fold its journal into it, so a copy is opened."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "seed")
        real = path.resolve()
        for end in ("", "-wal", "-journal"):
            if (part := real.with_name(real.name + end)).exists():
                with open_bytes(part) as source, Path(f"{copy}{end}").open("wb") as out:
                    shutil.copyfileobj(source, out)
        with closing(sqlite3.connect(copy)) as database:
            yield database


def _add_database(database: SeedConnection, path: Path) -> None:
    try:
        with _copy_of(path) as source:
            if (verdict := source.execute("pragma quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
            if database.execute("select 1 from sqlite_master").fetchone():
                for statement in source.iterdump():
                    database.run(statement)
            else:
                source.backup(database)
    except sqlite3.Error as error:
        mend = "List a database file before other seeds. If it is damaged, copy it again with `.backup`."
        raise InputError(f"cannot load this database: {error}", file=path, mend=mend) from None


def _run_script(database: SeedConnection, path: Path) -> None:
    began = None
    for line, text in statements(path):
        began = began if database.in_transaction else line
        try:
            database.run(text)
        except Refused as error:
            raise InputError(str(error), file=path, line=line, mend=error.mend) from None
        except sqlite3.Error as error:
            # After a quote that is never closed, SQLite's message holds the rest of the file.
            cause = str(error)[:300]
            raise InputError(cause, file=path, line=line, mend="Correct the statement.") from None
    if database.in_transaction:
        cause = "the transaction that begins here is never committed"
        raise InputError(cause, file=path, line=began, mend="End it with COMMIT.")


def _load_table(database: SeedConnection, path: Path) -> None:
    tables = [name for (name,) in database.execute("select name from sqlite_master where type = 'table'")]
    found = [t for same in (str, fold) for name in table_names(path) for t in tables if same(t) == same(name)]
    try:
        database.execute("begin")
        if found:
            _fill(database, path, found[0])
        else:
            _create(database, path)
        database.execute("commit")
    except sqlite3.Error as error:
        raise InputError(str(error), file=path, mend="Correct the file, or the table.") from None


def _fill(database: SeedConnection, path: Path, name: str) -> None:
    query = 'select name, upper(type), "notnull", hidden from pragma_table_xinfo(?)'
    columns = {row[0]: row[1:] for row in database.execute(query, [name])}
    table = read_table(path, columns)
    names = match_columns(table, name, list(columns))
    declared: dict[str, Kind] = {
        written: next(
            (kind for words, kind in _KINDS.items() if re.search(words, columns[column][0])), "other"
        )
        for written, column in zip(table.columns, names, strict=True)
    }
    cells = Cells(table, declared)
    plan = [
        (index, column, "" if cells.kinds[index] == "text" and columns[column][1] else None)
        for index, column in enumerate(names)
        if not columns[column][2]
    ]
    _insert(database, table, cells, name, plan)


def _create(database: SeedConnection, path: Path) -> None:
    table = read_table(path)
    name, names, cells = sql_name(table_names(path)[-1]), new_columns(table), Cells(table, {})
    columns = [
        f"{identifier(c)} {_TYPES.get(kind, kind)}" for c, kind in zip(names, cells.kinds, strict=True)
    ]
    if (key := key_column(table, name, cells)) is not None:
        ids = [row[key] for _, row in cells.rows()]
        if None not in ids and len(set(ids)) == len(ids):
            columns[key] += " primary key"
    database.execute(f"create table {identifier(name)} ({', '.join(columns)})")
    _insert(database, table, cells, name, [(index, column, None) for index, column in enumerate(names)])


def _insert(
    database: SeedConnection,
    table: Table,
    cells: Cells,
    name: str,
    plan: list[tuple[int, str, str | None]],
) -> None:
    """`plan` has, for each column: its place in the file, its name and its empty value."""
    columns = ", ".join(identifier(column) for _, column, _ in plan)
    query = f"insert into {identifier(name)} ({columns}) values ({', '.join('?' * len(plan))})"
    for line, row in cells.rows():
        try:
            database.run(query, [_plain(row[index], empty) for index, _, empty in plan])
        except (sqlite3.Error, OverflowError, UnicodeError) as error:
            raise InputError(
                str(error), file=table.path, line=line, mend="Correct the row, or the table."
            ) from None


def _plain(value: Any, empty: str | None) -> Any:
    if value is None:
        return empty
    if isinstance(value, Decimal):
        # A float would round a long whole number.
        whole = value.is_finite() and value == value.to_integral_value() and abs(value) < 2**63
        return int(value) if whole else float(value)
    return as_json(value) if isinstance(value, list | dict) else value
