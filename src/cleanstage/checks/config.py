"""A check is a subject and its matchers, or one of the whole checks."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from cleanstage.checks.sql.queries import always_gives_one_row
from cleanstage.checks.tests_config import Tests
from cleanstage.files.fields import Frozen, Pattern, Section, SuitePath, Text, Texts, listed
from cleanstage.files.patterns import check_pattern

MATCHERS = ("equals", "contains", "not_contains", "matches", "exists", "count")
SUBJECTS = ("sql", "file", "memory", "reply", "command", "changed", "called")
WHOLE = ("same_as_reference", "any_of", "python", "judge", "tests")

_KINDS_OF_CHANGE = ("added", "removed", "changed")
_FIRST_NAME = re.compile(r"\$(?P<item>\[[-\d*:]+\]|\.\*)?\.(?P<name>[^\W\d]\w*)")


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

    @model_validator(mode="after")
    def _has_one_reading(self) -> Self:
        if (
            self.sql
            and self.matchers.keys() == {"count"}
            and not self.extract
            and always_gives_one_row(self.sql)
        ):
            raise ValueError(
                "`count` counts rows, and this query always gives one. For its value, use `equals`"
            )
        if self.changed is not None:
            self._check_fields("change", ("path", "kind", "before", "after"))
        if self.called is not None:
            self._check_fields("call", ("name", "arguments") if "*" in self.called else None)
        return self

    def _check_fields(self, item: str, fields: tuple[str, ...] | None) -> None:
        """A field that no item of the subject can have is never found, so a ban on it would always hold."""
        names = []
        step = _FIRST_NAME.match(self.extract or "")
        if step and not step["item"]:
            raise ValueError(f"the subject is a list of {item}s. Start the path with $[0] or $[*]")
        if step:
            names.append(step["name"])
        if not self.extract:
            for part in (*listed(self.contains), *listed(self.not_contains)):
                if not isinstance(part, dict):
                    continue
                names += part
                if item == "change" and part.get("kind", "added") not in _KINDS_OF_CHANGE:
                    raise ValueError(f"a change's `kind` is one of: {', '.join(_KINDS_OF_CHANGE)}")
        for name in names:
            if fields and name not in fields:
                cause = f"a {item} has no field `{name}`, only {', '.join(fields)}"
                raise ValueError(f"{cause}. Look for it under `{fields[-1]}`")
