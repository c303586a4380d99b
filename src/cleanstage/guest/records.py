"""Records as text, and the archive of the seed's records that the bake leaves in the image.

A record travels as its JSON text, and None stands for one that is not there.
"""

from __future__ import annotations

from cleanstage.guest import layout, quick_json

# Python's own is quick to import, unlike hashlib's, which loads OpenSSL.
try:
    from _sha2 import sha256 as sha256  # type: ignore[import-not-found]
except ImportError:
    from hashlib import sha256 as sha256

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from sqlite3 import Connection
    from typing import Any

    Entry = tuple[str, str]
    """A path and its record."""
    Difference = tuple[str, str | None, str | None]
    """A path, its record in the seed, and its record now."""

MAX_VALUE = 256 * 1024
START = 1000
"""How much of a larger value is kept."""
MAX_ADDED = 100_000
"""The new rows that one database's diff lists. Those of a table that would pass this are summed up."""
FEW_ADDED = 100
"""So many new rows of a table are listed in any case."""
SUMMARY = "%"
"""In a path, the key of the summary of a table's new rows. No row has it, as a key's `%` is escaped."""
_MODULUS = 2**256

as_text = quick_json.dumps
_sorted_text = quick_json.encoder(sort_keys=True)
_archive: Connection | None = None


def row_text(row: dict[str, Any]) -> str:
    """A row's record, in which a huge value is replaced by its size and digest."""
    text = as_text(row)
    if len(text) <= MAX_VALUE:
        return text
    return as_text({column: _bounded(value) for column, value in row.items()})


def _bounded(value: Any) -> Any:
    text = _sorted_text(value)
    if len(text) <= MAX_VALUE:
        return value
    return abridged(text, len(text), sha256(text.encode()).hexdigest())


def abridged(start: str, size: int, digest: str) -> dict[str, Any]:
    """What stands for a huge value in a record."""
    return {"start": start[:START], "size": size, "sha256": digest}


def digest_name(row: str) -> str:
    return str(sha256(row.encode()).hexdigest()[:16])


def keyless(prefix: str, rows: Iterable[str], *, only_seeded: bool = False) -> Iterator[Entry]:
    """Names rows by their digest. Duplicates count: the second of a kind ends in `#2`."""
    seen: dict[str, int] = {}
    for text in rows:
        name = digest_name(text)
        if only_seeded and name not in seen and seed_record(prefix + name) is None:
            continue
        seen[name] = count = seen.get(name, 0) + 1
        yield prefix + copy_name(name, count), text


def copy_name(name: str, count: int) -> str:
    return f"{name}#{count}" if count > 1 else name


def _in_order(text: str) -> str:
    return _sorted_text(quick_json.loads(text))


def differ(one: str | None, other: str | None) -> bool:
    """The order of a record's fields does not count."""
    if one is None or other is None or len(one) != len(other):
        return one != other
    return one != other and _in_order(one) != _in_order(other)


class Fingerprint:
    """The sum of all records' digests, so that a change moves it without a pass over the rest."""

    def __init__(self, start: str = "0") -> None:
        self._sum = int(start, 16)

    def move(self, path: str, before: str | None, after: str | None) -> None:
        for sign, text in ((-1, before), (1, after)):
            if text is not None:
                digest = sha256(f"{path}\0{_in_order(text)}".encode()).digest()
                self._sum += sign * int.from_bytes(digest)

    def __str__(self) -> str:
        return f"{self._sum % _MODULUS:064x}"


def connect_sqlite(uri: str) -> Connection:
    # The `sqlite3` package would import datetime too.
    from _sqlite3 import connect

    return connect(uri, uri=True, check_same_thread=False, isolation_level=None, timeout=5)


def write_archive(entries: Iterable[Entry]) -> str:
    """Stores the seed's records, and returns their fingerprint."""
    fingerprint = Fingerprint()

    def counted() -> Iterator[Entry]:
        for path, text in entries:
            fingerprint.move(path, None, text)
            yield path, text

    archive = connect_sqlite(f"file:{layout.ARCHIVE}")
    archive.executescript(
        "pragma journal_mode = off; pragma synchronous = off; pragma cache_size = -65536;"
        "drop table if exists records;"
        "create table records (path text primary key, record text) without rowid; begin"
    )
    archive.executemany("insert into records values (?, ?)", counted())
    archive.execute("commit")
    archive.close()
    return str(fingerprint)


def _query(sql: str, *parameters: str) -> Iterator[Any]:
    global _archive
    _archive = _archive or connect_sqlite(f"file:{layout.ARCHIVE}?mode=ro&immutable=1")
    return _archive.execute(sql, parameters)


def seed_record(path: str) -> str | None:
    return next((text for (text,) in _query("select record from records where path = ?", path)), None)


def seed_records(prefix: str) -> Iterator[Entry]:
    """The seed's records whose path starts with `prefix`, in the order of their paths."""
    return _query("select path, record from records where path >= ?1 and path < ?1 || x'f5'", prefix)


def against_seed(prefix: str, entries: Iterable[Entry]) -> Iterator[Difference]:
    """A full comparison of all that is now below `prefix`. It holds no more than the seed's paths."""
    seen = set()
    for path, now in entries:
        seed = seed_record(path)
        if seed is not None:
            seen.add(path)
        if differ(seed, now):
            yield path, seed, now
    yield from ((path, seed, None) for path, seed in seed_records(prefix) if path not in seen)


class Room:
    """How many more new rows a diff lists one by one."""

    def __init__(self) -> None:
        self._left = MAX_ADDED

    def take(self, growth: int) -> bool:
        """Whether the rows of a table that grew by so many are listed."""
        if growth > max(self._left, FEW_ADDED):
            return False
        self._left -= max(growth, 0)
        return True


def summed_up(
    prefix: str, entries: Iterable[Entry], *, count: int, seeded: int, digest: str
) -> Iterator[Difference]:
    """Lists each of the seed's rows that changed or went, and then one summary of all the new rows.

    The table has `count` rows, and had `seeded`. Of these `entries` must have all that have a seeded path.
    """
    kept = seeded
    for path, seed, now in against_seed(prefix, entries):
        if now is None:
            kept -= 1
        if seed is not None:
            yield path, seed, now
    yield prefix + SUMMARY, None, as_text({"rows": count - kept, "digest": digest})
