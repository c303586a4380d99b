"""Rows without a key, in a table that gains or loses a column.

Each shows as one row removed and one added, which gives an agent no leave to delete it.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from cleanstage.stores.changes import Change


def table_of(change: Change) -> str:
    return change.path.rpartition("/")[0]


def kept_columns(rows: Sequence[Change]) -> dict[str, tuple[str, ...]]:
    """For each table whose columns differ among these changes, the columns that all its rows have."""
    shapes: dict[str, set[frozenset[str]]] = {}
    for row in rows:
        shapes.setdefault(table_of(row), set()).add(frozenset(row.before or row.after or ()))
    return {
        table: tuple(sorted(frozenset.intersection(*found)))
        for table, found in shapes.items()
        if len(found) > 1
    }


class Tally:
    """Sets the rows that went against those that came, by the columns that their table keeps."""

    def __init__(self, columns: Mapping[str, Sequence[str]]) -> None:
        self._columns = columns
        self._gone: list[Change] = []
        self._came: Counter[str] = Counter()

    def add(self, row: Change) -> None:
        if row.kind == "removed":
            self._gone.append(row)
        else:
            self._came[self._likeness(row)] += 1

    def lost(self) -> Iterator[Change]:
        """The rows that went and did not come back."""
        came = self._came.copy()
        for row in self._gone:
            likeness = self._likeness(row)
            if came[likeness]:
                came[likeness] -= 1
            else:
                yield row

    def _likeness(self, row: Change) -> str:
        table, cells = table_of(row), row.before or row.after or {}
        kept = {name: cells[name] for name in self._columns[table] if name in cells}
        return json.dumps([table, kept], sort_keys=True)
