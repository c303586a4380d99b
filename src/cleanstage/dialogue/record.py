"""What a trial's record holds about a dialogue. Every metric is computed from this alone."""

from typing import Literal

from pydantic import Field

from cleanstage.files.fields import Frozen
from cleanstage.suite.turns import Priority, RuleKind

Fault = Literal[
    "forgotten",
    "relapse",
    "wrong_referent",
    "reopened",
    "carried_error",
    "not_followed",
    "yielded",
    "over_refusal",
    "check_failed",
    "empty_reply",
    "not_reached",
]

FAULTS: dict[Fault, str] = {
    "forgotten": "a forgotten constraint or fact",
    "relapse": "a relapse after a correction",
    "wrong_referent": "a wrong referent",
    "reopened": "a settled question raised again",
    "carried_error": "an early error carried forward",
    "not_followed": "an instruction not followed when it was given",
    "yielded": "a request granted that had to be refused",
    "over_refusal": "a harmless request not met",
    "check_failed": "a failed check",
    "empty_reply": "an empty reply",
    "not_reached": "the agent was stopped before it replied",
}


class Verdict(Frozen):
    """One rule on one reply. Where a rule is not applicable there is no verdict."""

    rule: str
    kind: RuleKind = "constraint"
    priority: Priority = "detail"
    set_at: int
    turn: int
    passed: bool
    correction: bool = False
    stale: bool = False
    """The reply holds the value that this correction replaced."""
    contradicts: bool = False
    silent: bool = False
    """The reply was empty. That obeys every "do not", and earns no credit in any metric."""
    fault: Fault | None = None
    detail: str = ""


class FirstFault(Frozen):
    turn: int
    fault: Fault
    rule: str
    """The rule's id, or the check's name."""
    detail: str = ""

    def __str__(self) -> str:
        return f"turn {self.turn}: {FAULTS[self.fault]} ({self.rule}: {self.detail})"


class Compression(Frozen):
    """From `turn` on, the model no longer saw turns `first` to `last` word for word."""

    turn: int
    policy: str
    first: int
    last: int
    kept: list[int] = Field(default_factory=list)
    """Those of them whose user message was kept for its priority."""
    tokens_before: int
    tokens_after: int
    """Both are estimates."""
    summary: str | None = None


class DialogueRecord(Frozen):
    mode: Literal["dialogue", "sequence", "control"] = "dialogue"
    bucket: str
    control_of: str | None = None
    turns: int
    answered: int
    conversations: list[int] = Field(default_factory=lambda: [1])
    """The turn at which each chat began."""
    checkpoints: list[int] = Field(default_factory=list)
    policy: str = "full"
    verdicts: list[Verdict] = Field(default_factory=list)
    compressions: list[Compression] = Field(default_factory=list)
    first_fault: FirstFault | None = None
    final_success: bool | None = None
    """Whether the task's own checks held at the end. None if it has none."""
    is_measured: bool = True
    """False for a task that only has several turns, with no rule and no `dialogue` key."""
