"""Copies a plain dump without its credentials."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import psycopg

from cleanstage.files.privacy.credentials import is_credential_name
from cleanstage.starter.lookalikes import Lookalikes
from cleanstage.stores.postgres.psql import statements

# Each column that can hold a secret, with its kind. A domain has its base type's output function.
_COLUMNS = """
select n.nspname, c.relname, a.attname, k.kind
from pg_attribute a
join pg_class c on c.oid = a.attrelid and c.relkind in ('r', 'p')
join pg_namespace n on n.oid = c.relnamespace and n.nspname !~ '^pg_|^information_schema$'
join pg_type t on t.oid = a.atttypid
left join pg_type e on e.oid = t.typelem
cross join lateral (select case
  when t.typcategory = 'S' or t.typoutput = 'uuid_out'::regproc then 'text'
  when t.typoutput = 'byteaout'::regproc then 'bytea'
  when t.typoutput in ('json_out'::regproc, 'jsonb_out'::regproc) then 'json'
  when e.typcategory = 'S' or e.typname = 'uuid' then 'array' end) k (kind)
where a.attnum > 0 and not a.attisdropped and k.kind is not null
"""
_FOREIGN_KEYS = """
select array[n.nspname, c.relname, a.attname]::text[], array[fn.nspname, fc.relname, fa.attname]::text[]
from pg_constraint k cross join unnest(k.conkey, k.confkey) pair (own, other)
join pg_attribute a on (a.attrelid, a.attnum) = (k.conrelid, pair.own)
join pg_class c on c.oid = a.attrelid join pg_namespace n on n.oid = c.relnamespace
join pg_attribute fa on (fa.attrelid, fa.attnum) = (k.confrelid, pair.other)
join pg_class fc on fc.oid = fa.attrelid join pg_namespace fn on fn.oid = fc.relnamespace
where k.contype = 'f'
"""
_CHECKS = """
select a.attname, pg_get_constraintdef(k.oid) from pg_constraint k
join pg_attribute a on (a.attrelid = k.conrelid and a.attnum = any (k.conkey)) or a.atttypid = k.contypid
where k.contype = 'c'
"""
_LITERAL = re.compile(r"'((?:[^']|'')*)'")
# The fixed start of a LIKE pattern or a regular expression.
_FIXED_START = re.compile(r"\^?((?:\\\W|[\w$:/ -])*)")
_IDENTIFIER = re.compile(r'"((?:[^"]|"")*)"|([^\s.,()"]+)')
_OPTION = re.compile(r"""([\w"]+) (E?)'((?:[^']|'')*)'""")
_URL_PASSWORD = re.compile(r"""(://[^\s:/@"\\]*:)([^\s/"\\]+)(?=@)""")
_HAS_OPTIONS = ("CREATE SERVER ", "CREATE FOREIGN ")
_ESCAPES = {"\\": "\\\\", "\b": "\\b", "\f": "\\f", "\n": "\\n", "\r": "\\r", "\t": "\\t", "\v": "\\v"}
_ESCAPE = str.maketrans(_ESCAPES)
_UNESCAPE = {escaped: character for character, escaped in _ESCAPES.items()}
# A table of settings has one of these columns, and one called `value`.
_SETTING_NAMES = ("key", "name", "setting")


class Column(NamedTuple):
    schema: str
    table: str
    name: str


class Scrubber:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._kinds = {Column(*place): kind for *place, kind in connection.execute(_COLUMNS)}
        self._credentials = {column for column in self._kinds if is_credential_name(column.name)}
        self._follow([(Column(*own), Column(*other)) for own, other in connection.execute(_FOREIGN_KEYS)])
        names = {column.name for column in self._credentials}
        checks = [check for name, check in connection.execute(_CHECKS) if name in names]
        self._made = Lookalikes(start for check in checks for start in _fixed_starts(check))
        self.replaced: set[Column] = set()
        """The columns in which `copy` changed a value."""
        self.user_mappings = 0
        """How many `copy` dropped."""

    def _follow(self, foreign_keys: list[tuple[Column, Column]]) -> None:
        """Both ends of a foreign key hold the same values, whatever they are called."""
        known = -1
        while known < len(self._credentials):
            known = len(self._credentials)
            for ends in foreign_keys:
                if self._credentials.intersection(ends):
                    self._credentials.update(end for end in ends if end in self._kinds)

    def may_be_secret(self, column: Column) -> bool:
        return column in self._credentials or column.name == "value"

    def copy(self, source: Path, target: Path) -> None:
        # What has been read and not yet written. Whole lines are copied, so that comments are kept.
        held: list[str] = []

        def lines() -> Iterator[str]:
            with source.open(encoding="utf-8", newline="\n") as file:
                for line in file:
                    held.append(line)
                    yield line

        def take() -> str:
            text = "".join(held)
            held.clear()
            return text

        with target.open("w", encoding="utf-8", newline="\n") as out:
            for statement in statements(lines(), source):
                text = take()
                if statement.text.startswith("CREATE USER MAPPING "):
                    self.user_mappings += 1
                    continue
                if statement.text.startswith(_HAS_OPTIONS):
                    text = _OPTION.sub(self._option, text)
                out.write(text)
                if statement.rows is not None:
                    columns = _columns_of(statement.text)
                    is_plain = not any(self.may_be_secret(c) or self._kinds.get(c) == "json" for c in columns)
                    for row in statement.rows:
                        held.clear()
                        out.write(row if is_plain and "://" not in row else self._row(columns, row))
                    out.write(take())
            out.write(take())

    def _option(self, found: re.Match[str]) -> str:
        name, prefix, value = found.groups()
        if is_credential_name(name):
            return f"{name} {prefix}'{self._made.text(value)}'"
        return self._without_url_passwords(found[0])

    def _row(self, columns: list[Column], row: str) -> str:
        cells = row.removesuffix("\n").split("\t")
        is_secret_setting = any(
            column.name in _SETTING_NAMES and is_credential_name(cell)
            for column, cell in zip(columns, cells, strict=True)
        )
        for place, (column, cell) in enumerate(zip(columns, cells, strict=True)):
            kind = self._kinds.get(column)
            if kind is None or cell == "\\N":
                continue
            is_secret = column in self._credentials or (is_secret_setting and column.name == "value")
            if is_secret or kind == "json" or "://" in cell:
                value = re.sub(r"\\.", lambda found: _UNESCAPE[found[0]], cell)
                cells[place] = self._value(value, kind, is_secret).translate(_ESCAPE)
                if cells[place] != cell:
                    self.replaced.add(column)
        return "\t".join(cells) + "\n"

    def _value(self, value: str, kind: str, is_secret: bool) -> str:
        made = self._made
        if is_secret:
            makers: dict[str, Callable[[str], str]] = {
                "bytea": made.bytea,
                "array": made.array,
                "json": made.json,
            }
            return makers.get(kind, made.text)(value)
        if kind == "json":
            value = made.json(value, whole=False)
        return self._without_url_passwords(value)

    def _without_url_passwords(self, text: str) -> str:
        return _URL_PASSWORD.sub(lambda found: found[1] + self._made.text(found[2]), text)


def _columns_of(copy: str) -> list[Column]:
    """Of `COPY schema.table (column, …) FROM stdin`."""
    words = [plain or quoted.replace('""', '"') for quoted, plain in _IDENTIFIER.findall(copy)]
    _, schema, table, *names, _, _ = words
    return [Column(schema, table, name) for name in names]


def _fixed_starts(check: str) -> Iterator[str]:
    for literal in _LITERAL.findall(check):
        yield literal.replace("''", "'")
        yield _FIXED_START.findall(literal)[0].replace("\\", "")
