"""The subject `memory`: the value under a key."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cleanstage.checks.check import SubjectCheck
from cleanstage.checks.matching import Missing
from cleanstage.files.fields import Text

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext


class MemoryCheck(SubjectCheck):
    kind = "memory"

    memory: Text

    def subject(self, context: CheckContext) -> Any:
        record = context.container.call("diff.record", path=f"memory/{self.memory}")
        if record is None:
            return Missing(f"memory holds no key {self.memory!r}")
        # An empty list is a value too.
        return True if self.matchers.keys() == {"exists"} and not self.extract else record["value"]
