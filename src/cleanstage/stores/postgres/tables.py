"""Copies CSV and JSON files into the PostgreSQL tables of their names, which are inferred if absent."""

from __future__ import annotations

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import psycopg
from psycopg import errors, sql

from cleanstage.errors import InputError
from cleanstage.files.tables import Table, fold, read_table
from cleanstage.stores.databases.cells import (
    Cells,
    Kind,
    as_json,
    key_column,
    match_columns,
    new_columns,
    sql_name,
)
from cleanstage.stores.databases.sources import table_names
from cleanstage.stores.postgres.script import copy_line, refusal

_TABLES = """
select nspname, relname, c.oid::regclass::text, pg_table_is_visible(c.oid)
from pg_class c join pg_namespace n on n.oid = relnamespace
where relkind in ('r', 'p') and nspname !~ '^pg_|^information_schema$'
"""
_COLUMNS = """
select attname, coalesce(base.typname, t.typname), t.typcategory, attnotnull, attgenerated <> ''
from pg_attribute join pg_type t on t.oid = atttypid left join pg_type base on base.oid = t.typbasetype
where attrelid = %s::regclass and attnum > 0 and not attisdropped order by attnum
"""
_FOREIGN_KEYS = """
select conrelid::regclass::text, conname, pg_get_constraintdef(oid), obj_description(oid, 'pg_constraint')
from pg_constraint where contype = 'f' and conparentid = 0 and conrelid = any (%s::text[]::regclass[])
"""
_KINDS: dict[str, Kind] = {
    "int2": "integer",
    "int4": "integer",
    "int8": "integer",
    "numeric": "number",
    "float4": "number",
    "float8": "number",
    "bool": "boolean",
    "date": "date",
    "timestamp": "timestamp",
    "timestamptz": "timestamptz",
    "json": "json",
    "jsonb": "json",
}
_TYPES = {"integer": "bigint", "number": "numeric", "json": "jsonb"}


def load_tables(connection: psycopg.Connection[Any], paths: list[Path]) -> None:
    """Foreign keys are checked once all the files are in, so their order does not matter."""
    targets = {path: _existing(connection, path) for path in paths}
    keys = connection.execute(_FOREIGN_KEYS, [list(filter(None, targets.values()))]).fetchall()
    for table, name, _, _ in keys:
        connection.execute(
            sql.SQL("alter table {} drop constraint {}").format(sql.SQL(table), sql.Identifier(name))
        )
    for path in paths:
        try:
            if target := _existing(connection, path):
                _fill(connection, path, target)
            else:
                _create(connection, path)
        except psycopg.Error as error:
            raise refusal(connection, error, path, None, "Correct the file, or the table.") from None
    for table, name, definition, comment in keys:
        names = {"table": sql.SQL(table), "name": sql.Identifier(name)}
        try:
            connection.execute(
                sql.SQL("alter table {table} add constraint {name} ").format(**names) + sql.SQL(definition)
            )
        except psycopg.Error as error:
            path, line = _orphan(error, [path for path in paths if targets[path] == table])
            mend = "Add the row that it refers to, in a seed before or next to this one."
            raise refusal(connection, error, path, line, mend) from None
        if comment:
            connection.execute(
                sql.SQL("comment on constraint {name} on {table} is {}").format(comment, **names)
            )


def _existing(connection: psycopg.Connection[Any], path: Path) -> str | None:
    tables = connection.execute(_TABLES).fetchall()
    for wanted in table_names(path):
        for same in (str, fold):
            found = [row for row in tables if same(wanted) == same(row[1])]
            if "." in wanted:
                found += [row for row in tables if same(wanted) == same(f"{row[0]}.{row[1]}")]
            found = [row for row in found if row[3]] or found
            if len(found) > 1:
                cause = f"it could go into {' or '.join(row[2] for row in found)}"
                raise InputError(cause, file=path, mend="Name it SCHEMA.TABLE.csv, in the table's own case.")
            if found:
                return str(found[0][2])
    return None


def _fill(connection: psycopg.Connection[Any], path: Path, target: str) -> None:
    columns = {row[0]: row[1:] for row in connection.execute(_COLUMNS, [target])}
    table = read_table(path, columns)
    names = match_columns(table, target, list(columns))
    declared: dict[str, Kind] = {
        written: "text" if columns[name][1] == "S" else _KINDS.get(columns[name][0], "other")
        for written, name in zip(table.columns, names, strict=True)
    }
    plan = [
        # A spreadsheet cannot tell the empty text from null, but a column that forbids null can.
        (index, name, "" if category == "S" and required else None, category == "A")
        for index, name in enumerate(names)
        for _, category, required, generated in [columns[name]]
        if not generated
    ]
    if plan:
        _copy(connection, table, Cells(table, declared), sql.SQL(target), plan)


def _create(connection: psycopg.Connection[Any], path: Path) -> None:
    table = read_table(path)
    names, cells = new_columns(table), Cells(table, {})
    written = table_names(path)[-1]
    schema, _, name = written.partition(".")
    if name and connection.execute("select from pg_namespace where nspname = %s", [schema]).rowcount:
        target = sql.Identifier(schema, sql_name(name))
    else:
        name, target = written, sql.Identifier(sql_name(written))
    columns = sql.SQL(", ").join(
        sql.SQL("{} {}").format(sql.Identifier(column), sql.SQL(_TYPES.get(kind, kind)))
        for column, kind in zip(names, cells.kinds, strict=True)
    )
    connection.execute(sql.SQL("create table {} ({})").format(target, columns))
    _copy(
        connection, table, cells, target, [(index, column, None, False) for index, column in enumerate(names)]
    )
    if (key := key_column(table, name, cells)) is None:
        return
    change = "alter table {0} add primary key ({1})"
    if cells.kinds[key] == "integer":
        change += "; alter table {0} alter {1} add generated by default as identity"
    # Ids that repeat or are missing leave the table without a key.
    with suppress(errors.UniqueViolation, errors.NotNullViolation):
        connection.execute(sql.SQL(change).format(target, sql.Identifier(names[key])))


def _copy(
    connection: psycopg.Connection[Any],
    table: Table,
    cells: Cells,
    target: sql.Composable,
    plan: list[tuple[int, str, str | None, bool]],
) -> None:
    """`plan` has, for each column: its place in the file, name, empty value, and if it is an array."""
    names = sql.SQL(", ").join(sql.Identifier(name) for _, name, _, _ in plan)
    line = None
    try:
        with connection.cursor().copy(sql.SQL("copy {} ({}) from stdin").format(target, names)) as copy:
            for line, row in cells.rows():  # noqa: B007 - names the row that the client refuses
                copy.write_row([_plain(row[index], empty, array) for index, _, empty, array in plan])
            line = None
    except (psycopg.Error, UnicodeError) as error:
        if isinstance(error, UnicodeError):
            raise InputError(str(error), file=table.path, line=line, mend="Correct the row.") from None
        if number := copy_line(error):
            line = next(islice(table.rows(), number - 1, None))[0]
        raise refusal(connection, error, table.path, line, "Correct the row, or the table.") from None


def _plain(value: Any, empty: str | None, array: bool) -> Any:
    if value is None:
        return empty
    if isinstance(value, list) and array:
        return _array(value)
    return as_json(value) if isinstance(value, list | dict) else value


def _array(value: Any) -> str:
    if isinstance(value, list):
        return "{" + ",".join(map(_array, value)) + "}"
    if value is None:
        return "NULL"
    return '"' + re.sub(r'["\\]', r"\\\g<0>", value if isinstance(value, str) else as_json(value)) + '"'


def _orphan(error: psycopg.Error, paths: list[Path]) -> tuple[Path, int | None]:
    """The row whose key the server named."""
    if found := re.match(r"Key \((.+?)\)=\((.*)\) is not present", error.diag.message_detail or ""):
        names = [fold(name) for name in found[1].split(", ")]
        for path in paths:
            for line, record in read_table(path, names).records():
                cells = {fold(name): str(cell).strip() for name, cell in record.items()}
                if ", ".join(cells.get(name, "") for name in names) == found[2]:
                    return path, line
    return paths[0], None
