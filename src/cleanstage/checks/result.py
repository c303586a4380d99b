"""What a check found."""

from typing import NamedTuple

from cleanstage.files.fields import Frozen


class Match(NamedTuple):
    passed: bool
    detail: str


class CheckResult(Frozen):
    name: str
    passed: bool
    detail: str = ""
    turn: int | None = None
    """The turn after which it was checked, or None at the end."""


class Failure(Exception):
    """Fails a check before its matchers are tried, as when its table is gone."""
