"""The subject `memory`: the value under a key."""

from typing import Any

from cleanstage.checks.config import Check
from cleanstage.checks.context import CheckContext
from cleanstage.checks.matching import Missing


def subject(check: Check, context: CheckContext) -> Any:
    record = context.container.call("diff.record", path=f"memory/{check.memory}")
    if record is None:
        return Missing(f"memory holds no key {check.memory!r}")
    # An empty list is a value too.
    return True if check.matchers.keys() == {"exists"} and not check.extract else record["value"]
