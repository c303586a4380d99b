"""What a check found."""

from cleanstage.suite.fields import Frozen


class CheckResult(Frozen):
    name: str
    passed: bool
    detail: str = ""
    turn: int | None = None
    """The turn after which it was checked, or None at the end."""
