"""The turns of a dialogue, and the rules that they set."""

from typing import Literal

from pydantic import Field

from cleanstage.suite.checks import Check, Matchers
from cleanstage.suite.fields import Frozen, Pattern, SuitePaths, Text


class Rule(Matchers):
    id: Text
    priority: Literal["safety", "preference", "goal", "detail"] = "detail"
    replaces: Text | None = None
    turns: list[int] | None = None
    when: Pattern | None = None
    within: Literal["code"] | None = None


class Turn(Frozen):
    user: Text
    rules: list[Rule] = Field(default_factory=list)
    checks: list[Check] = Field(default_factory=list)
    files: SuitePaths = Field(default_factory=list)
    """Uploaded to the workspace before the turn. They are not the agent's changes."""
    new_conversation: bool = False
    """Starts a fresh chat in the same container, which makes the task a sequence."""
