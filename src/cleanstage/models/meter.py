"""What one trial has spent: time, tokens and money."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from cleanstage.errors import AgentStop
from cleanstage.suite.fields import Frozen
from cleanstage.suite.limits import Limits

Role = Literal["agent", "summary", "user", "judge"]


class ModelCall(Frozen):
    """One request to a model. None means unknown, never zero."""

    role: Role = "agent"
    turn: int = 0
    model: str
    served_model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cost: float | None = None
    seconds: float = 0
    first_token_seconds: float | None = None
    decoding_seconds: float | None = None
    waited_seconds: float = 0
    error: str | None = None


class Meter:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.calls: list[ModelCall] = []
        self.turn = 0
        self._deadline = time.monotonic() + limits.seconds

    def start(self) -> None:
        """Starts the agent's clock."""
        self._deadline = time.monotonic() + self.limits.seconds

    def remaining(self) -> float:
        """Seconds left on the agent's clock."""
        return self._deadline - time.monotonic()

    @contextmanager
    def off_clock(self) -> Iterator[None]:
        """Time that is not the agent's: waits for a rate limit, the user's turn, checks between turns."""
        began = time.monotonic()
        try:
            yield
        finally:
            self._deadline += time.monotonic() - began

    def check(self) -> None:
        """Raises `AgentStop` once the agent has spent its time, tokens or money."""
        if self.remaining() <= 0:
            raise AgentStop("timeout", f"the agent's {self.limits.seconds:g} seconds ran out")
