"""What every kind of check has, and what the rest of the program may ask of one.

Loading a suite imports every kind, so a kind imports what only its verdict needs where it uses that.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BaseModel, ValidationInfo, ValidatorFunctionWrapHandler, model_validator

from cleanstage.checks.matchers import MATCHERS, Matchers
from cleanstage.checks.result import Match
from cleanstage.files.fields import Frozen, Text

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext


class Mention(NamedTuple):
    """A name in a check, which the loader holds against what the suite has."""

    what: Literal["database", "glob", "tool", "model"]
    name: str
    """Empty for the database that a query reads when it names none."""
    keys: tuple[str | int, ...]
    """The way from the check to the name's line."""


class Check(Frozen):
    """Validating a mapping as a `Check` gives an instance of the kind whose key it has."""

    name: Text | None = None

    kind: ClassVar[str]
    """The key that makes a check one of this kind."""
    reads_state: ClassVar[bool] = True
    """False if the transcript is all that it reads."""
    needs_task: ClassVar[bool] = False
    """Whether it needs files, a model or a reference that are prepared with its task."""
    needs_reference: ClassVar[bool] = False
    only_at_end: ClassVar[bool] = False
    """Whether it puts something in the container that the agent must not see."""
    order: ClassVar[int] = 0
    """Higher ones are made later. Paused processes run again while a command does, and may change things."""

    @abstractmethod
    def verdict(self, context: CheckContext) -> Match:
        """May raise `Failure` for a failure, and `ScorerError` if there is no verdict."""

    @property
    def title(self) -> str:
        """What its result is called."""
        return self.name or self.describe()

    def describe(self) -> str:
        """The title of a check that has no `name`."""
        return self.kind

    @property
    def alternatives(self) -> list[list[Check]]:
        return []

    def walk(self) -> list[Check]:
        """This check, and all those inside it."""
        found: list[Check] = [self]
        for alternative in self.alternatives:
            for check in alternative:
                found += check.walk()
        return found

    def mentions(self) -> Iterator[Mention]:
        return iter(())

    @property
    def models(self) -> list[str]:
        """The names of the models that it asks."""
        return [mention.name for mention in self.mentions() if mention.what == "model"]

    @property
    def host_files(self) -> list[Path]:
        """The Python files that it runs on the host."""
        return []

    @property
    def container_files(self) -> list[Path]:
        """The files and folders that it puts in the container."""
        return []

    @property
    def files(self) -> list[Path]:
        """All that it needs among the context's `assets`. No agent may see them."""
        return self.host_files + self.container_files

    @property
    def code(self) -> str | None:
        """The query or command whose answer it matches."""
        return None

    @property
    def not_compared(self) -> list[str]:
        """Globs and columns in which it accepts any value."""
        return []

    @property
    def only_grows(self) -> bool:
        """Whether further work of the agent's could only add to what it reads."""
        return False

    # The table of kinds imports this module, so these two import it late.

    @classmethod
    def written_form(cls) -> type[BaseModel]:
        from cleanstage.checks import kinds

        return kinds.written_form()

    @model_validator(mode="wrap")
    @classmethod
    def _as_its_kind(cls, written: Any, handler: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        if cls is not Check or isinstance(written, Check):
            return handler(written)
        from cleanstage.checks import kinds

        return kinds.read_check(written, info.context)


class SubjectCheck(Check, Matchers):
    """A check that reads one value, its subject, and holds the matchers against it."""

    @abstractmethod
    def subject(self, context: CheckContext) -> Any:
        """The value, or `Missing`."""

    def verdict(self, context: CheckContext) -> Match:
        from cleanstage.checks.matching import match

        return match(self, self.subject(context))

    def describe(self) -> str:
        return f"{self.kind}: {one_line(getattr(self, self.kind))}"

    @property
    def needs_matcher(self) -> bool:
        return True

    @model_validator(mode="after")
    def _can_decide(self) -> Self:
        if self.needs_matcher and not self.matchers:
            raise ValueError(f"this check has no matcher. Add one of: {', '.join(MATCHERS)}")
        if self.code is not None and not self.code.strip():
            raise ValueError(f"`{self.kind}` is empty, so this decides nothing. Write what it should run")
        return self


def one_line(text: str) -> str:
    return " ".join(text.split())
