"""Runs a script that was written for another server, its roles and its databases."""

from __future__ import annotations

import re
from itertools import islice
from pathlib import Path
from typing import Any

import psycopg
from psycopg import errors, sql
from psycopg.pq import TransactionStatus

from cleanstage.errors import EnvironmentFailure, InputError
from cleanstage.stores.postgres.psql import Statement, script_lines, statements

_NAME = r'(?:"(?:[^"]|"")+"|[\w$]+)'
_FLAGS = re.IGNORECASE | re.DOTALL | re.VERBOSE
# A world has one database, and one role that owns all of it.
_ABOUT_THE_SERVER = re.compile(
    r"""(create|drop|alter|comment\s+on)\s+(database|tablespace|subscription|role|group|user(?!\s+mapping))\b
       | (grant|revoke|reassign\s+owned|drop\s+owned|security\s+label)\b
       | alter\s+(default\s+privileges|system)\b
       | (re)?set\s+((session|local)\s+)?
         (role|session\s+authorization|default_tablespace|client_encoding|names)\b
       | select\s+\*\s+from\s+pg_catalog\.pg_restore_(relation|attribute|extended)_stats\b
       | (update|select)\s[^;']*\b(pg_database\s+set|pg_terminate_backend)\b""",
    _FLAGS,
)
# `RENAME COLUMN owner TO …` ends in the same words.
_OWNER = re.compile(
    rf"(alter\s[^;]*?)(\srename(?:\s+(?:column|constraint|attribute))?)?(\s*,\s*|\s+)owner\s+to\s+{_NAME}$",
    _FLAGS,
)
_DATABASE_SETTING = re.compile(
    rf"alter\s+database\s+{_NAME}\s+(set\s+(search_path|time\s*zone|\"timezone\"|\"?\w+\.\w+).*)", _FLAGS
)
_SCHEMA_OWNER = re.compile(
    rf"(create\s+schema\s+(?:if\s+not\s+exists\s+)?)({_NAME}\s+)?authorization\s+({_NAME})", _FLAGS
)
_SETTING = re.compile(r"set\s+(\w+)\s*(=|to\b)", _FLAGS)
_CLEANING = re.compile(r"drop\s|alter\s[^;]*\sdrop\s|select\s+pg_catalog\.lo_unlink", _FLAGS)
_SHARED_OBJECT = re.compile(r"create\s+(schema|extension)\s", _FLAGS)
# Commands that only steer psql's display, or its handling of errors.
_HARMLESS = re.compile(
    r"\\(restrict|unrestrict|echo|qecho|warn|timing|pset|encoding|[xta]|d\w*\+?|l|(un)?set\s+[A-Z_]+)(\s|;|$)"
)
_DUMP = re.compile(
    r"^(-- PostgreSQL database|\\restrict |SET \w+_timeout = 0;|SELECT pg_catalog\.set_config)", re.M
)
# Extensions whose Debian package is not named after them.
_PACKAGES = {"vector": "pgvector", "postgis": "postgis-3"}
_CONNECT = re.compile(r"\\(c|connect)\s")
_OTHER_DIALECT = re.compile(r"`|\bauto_?increment\b|\bengine\s*=|^pragma\b", re.IGNORECASE)


def run_script(connection: psycopg.Connection[Any], path: Path) -> None:
    head = "".join(islice(script_lines(path), 40))
    # `pg_dump --clean` first drops what an empty database does not have.
    cleaning = is_dump = bool(_DUMP.search(head))
    settings = {name for (name,) in connection.execute("select lower(name) from pg_catalog.pg_settings")}
    began = None
    for statement in statements(script_lines(path), path):
        text = _adapt(statement, path, settings if is_dump else None, connection.info.dbname)
        if text is None:
            continue
        idle = connection.info.transaction_status == TransactionStatus.IDLE
        began = statement.line if idle else began
        cleaning = cleaning and not text.startswith("CREATE")
        try:
            _execute(connection, statement, text, is_dump=is_dump, cleaning=cleaning)
        except psycopg.Error as error:
            line, mend = _line(error, statement), _mend(error, text, head, connection)
            raise refusal(connection, error, path, line, mend) from None
    if connection.info.transaction_status != TransactionStatus.IDLE:
        cause = "the transaction that begins here is never committed"
        raise InputError(cause, file=path, line=began, mend="End it with COMMIT.")
    # A dump empties search_path, which the next seed must not inherit.
    connection.execute("reset all")
    _apply_database_settings(connection)


def _apply_database_settings(connection: psycopg.Connection[Any]) -> None:
    """Later seeds see what `ALTER DATABASE … SET` set, as a new session would."""
    connection.execute(
        "select set_config(split_part(setting, '=', 1), substr(setting, strpos(setting, '=') + 1), false)"
        " from pg_db_role_setting join pg_database d on d.oid = setdatabase, unnest(setconfig) as setting"
        " where datname = current_database() and setrole = 0"
    )


def _adapt(statement: Statement, path: Path, settings: set[str] | None, database: str) -> str | None:
    """The statement as it is run here, or None if it has no meaning here."""
    text = statement.text
    if "\0" in text:
        raise InputError(
            "it holds a NUL byte", file=path, line=statement.line, mend="Seed a script or a dump."
        )
    if _CONNECT.match(text):
        return "reset all"
    if _HARMLESS.match(text):
        return None
    if text.startswith("\\"):
        command = text.split()[0]
        reads_file = command in ("\\i", "\\ir", "\\include", "\\include_relative", "\\copy")
        raise InputError(
            f"psql's {command} is not supported in a seed",
            file=path,
            line=statement.line,
            mend="List that file under `postgres`, so that a change to it is noticed."
            if reads_file
            else "Write it as plain SQL, or run this script with psql under `migrate`.",
        )
    if found := _DATABASE_SETTING.match(text):
        return f'alter database "{database}" {found[1]}'
    if _ABOUT_THE_SERVER.match(text):
        return None
    if (found := _OWNER.match(text)) and not found[2]:
        return found[1] if "," in found[3] else None
    if settings and (found := _SETTING.match(text)) and found[1].lower() not in settings:
        return None
    if found := _SCHEMA_OWNER.match(text):
        return f"{found[1]}{found[2] or found[3]}{text[found.end() :]}"
    return text


def _execute(
    connection: psycopg.Connection[Any], statement: Statement, text: str, *, is_dump: bool, cleaning: bool
) -> None:
    if statement.rows is not None:
        with connection.cursor().copy(text.encode()) as copy:
            while rows := "".join(islice(statement.rows, 1000)):
                copy.write(rows)
    elif cleaning and _CLEANING.match(text):
        absent = (
            errors.UndefinedTable,
            errors.UndefinedObject,
            errors.UndefinedFunction,
            errors.InvalidSchemaName,
        )
        _attempt(connection, text, absent)
    elif is_dump and _SHARED_OBJECT.match(text):
        _attempt(connection, text, (errors.DuplicateSchema, errors.DuplicateObject))
    elif re.match(r"(create|alter)\s+(policy|user\s+mapping)\b", text, _FLAGS):
        while error := _attempt(connection, text, (errors.UndefinedObject,)):
            role = re.fullmatch(r'role "(.*)" does not exist', error.diag.message_primary or "")
            if not role:
                raise error
            connection.execute(sql.SQL("create role {} nologin").format(sql.Identifier(role[1])))
    else:
        connection.execute(text.encode(), prepare=False)


def _attempt(
    connection: psycopg.Connection[Any], text: str, tolerated: tuple[type[psycopg.Error], ...]
) -> psycopg.Error | None:
    try:
        with connection.transaction():
            connection.execute(text.encode(), prepare=False)
    except tolerated as error:
        return error
    return None


def copy_line(error: psycopg.Error) -> int | None:
    """The line of a COPY's data at which the server stopped."""
    found = re.search(r"^COPY .*?, line (\d+)", error.diag.context or "", re.MULTILINE)
    return int(found[1]) if found else None


def _line(error: psycopg.Error, statement: Statement) -> int:
    if statement.rows is not None and (row := copy_line(error)):
        return statement.rows_line + row - 1
    return statement.line + statement.text.count("\n", 0, int(error.diag.statement_position or 1) - 1)


def _mend(error: psycopg.Error, text: str, head: str, connection: psycopg.Connection[Any]) -> str:
    if connection.broken:
        return ""
    ours = connection.info.server_version // 10000
    message = error.diag.message_primary or ""
    if missing := re.search(r'extension "(.+)" is not available|/([^/]+)\.control"', message):
        name = missing[1] or missing[2]
        package = _PACKAGES.get(name) or name.removeprefix("pg_").replace("_", "-")
        return (
            f"Add its Debian package to the world, likely `apt: [postgresql-{ours}-{package}]`,"
            " or name an `image` whose PostgreSQL has it."
        )
    theirs = re.search(r"^-- Dumped from database version (\d+)", head, re.MULTILINE)
    if theirs and int(theirs[1]) > ours:
        return (
            f"The dump is from PostgreSQL {theirs[1]}, and this world runs {ours}."
            f" Name an `image` that has PostgreSQL {theirs[1]}."
        )
    if "MySQL dump" in head or _OTHER_DIALECT.search(text):
        return "This looks like MySQL's or SQLite's SQL. Convert it, or list it under `sqlite`."
    if isinstance(error, errors.UndefinedFile):
        return "The server cannot see your files. List a CSV under `postgres`, named as its table."
    if isinstance(error, errors.UndefinedTable):
        return "Seeds load in the order listed: put the one that creates it first."
    return error.diag.message_hint or "Correct the statement."


def refusal(
    connection: psycopg.Connection[Any], error: psycopg.Error, path: Path, line: int | None, mend: str
) -> InputError | EnvironmentFailure:
    """The server's error, at its place in the seed."""
    if connection.broken:
        mend = "If the seed is large, raise `resources.memory`."
        return EnvironmentFailure(
            f"PostgreSQL stopped during the load: {error}", file=path, line=line, mend=mend
        )
    cause = ". ".join(filter(None, [error.diag.message_primary or str(error), error.diag.message_detail]))
    return InputError(cause[:1000], file=path, line=line, mend=mend)
