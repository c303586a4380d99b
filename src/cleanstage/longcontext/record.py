"""What a trial's record holds about a long context."""

from typing import Literal

from cleanstage.files.fields import Frozen


class NeedleRecord(Frozen):
    family: str
    length: int
    """The tokens that were asked for."""
    position: int | None = None
    """None in an evidence-absent control."""
    tokens: int
    """The tokens that were built."""
    counted_by: Literal["tokenizer", "estimate"]
    fewest_tokens: int
    """A server that reports fewer than these has not read it all."""
    evidence_span: tuple[int, int] | None = None
    """The tokens between which the evidence lies."""
    threshold: float = 0.8
    latency_budget: float | None = None
    claimed_length: int | None = None

    # Known once the trial has run.
    served_tokens: int | None = None
    outcome: Literal["hit", "miss", "cut", "refused"] | None = None
    citation: bool | None = None
    guessed: bool | None = None
    """Whether the reply to an evidence-absent control named a value. None if no check tells."""
    detail: str = ""
