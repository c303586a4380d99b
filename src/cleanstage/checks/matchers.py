"""The matchers as they are written. Checks and the rules of dialogues share them."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from cleanstage.files.fields import Frozen, Pattern
from cleanstage.files.patterns import check_pattern

MATCHERS = ("equals", "contains", "not_contains", "matches", "exists", "count")


class Matchers(Frozen):
    """Every matcher that is given must hold. `equals: null` is a matcher like any other."""

    equals: Any = None
    contains: Any = None
    not_contains: Any = None
    matches: Pattern | None = None
    exists: bool | None = None
    count: Annotated[int, Field(ge=0, strict=True)] | None = None
    extract: str | None = None
    """A JSON path if it starts with `$`, else a regular expression. It narrows the subject first."""
    ignore_case: bool = False

    @property
    def matchers(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in MATCHERS if name in self.model_fields_set}
        return {name: value for name, value in given.items() if value is not None or name == "equals"}

    @field_validator("contains", "not_contains", "matches")
    @classmethod
    def _can_fail(cls, value: Any) -> Any:
        if value in ("", [], {}) or (isinstance(value, list) and ("" in value or {} in value)):
            raise ValueError("everything holds what is empty, so this decides nothing. Give a text")
        return value

    @field_validator("extract")
    @classmethod
    def _extracts(cls, expression: str | None) -> str | None:
        if expression == "":
            raise ValueError("an empty pattern extracts nothing from anything. Give one, or remove the key")
        if expression and expression.startswith("$"):
            from cleanstage.checks.matching.json_paths import check_path

            check_path(expression)
        elif expression:
            check_pattern(expression)
        return expression
