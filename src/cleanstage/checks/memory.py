"""The subject `memory`: the value under a key."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cleanstage.checks.check import SubjectCheck
from cleanstage.checks.subjects import Missing
from cleanstage.files.fields import Text

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext


class MemoryCheck(SubjectCheck):
    kind = "memory"

    memory: Text

    def subject(self, context: CheckContext) -> Any:
        record = context.container.guest.diff.record(f"memory/{self.memory}")
        if record is None:
            return Missing(f"memory holds no key {self.memory!r}")
        if self.matchers.keys() == {"exists"} and not self.extract:
            return True  # an empty list is a value too
        return record["value"]
