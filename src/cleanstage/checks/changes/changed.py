"""The subject `changed`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from pydantic import model_validator

from cleanstage.checks.check import Mention, SubjectCheck
from cleanstage.checks.item_fields import refuse_unknown_fields, sought_items
from cleanstage.checks.result import Match

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext

_KINDS_OF_CHANGE = ("added", "removed", "changed")


class ChangedCheck(SubjectCheck):
    kind = "changed"

    changed: str

    @model_validator(mode="after")
    def _names_fields(self) -> Self:
        if any(item.get("kind", "added") not in _KINDS_OF_CHANGE for item in sought_items(self)):
            raise ValueError(f"a change's `kind` is one of: {', '.join(_KINDS_OF_CHANGE)}")
        refuse_unknown_fields(self, "change", ("path", "kind", "before", "after"))
        return self

    def mentions(self) -> Iterator[Mention]:
        yield Mention("glob", self.changed, ("changed",))

    @property
    def only_grows(self) -> bool:
        return True

    def subject(self, context: CheckContext) -> list[Any]:
        """The changes that the glob covers, each with its `path`, `kind`, `before` and `after`."""
        from cleanstage.checks.changes.listing import list_changes

        return list_changes(self.changed, self, context)

    def verdict(self, context: CheckContext) -> Match:
        from cleanstage.checks.changes.named_table import refuse_unknown_table
        from cleanstage.checks.matching import match

        changes = self.subject(context)
        found = match(self, changes)
        if found.passed and not changes:
            refuse_unknown_table(self.changed, context)
        return found
