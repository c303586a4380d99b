"""What an agent may do to the definition of a table, or of another object, that the reference alters."""

from typing import Self

from cleanstage.files.fields import Frozen
from cleanstage.stores.changes import Change

# Right solutions differ in these: one gives a new column an index, and another a constraint.
_MAY_GROW = ("columns", "constraints", "indexes", "comments", "statistics")
# Raw rows of the catalogues, which depend on the way by which an object came to be as it is.
_DETAILS = "pg_"


class Redefinition(Frozen):
    """What the right solutions do to one record of the schema. Each of its fields is a list of lines."""

    fields: frozenset[str] = frozenset()
    lost: frozenset[tuple[str, str]] = frozenset()
    """Each line that they change or remove, with its field."""

    def plus(self, change: Change) -> Self:
        return type(self)(fields=self.fields.union(change.fields()), lost=self.lost | _lost(change))

    def allows(self, change: Change) -> bool:
        others = set(change.fields()) - self.fields
        if not all(name in _MAY_GROW or name.startswith(_DETAILS) for name in others):
            return False
        # `not null` is a constraint too, though it stands in its column's line.
        columns = _lines(change.after, "columns")
        tightened = {("columns", line.replace(" not null", "", 1)) for line in columns}
        return _lost(change) <= self.lost | tightened


def _lost(change: Change) -> set[tuple[str, str]]:
    return {
        (name, line)
        for name in change.fields()
        if not name.startswith(_DETAILS)
        for line in _lines(change.before, name) - _lines(change.after, name)
    }


def _lines(record: dict[str, object] | None, field: str) -> set[str]:
    value = (record or {}).get(field, [])
    return set(map(str, value)) if isinstance(value, list) else {str(value)}
