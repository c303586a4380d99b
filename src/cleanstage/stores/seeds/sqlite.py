"""Builds one SQLite database from database files, scripts, migrations and tables."""

import re
import shutil
import sqlite3
import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

from cleanstage.errors import InputError
from cleanstage.guest.quoting import identifier
from cleanstage.stores.seeds.cells import (
    Cells,
    Kind,
    as_json,
    key_column,
    match_columns,
    new_columns,
    sql_name,
)
from cleanstage.stores.seeds.sources import DOWN_MARK, sources, table_names
from cleanstage.suite.tables import Table, fold, read_table
from cleanstage.suite.text import open_bytes, read_lines

_COMMENTS = re.compile(r"(?:\s+|--[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_QUOTED_OR_END = re.compile(
    r"""'[^']*'?|"[^"]*"?|`[^`]*`?|\[[^]]*]?|--[^\n]*|/\*.*?(?:\*/|\Z)|;""", re.DOTALL
)
_DISPLAY_COMMAND = re.compile(r"\.(headers?|mode|echo|bail|print|timer|width|tables|schema)\b")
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


def build(seeds: list[Path], target: Path, hide: Collection[Path] = ()) -> None:
    """Writes the database to `target`, as one file. The seeds are only read."""
    target.unlink(missing_ok=True)
    with closing(_connect(target)) as database:
        # Writes the header, so that a database without seeds is one too.
        database.execute("pragma user_version = 0")
    for kind, path in sources(seeds, hide):
        # Each seed gets a connection of its own, as it would with the sqlite3 program.
        with closing(_connect(target)) as database:
            if kind == "archive":
                raise InputError("this is a PostgreSQL dump", file=path, mend="List it under `postgres`.")
            {"sqlite": _add_database, "script": _run_script, "table": _load_table}[kind](database, path)
    with closing(_connect(target)) as database:
        database.execute("pragma journal_mode = delete")


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, isolation_level=None)
    database.execute("pragma synchronous = off")
    # A seed runs on the host, where ATTACH and VACUUM INTO would write to any path.
    database.set_authorizer(
        lambda action, name, *_: (
            sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH and name != "" else sqlite3.SQLITE_OK
        )
    )
    return database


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


def _add_database(database: sqlite3.Connection, path: Path) -> None:
    try:
        with _copy_of(path) as source:
            if (verdict := source.execute("pragma quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
            if database.execute("select 1 from sqlite_master").fetchone():
                for statement in source.iterdump():
                    database.execute(statement)
            else:
                source.backup(database)
    except sqlite3.Error as error:
        mend = "List a database file before other seeds. If it is damaged, copy it again with `.backup`."
        raise InputError(f"cannot load this database: {error}", file=path, mend=mend) from None


def statements(path: Path) -> Iterator[tuple[int, str]]:
    """Each statement of a script, with its first line."""
    pending, first = "", 1
    for number, line in enumerate(read_lines(path), 1):
        if "\0" in line:
            mend = "Seed a script, a table, or a database that is not encrypted."
            raise InputError("this is neither SQL nor a SQLite database", file=path, line=number, mend=mend)
        if (line.startswith(".") or DOWN_MARK.match(line)) and _COMMENTS.fullmatch(pending):
            if DOWN_MARK.match(line) or line.split()[0] in (".quit", ".exit"):
                return
            if not _DISPLAY_COMMAND.match(line):
                mend = "Write it as SQL. To read another file, list that file as a seed."
                raise InputError(
                    f"{line.split()[0]} is not supported in a seed", file=path, line=number, mend=mend
                )
            line = "\n"
        pending += line
        # A long INSERT has semicolons in its texts, and must not be scanned again for each of them.
        if ";" in line and (len(pending) < 2**14 or re.search(r";\s*($|--|/\*)", line)):
            start = 0
            for token in _QUOTED_OR_END.finditer(pending):
                if token[0] == ";" and sqlite3.complete_statement(text := pending[start : token.end()]):
                    yield from _trimmed(first, text)
                    start, first = token.end(), first + text.count("\n")
            pending = pending[start:]
    yield from _trimmed(first, pending)


def _trimmed(line: int, text: str) -> Iterator[tuple[int, str]]:
    lead = found.end() if (found := _COMMENTS.match(text)) else 0
    if text[lead:].strip("; \n"):
        yield line + text.count("\n", 0, lead), text[lead:]


def _run_script(database: sqlite3.Connection, path: Path) -> None:
    began = None
    for line, text in statements(path):
        began = began if database.in_transaction else line
        try:
            database.execute(text).fetchall()
        except sqlite3.Error as error:
            attaches = "authoriz" in str(error)
            mend = "Give each database its own name under `sqlite`." if attaches else "Correct the statement."
            cause = "a seed may not open another database" if attaches else str(error)
            raise InputError(cause, file=path, line=line, mend=mend) from None
    if database.in_transaction:
        cause = "the transaction that begins here is never committed"
        raise InputError(cause, file=path, line=began, mend="End it with COMMIT.")


def _load_table(database: sqlite3.Connection, path: Path) -> None:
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


def _fill(database: sqlite3.Connection, path: Path, name: str) -> None:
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


def _create(database: sqlite3.Connection, path: Path) -> None:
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
    database: sqlite3.Connection,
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
            database.execute(query, [_plain(row[index], empty) for index, _, empty in plan])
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
