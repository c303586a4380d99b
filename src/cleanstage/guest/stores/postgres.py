"""PostgreSQL's rows and schema as records.

Reading every row is too slow for each trial, so the diff follows the evidence. If the transaction
counter has not moved, nothing has. Otherwise a checkpoint writes all changes to disk, and only a
table whose file has left the bake's time is scanned, for rows that are younger than the bake.
"""

from __future__ import annotations

import os

from cleanstage.guest import layout, paths, records
from cleanstage.guest.postgres.server import Server
from cleanstage.guest.state import state
from cleanstage.guest.stores import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from cleanstage.guest.records import Difference, Entry

    Table = dict[str, Any]

_SCHEMA = "postgres/@schema/"
# One more than the last transaction that ended.
_COUNTER = "select pg_snapshot_xmax(pg_current_snapshot())::text::bigint"
_FEW_ROWS = 10_000


class Postgres(Store):
    def __init__(self, name: str, settings: dict[str, Any]) -> None:
        super().__init__(name, settings)
        self.server = Server(settings)

    def create(self) -> None:
        self.server.create()

    def start(self) -> None:
        self.server.start()

    def seal(self) -> Iterator[Entry]:
        from cleanstage.guest.postgres import catalog, sequences

        query = self.server.query
        query("postgres", "alter role app nosuperuser")
        # Frozen rows are read without a write to their page, so a read leaves the file's time alone.
        query("postgres", "vacuum (freeze, analyze)")
        query("postgres", "vacuum freeze")
        self.settings["sequences"] = {
            name: sequence | {"next": sequences.next_value(self.server, sequence)}
            for name, sequence in sequences.listed(self.server).items()
        }
        yield from self._schema()
        tables, counts = self._tables(), {}
        for name, table in tables.items():
            counts[name] = 0
            for entry in self._rows(name, table):
                counts[name] += 1
                yield entry
        self.settings.update(
            tables=tables,
            counts=counts,
            catalog=[file for (file,) in query("postgres", catalog.FILES)],
            counter=query("postgres", _COUNTER)[0][0],
        )
        self.server.seal()
        for folder, _, files in os.walk(layout.PGDATA):
            for file in files:
                os.utime(f"{folder}/{file}", (layout.SEALED_MTIME,) * 2)

    def records(self) -> Iterator[Entry]:
        with self.server.lock:
            yield from self._schema()
            for name, table in self._tables().items():
                yield from self._rows(name, table)

    def changes(self) -> Iterator[Difference]:
        with self.server.lock:
            moved = self.server.query("postgres", _COUNTER)[0][0] != self.settings["counter"]
            # An unlogged sequence moves without a transaction.
            if moved or any(sequence["unlogged"] for sequence in self.settings["sequences"].values()):
                self.server.query("postgres", "checkpoint")
                yield from self._changes()

    def _changes(self) -> Iterator[Difference]:
        tables = seeded = self.settings["tables"]
        retyped = False
        if any(map(_written, self.settings["catalog"])) or self._any_set_back():
            tables = self._tables()
            for path, seed, now in records.against_seed(_SCHEMA, self._schema()):
                # Renaming an enum's label changes rows without a write to their table.
                retyped = retyped or '"type":' in (seed or "")
                yield path, seed, now
        for name in sorted(tables.keys() | seeded.keys()):
            table = tables.get(name)
            if table is None:
                yield from records.against_seed(_prefix(name), ())
            elif retyped or table != seeded.get(name):
                yield from records.against_seed(_prefix(name), self._rows(name, table))
            elif _touched(table):
                if table["key"]:
                    yield from self._younger_rows(name, table)
                else:
                    yield from records.against_seed(_prefix(name), self._rows(name, table))

    def _any_set_back(self) -> bool:
        """Only while the catalog is the seed's."""
        if not (touched := list(filter(_touched, self.settings["sequences"].values()))):
            return False
        from cleanstage.guest.postgres import sequences

        return any(sequences.set_back(self.server, sequence, sequence) for sequence in touched)

    def _younger_rows(self, name: str, table: Table) -> Iterator[Difference]:
        """One scan finds the rows written since the bake, and the count tells whether any were deleted."""
        young = f"age(xmin) <= age('{self.settings['counter']}'::xid) and xmin <> '2'"
        [(count, places)] = self.server.query(
            "scorer",
            f"select count(*), ((array_agg(ctid) filter (where {young}))[:{_FEW_ROWS}])::text"
            f" from {table['source']}",
        )
        expected = self.settings["counts"][name]
        if places:
            where = young if places.count("(") >= _FEW_ROWS else f"ctid = any('{places}'::tid[]) and {young}"
            for path, now in self._rows(name, table, where=where):
                seed = records.seed_record(path)
                expected += seed is None
                if records.differ(seed, now):
                    yield path, seed, now
        if count != expected:
            from cleanstage.guest.quoting import identifier

            key = ", ".join(map(identifier, table["key"]))
            left = {path for path, _ in self._rows(name, table, columns=key)}
            yield from ((p, seed, None) for p, seed in records.seed_records(_prefix(name)) if p not in left)

    def _rows(self, name: str, table: Table, *, columns: str = "*", where: str = "true") -> Iterator[Entry]:
        # Cells come as text and are typed here: to_json would run casts that the agent can define.
        connection = self.server.shared("scorer")
        found = connection.stream(f"select {columns} from {table['source']} where {where}")
        rows = (dict(zip(connection.columns, row, strict=True)) for row in found if row is not None)
        prefix, key = _prefix(name), table["key"]
        if not key:
            return records.keyless(prefix, map(records.row_text, rows))
        return ((prefix + paths.row_key([row[c] for c in key]), records.row_text(row)) for row in rows)

    def _tables(self) -> dict[str, Table]:
        from cleanstage.guest.postgres import catalog

        fields = ("source", "key", "files", "columns", "unlogged")
        rows = self.server.query("scorer", catalog.TABLES)
        return {name: dict(zip(fields, rest, strict=True)) for name, *rest in rows}

    def _schema(self) -> Iterator[Entry]:
        from cleanstage.guest.postgres import catalog, sequences

        objects: dict[str, dict[str, list[str]]] = {}
        for name, aspect, line in sorted(self.server.query("scorer", catalog.SCHEMA)):
            objects.setdefault(name, {}).setdefault(aspect, []).append(line)
        seeded = self.settings.get("sequences", {})
        for name, sequence in sequences.listed(self.server).items() if seeded else ():
            if name in seeded and sequences.set_back(self.server, sequence, seeded[name]):
                objects[name]["position"] = [f"set back from {seeded[name]['next']}"]
        return ((_SCHEMA + paths.segment(name), records.row_text(o)) for name, o in objects.items())


def _prefix(table: str) -> str:
    # A table can't pose as the schema's records.
    return f"postgres/{paths.segment(table).replace('@', '%40')}/"


def _touched(relation: dict[str, Any]) -> bool:
    # A checkpoint passes over what is unlogged, so its files prove nothing.
    return relation["unlogged"] or any(map(_written, relation["files"]))


def _written(file: str) -> bool:
    """Whether a relation's file, or a further segment of it, was written since the bake."""
    segment = 0
    while True:
        try:
            facts = os.stat(f"{layout.PGDATA}/{file}" + (f".{segment}" if segment else ""))
        except FileNotFoundError:
            return segment == 0
        if facts.st_mtime != layout.SEALED_MTIME:
            return True
        if facts.st_size < 2**30:
            return False
        segment += 1


def server() -> Server:
    store = state.stores["postgres"]
    assert isinstance(store, Postgres)
    return store.server


def login(role: str) -> dict[str, str]:
    return server().environment(role)


STORE = Postgres
