"""The whole check `any_of`: several right end states, of which one must hold."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, SerializeAsAny, model_validator

from cleanstage.checks.check import Check
from cleanstage.checks.evaluate import evaluate
from cleanstage.checks.result import CheckResult, Match
from cleanstage.errors import gravest

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext


class AnyOfCheck(Check):
    kind = "any_of"
    reads_state = False  # the checks inside answer for themselves

    any_of: Annotated[list[SerializeAsAny[Check] | list[SerializeAsAny[Check]]], Field(min_length=1)]
    """Right end states. Each is a check, or a list of checks that must all hold."""

    @property
    def alternatives(self) -> list[list[Check]]:
        return [option if isinstance(option, list) else [option] for option in self.any_of]

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if [] in self.alternatives:
            raise ValueError("an empty list in `any_of` would always hold. Give it a check")
        return self

    def verdict(self, context: CheckContext) -> Match:
        """An alternative that holds decides it, wherever a broken one stands in the list."""
        faults: list[str] = []
        errors: list[Exception] = []
        for number, alternative in enumerate(self.alternatives, 1):
            failed: list[CheckResult] = []
            try:
                failed.extend(result for result in evaluate(alternative, context) if not result.passed)
            except Exception as error:
                if not failed:
                    errors.append(error)
                    continue
            if not failed:
                return Match(True, f"alternative {number} holds")
            faults.append(f"{number}. {failed[0].name}: {failed[0].detail}")
        if errors:
            raise gravest(errors)
        return Match(False, "\n".join(["no alternative holds:", *faults]))
