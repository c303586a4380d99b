"""The one glob language of record paths: a path covers all below it, and `*` stays within a segment."""

from collections.abc import Iterable
from functools import lru_cache

from cleanstage.stores.kinds import KINDS, store_depth

_SCHEMA = "@schema"
# By store, the segment that holds a table's name or `@schema`.
_SCHEMA_PLACES = {name: store_depth(name) for name, kind in KINDS.items() if kind.has_tables}


@lru_cache(maxsize=4096)
def _parsed(glob: str) -> tuple[list[str], ...]:
    return tuple(segment.split("*") for segment in glob.rstrip("/").split("/"))


def _fits(pieces: list[str], segment: str) -> bool:
    """Takes each piece at its first place, so no glob can take long."""
    if len(pieces) == 1:
        return segment == pieces[0]
    first, *middle, last = pieces
    if not segment.startswith(first):
        return False
    at = len(first)
    for piece in middle:
        if (at := segment.find(piece, at)) < 0:
            return False
        at += len(piece)
    return segment.endswith(last, at)


def covers(glob: str, path: str) -> bool:
    wanted, segments = _parsed(glob), path.split("/")
    if len(wanted) > len(segments) or not all(map(_fits, wanted, segments)):
        return False
    # `postgres/*/*/type` means a column of every table, and not the field `type` of the schema's records.
    place = _SCHEMA_PLACES.get(segments[0])
    if place is not None and len(wanted) > place + 2 and segments[place] == _SCHEMA:
        return wanted[place] == [_SCHEMA]
    return True


def reaches_below(glob: str, path: str) -> bool:
    """Whether it goes on from this path, and so may cover something below it."""
    wanted, segments = _parsed(glob), path.split("/")
    return len(wanted) > len(segments) and all(map(_fits, wanted, segments))


def any_covers(globs: Iterable[str], path: str) -> bool:
    return any(covers(glob, path) for glob in globs)
