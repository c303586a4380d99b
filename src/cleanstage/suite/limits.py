"""What an agent may spend in one trial."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from cleanstage.suite.fields import Frozen


class Limits(Frozen):
    steps: PositiveInt = 30
    """Model replies in one turn."""
    seconds: PositiveFloat = 300
    """The agent's time in the whole trial. Waits for a rate limit do not count."""
    command_seconds: PositiveFloat = 120
    """The time of one tool call, or of one check."""
    settle_seconds: NonNegativeFloat = 2
    """How long background work may go on after the last reply."""
    tokens: PositiveInt | None = None
    cost: PositiveFloat | None = None
