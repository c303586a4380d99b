"""The subject `called`: a tool's calls, in order, as the gateway saw them."""

from typing import Any

from cleanstage.checks.config import Check
from cleanstage.checks.context import CheckContext
from cleanstage.stores.globs import covers


def subject(check: Check, context: CheckContext) -> list[Any]:
    """The arguments of each call. For a name with a `*`, each call's `name` and `arguments`."""
    assert check.called is not None
    calls = [call for message in context.transcript for call in message.calls if call.malformed is None]
    if "*" in check.called:
        return [{"name": c.name, "arguments": c.arguments} for c in calls if covers(check.called, c.name)]
    return [call.arguments for call in calls if call.name == check.called]
