"""A check is a subject and its matchers, or one of the whole checks."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from cleanstage.suite.fields import Frozen, Pattern, Section, SuitePath, Text, Texts
from cleanstage.suite.patterns import check_pattern
from cleanstage.suite.tests import Tests

MATCHERS = ("equals", "contains", "not_contains", "matches", "exists", "count")
SUBJECTS = ("sql", "file", "memory", "reply", "command", "changed", "called")
WHOLE = ("same_as_reference", "any_of", "python", "judge", "tests")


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
        if value in ("", [], {}) or (isinstance(value, list) and "" in value):
            raise ValueError("everything holds what is empty, so this decides nothing. Give a text")
        return value

    @field_validator("extract")
    @classmethod
    def _extracts(cls, expression: str | None) -> str | None:
        if expression == "":
            raise ValueError("an empty pattern extracts nothing from anything. Give one, or remove the key")
        if expression and expression.startswith("$"):
            from cleanstage.suite.json_paths import check_path

            check_path(expression)
        elif expression:
            check_pattern(expression)
        return expression


class Function(Frozen):
    """Written as FILE:FUNCTION."""

    file: SuitePath
    function: str

    @model_validator(mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        file, _, function = value.rpartition(":")
        if not file or not function.isidentifier():
            raise ValueError("this names no function. Write FILE:FUNCTION, such as checks.py:is_refunded")
        return {"file": Path(file), "function": function}


class Judge(Frozen):
    rubric: Text
    model: str
    """One of the suite's agents, or PROVIDER/MODEL."""


class SameAsReference(Section):
    ignore: Texts = Field(default_factory=list)


class Check(Matchers):
    name: Text | None = None
    sql: str | None = None
    db: str | None = None
    file: Text | None = None
    memory: Text | None = None
    reply: Literal["last", "all"] | None = None
    command: str | None = None
    changed: str | None = None
    called: str | None = None
    same_as_reference: Literal[True] | SameAsReference | None = None
    any_of: Annotated[list[Check | list[Check]], Field(min_length=1)] | None = None
    """Right end states. Each is a check, or a list of checks that must all hold."""
    python: Function | None = None
    judge: Judge | None = None
    tests: Tests | None = None

    @property
    def kind(self) -> str:
        return next(kind for kind in SUBJECTS + WHOLE if getattr(self, kind) is not None)

    @property
    def alternatives(self) -> list[list[Check]]:
        return [option if isinstance(option, list) else [option] for option in self.any_of or ()]

    def walk(self) -> list[Check]:
        """This check, and all those inside it."""
        return [self, *(inner for option in self.alternatives for c in option for inner in c.walk())]

    @model_validator(mode="before")
    @classmethod
    def _read_bare(cls, written: Any) -> Any:
        return {written: True} if written == "same_as_reference" else written

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        kinds = [kind for kind in SUBJECTS + WHOLE if getattr(self, kind) is not None]
        if not kinds:
            raise ValueError(f"this check has no subject. Give one of: {', '.join(SUBJECTS + WHOLE)}")
        if len(kinds) > 1:
            raise ValueError(f"a check has one subject, but this has {' and '.join(kinds)}. Split it")
        if kinds[0] in WHOLE and (self.matchers or self.extract or self.ignore_case):
            raise ValueError(f"`{kinds[0]}` is a whole check, and reads no matcher. Remove the matcher")
        # A command's exit code is a verdict by itself.
        if kinds[0] in SUBJECTS and not self.matchers and (kinds[0] != "command" or self.extract):
            raise ValueError(f"this check has no matcher. Add one of: {', '.join(MATCHERS)}")
        if any(text is not None and not text.strip() for text in (self.command, self.sql)):
            raise ValueError(f"`{kinds[0]}` is empty, so this decides nothing. Write what it should run")
        if self.db is not None and kinds[0] != "sql":
            raise ValueError("`db` goes with `sql` alone. Remove it")
        if [] in self.alternatives:
            raise ValueError("an empty list in `any_of` would always hold. Give it a check")
        return self
