"""Documents for retrieval, ranked by BM25 in SQLite's FTS5. A record has a `title` and a `text`."""

from __future__ import annotations

import json

from cleanstage.guest import layout, records
from cleanstage.guest.stores import Mapping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from sqlite3 import Connection

    from cleanstage.guest.records import Entry

_FILE = f"{layout.PRIVATE}/index.db"
_SCHEMA = """
create table keys (id integer primary key, key text unique);
create virtual table words using fts5 (
    title, text, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
);
"""
# Chinese, Japanese and Korean: their words have no spaces between them, or have endings attached.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
_MAX_TERMS = 200


def _tokens(text: str, *, query: bool = False) -> str:
    """Spells unspaced text as pairs of characters. Single ones are indexed too, for a query of one."""
    if text.isascii():
        return text
    import re
    import unicodedata

    def spell(run: re.Match[str]) -> str:
        pairs = [run[0][at : at + 2] for at in range(len(run[0]) - 1)]
        return f" {' '.join(pairs if query and pairs else [*pairs, *run[0]])} "

    plain = unicodedata.normalize("NFKC", text.encode(errors="replace").decode())
    return re.sub(f"[{_UNSPACED}]+", spell, plain)


def terms(query: str) -> list[str]:
    """A query is words. None of FTS5's own syntax gets through."""
    words = "".join(
        letter if letter.isalnum() or letter > "\u02ff" else " " for letter in _tokens(query, query=True)
    )
    return list(dict.fromkeys(words.lower().split()))[:_MAX_TERMS]


class Index(Mapping):
    _indexed: dict[str, str | None] | None = None
    """What the file has for the keys that the trial wrote."""

    def seal(self) -> Iterator[Entry]:
        database = self._open("mode=rwc")
        database.executescript(f"{_SCHEMA} begin")
        for key, text in self.data.texts():
            _enter(database, key, None, text)
        database.execute("insert into words (words) values ('optimize')")
        database.execute("commit")
        database.close()
        return self.records()

    def search(self, query: str, limit: int) -> list[str]:
        """The best documents that hold any of the query's words."""
        if not (words := terms(query)):
            return []
        with self.lock:
            # Opening the file for writing copies it out of the image, so only a trial that wrote does.
            database = self._open("mode=rw" if self.data.written or self._indexed else "immutable=1")
            try:
                self._catch_up(database)
                found = database.execute(
                    "select key from words join keys on id = words.rowid"
                    " where words match ? order by bm25(words, 2, 1), key limit ?",
                    (" OR ".join(f'"{word}"' for word in words), limit),
                )
                return [key for (key,) in found]
            finally:
                database.close()

    def _catch_up(self, database: Connection) -> None:
        indexed = self._indexed = self._indexed or {}
        for key in self.data.written.keys() | indexed.keys():
            seed = self.data.seeded(key)
            if (old := indexed.get(key, seed)) != (now := self.data.written.get(key, seed)):
                _enter(database, key, old, now)
                indexed[key] = now

    @staticmethod
    def _open(mode: str) -> Connection:
        database = records.connect_sqlite(f"file:{_FILE}?{mode}")
        database.executescript("pragma journal_mode = memory; pragma synchronous = off")
        return database


def _enter(database: Connection, key: str, old: str | None, now: str | None) -> None:
    """The table keeps no text, so it must be told the old one to forget it."""
    database.execute("insert or ignore into keys (key) values (?)", (key,))
    for command, text in (("delete", old), (None, now)):
        if text:
            record = json.loads(text)
            database.execute(
                "insert into words (words, rowid, title, text) select ?, id, ?, ? from keys where key = ?",
                (command, _tokens(record["title"]), _tokens(record["text"]), key),
            )


STORE = Index
