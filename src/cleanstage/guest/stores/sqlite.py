"""SQLite databases. They belong to `service`, so the agent reaches them through its tools alone."""

from __future__ import annotations

import json
import os

from cleanstage.guest import layout, paths, records
from cleanstage.guest.quoting import identifier
from cleanstage.guest.stores import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from sqlite3 import Connection
    from typing import Any

    from cleanstage.guest.records import Difference, Entry

_COPIES = f"{layout.PRIVATE}/sqlite"
_BLOCK = 2**18
# Every trial reads the spans at its start.
_MAX_SPANS = 5000
_MAX_HELD = 20_000
_NOT_THE_AGENTS = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR", "SQLITE_FULL")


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


class Sqlite(Store):
    """`settings["names"]` lists the databases.

    A file that kept its time is untouched. In one that did not, a table is untouched if none of the pages
    that it had in the seed differs. Any other table is scanned once, by SQLite, against the seed's copy.
    """

    def create(self) -> None:
        os.makedirs(layout.SQLITE, mode=0o700, exist_ok=True)

    def seal(self) -> Iterator[Entry]:
        import shutil

        os.makedirs(_COPIES, exist_ok=True)
        tables = self.settings["tables"] = {}
        for name in self.settings["names"]:
            with _Database(name) as database:
                yield from database.records()
                tables[name] = database.survey()
            if os.path.exists(file_of(name)):
                shutil.copyfile(file_of(name), f"{_COPIES}/{name}.db")
        service = layout.USERS["service"]
        for path in (layout.SQLITE, *(entry.path for entry in os.scandir(layout.SQLITE))):
            os.chown(path, service, service)
            os.utime(path, (layout.SEALED_MTIME,) * 2)

    def records(self) -> Iterator[Entry]:
        for name in self.settings["names"]:
            with _Database(name) as database:
                yield from database.records()

    def changes(self) -> Iterator[Difference]:
        for name in self.settings["names"]:
            file = file_of(name)
            untouched = os.path.exists(file) and os.stat(file).st_mtime == layout.SEALED_MTIME
            if not untouched or os.path.exists(f"{file}-wal"):
                yield from self._changes(name)

    def _changes(self, name: str) -> Iterator[Difference]:
        from _sqlite3 import DatabaseError

        try:
            with _Database(name) as database:
                yield from database.changes(self.settings["tables"][name])
        except DatabaseError as error:
            if getattr(error, "sqlite_errorname", "").startswith(_NOT_THE_AGENTS):
                raise
            # Outside @schema, so that leave to change the schema does not cover what this hides.
            yield f"sqlite/{name}/@unreadable", None, records.as_text({"error": str(error)})


class _Database:
    """One database, within one transaction. One whose file is gone reads as empty."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._odd: set[str] = set()
        """The tables in which some rows had to go by their digest."""

    def __enter__(self) -> _Database:
        # Opened for writing, so that the journal of a writer that was killed is rolled back.
        there = os.path.exists(file_of(self._name))
        self._connection = connect(self._name) if there else records.connect_sqlite("file::memory:")
        self._query = self._connection.execute
        if os.path.exists(copy := f"{_COPIES}/{self._name}.db"):
            self._query("attach ? as seed", (f"file:{copy}?immutable=1",))
        self._connection.executescript("pragma trusted_schema = off; begin")
        self._objects = self._query(
            "select type, name, sql, rootpage from main.sqlite_schema"
            " where name not like 'sqlite\\_%' escape '\\'"
        ).fetchall()
        # A virtual table has no pages: it keeps its rows in plain tables beside it.
        self._tables = {
            name: [sql, root] for kind, name, sql, root in self._objects if kind == "table" and root
        }
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def records(self) -> Iterator[Entry]:
        yield from self._schema()
        for table in self._tables:
            yield from self._rows(table)

    def survey(self) -> dict[str, Any]:
        """What `changes` must know of each table in the seed. Call it after `records`."""
        found = {}
        for table, shape in self._tables.items():
            [(count,)] = self._query(f"select count(*) from main.{identifier(table)}")
            found[table] = {
                "shape": shape,
                "count": count,
                "odd": table in self._odd,
                "spans": self._spans(table),
            }
        return found

    def changes(self, seeded: dict[str, Any]) -> Iterator[Difference]:
        yield from records.against_seed(f"sqlite/{self._name}/@schema/", self._schema())
        for table in self._tables.keys() | seeded.keys():
            shape, seed = self._tables.get(table), seeded.get(table)
            found = None
            if seed and shape == seed["shape"] and self._same_bytes(seed["spans"]):
                continue
            if seed and shape and shape[0] == seed["shape"][0] and not seed["odd"]:
                found = self._differing_rows(table, seed["count"])
            if found is None:
                yield from records.against_seed(self._prefix(table), self._rows(table) if shape else ())
            else:
                yield from found

    def _spans(self, table: str) -> list[list[int]] | None:
        """The stretches of the file that hold a table. None where SQLite was built without `dbstat`."""
        from _sqlite3 import OperationalError

        # dbstat's own `pgoffset` is wrong for the pages of long values.
        query = "select (pageno - 1) * pgsize, pgsize from dbstat where name = ? order by 1"
        try:
            pages = self._query(query, (table,))
        except OperationalError:
            return None
        spans: list[list[int]] = []
        for start, size in pages:
            if spans and spans[-1][1] == start:
                spans[-1][1] += size
            else:
                spans.append([start, start + size])
        return spans if len(spans) <= _MAX_SPANS else None

    def _same_bytes(self, spans: list[list[int]] | None) -> bool:
        file = file_of(self._name)
        if spans is None or (os.path.exists(f"{file}-wal") and os.path.getsize(f"{file}-wal")):
            return False
        with open(file, "rb") as now, open(f"{_COPIES}/{self._name}.db", "rb") as seed:
            return all(
                os.pread(now.fileno(), size, at) == os.pread(seed.fileno(), size, at)
                for start, end in spans
                for at in range(start, end, _BLOCK)
                for size in [min(_BLOCK, end - at)]
            )

    def _differing_rows(self, table: str, count: int) -> list[Difference] | None:
        """None if they are too many to hold, or if their keys do not tell them apart."""
        if not (key := self._key(table)):
            return None
        found: dict[str, tuple[str | None, str | None]] = {}
        for row in self._without_twin(table, "main", "seed"):
            values = [row[column] for column in key]
            seed = records.seed_record(path := self._prefix(table) + paths.row_key(values))
            twin = json.loads(seed) if seed else row
            if (
                None in values
                or path in found
                or [twin[column] for column in key] != values
                or len(found) > _MAX_HELD
            ):
                return None
            found[path] = seed, records.row_text(row)
            count += seed is None
        if self._query(f"select count(*) from main.{identifier(table)}").fetchone()[0] != count:
            for row in self._without_twin(table, "seed", "main"):
                if len(found) > _MAX_HELD:
                    return None
                path = self._prefix(table) + paths.row_key(row[column] for column in key)
                found.setdefault(path, (records.seed_record(path), None))
        return [(path, seed, now) for path, (seed, now) in found.items() if records.differ(seed, now)]

    def _without_twin(self, table: str, ours: str, theirs: str) -> Iterator[dict[str, Any]]:
        """The rows on one side that the other does not have exactly, whatever a column's collation."""
        name, key = identifier(table), list(map(identifier, self._key(table)))
        columns = [
            identifier(column[0]) for column in self._query(f"select * from main.{name} limit 0").description
        ]
        joined = " and ".join(f"b.{column} = a.{column}" for column in key)
        these, those = (", ".join(f"{side}.{column} collate binary" for column in columns) for side in "ab")
        return self._select(
            f"select a.* from {ours}.{name} a left join {theirs}.{name} b on {joined}"
            f" where b.{key[0]} is null or ({these}) is not ({those})"
        )

    def _schema(self) -> Iterator[Entry]:
        for kind, name, definition, _ in self._objects:
            # Triggers have names of their own, which a table may share.
            suffix = ",trigger" if kind == "trigger" else ""
            text = records.as_text({"kind": kind, "definition": definition})
            yield f"sqlite/{self._name}/@schema/{paths.segment(name)}{suffix}", text

    def _prefix(self, table: str) -> str:
        # A table can't pose as the schema's records.
        return f"sqlite/{self._name}/{paths.segment(table).replace('@', '%40')}/"

    def _key(self, table: str) -> list[str]:
        found = self._query("select name from pragma_table_info(?, 'main') where pk order by pk", (table,))
        return [column for (column,) in found]

    def _select(self, query: str) -> Iterator[dict[str, Any]]:
        cursor = self._query(query)
        columns = [column[0] for column in cursor.description]
        return (dict(zip(columns, map(plain, row), strict=True)) for row in cursor)

    def _rows(self, table: str) -> Iterator[Entry]:
        prefix, key = self._prefix(table), self._key(table)
        order = f" order by {', '.join(map(identifier, key))}" if key else ""
        rows = self._select(f"select * from main.{identifier(table)}{order}")
        if not key:
            yield from records.keyless(prefix, map(records.row_text, rows))
            return
        # A key of SQLite's may be null, or be 7 in one row and '7' in another: such rows go by digest.
        seen, odd = set(), []
        for row in rows:
            values = [row[column] for column in key]
            if None in values or (name := paths.row_key(values)) in seen:
                odd.append(records.row_text(row))
                self._odd.add(table)
            else:
                seen.add(name)
                yield prefix + name, records.row_text(row)
        yield from records.keyless(prefix, odd)


STORE = Sqlite
