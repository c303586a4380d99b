"""The subject `called`: a tool's calls, in order, as the gateway saw them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from pydantic import model_validator

from cleanstage.checks.check import Mention, SubjectCheck
from cleanstage.checks.item_fields import refuse_unknown_fields
from cleanstage.stores.globs import covers

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext


class CalledCheck(SubjectCheck):
    kind = "called"
    reads_state = False

    called: str

    @model_validator(mode="after")
    def _names_fields(self) -> Self:
        refuse_unknown_fields(self, "call", ("name", "arguments") if "*" in self.called else None)
        return self

    def mentions(self) -> Iterator[Mention]:
        yield Mention("tool", self.called, ("called",))

    @property
    def only_grows(self) -> bool:
        return True

    def subject(self, context: CheckContext) -> list[Any]:
        """The arguments of each call. For a name with a `*`, each call's `name` and `arguments`."""
        calls = [call for message in context.transcript for call in message.calls if call.malformed is None]
        if "*" in self.called:
            return [{"name": c.name, "arguments": c.arguments} for c in calls if covers(self.called, c.name)]
        return [call.arguments for call in calls if call.name == self.called]
