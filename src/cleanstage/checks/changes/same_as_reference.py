"""The whole check `same_as_reference`: the agent changed what the reference changes, and nothing else."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from cleanstage.checks.check import Check, Mention
from cleanstage.checks.result import Match
from cleanstage.errors import ScorerError
from cleanstage.files.fields import Section, Texts

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext


class SameAsReference(Section):
    ignore: Texts = Field(default_factory=list)


class SameAsReferenceCheck(Check):
    kind = "same_as_reference"
    needs_task = True
    needs_reference = True

    same_as_reference: Literal[True] | SameAsReference

    @property
    def not_compared(self) -> list[str]:
        if self.same_as_reference is True:
            return []
        return self.same_as_reference.ignore

    def mentions(self) -> Iterator[Mention]:
        for index, glob in enumerate(self.not_compared):
            # A bare name is a column of any table.
            if "/" in glob:
                yield Mention("glob", glob, ("same_as_reference", "ignore", index))

    def verdict(self, context: CheckContext) -> Match:
        from cleanstage.checks.changes.comparison import compare_with_solutions

        if not context.reference_changes:
            raise ScorerError("the reference was not run", mend="Give the task a `reference`.")
        ignore = [*context.ignore, *self.not_compared]
        return compare_with_solutions(context.changes, context.reference_changes, ignore)
