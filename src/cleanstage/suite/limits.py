"""What an agent may spend in one trial."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from cleanstage.files.fields import LONGEST, Frozen


class Limits(Frozen):
    steps: PositiveInt = 30
    """Model replies in one turn."""
    seconds: PositiveFloat = Field(default=300, le=LONGEST)
    """The agent's time in the whole trial. Waits for a rate limit do not count."""
    command_seconds: PositiveFloat = Field(default=120, le=LONGEST)
    """The time of one tool call, or of one check."""
    settle_seconds: NonNegativeFloat = Field(default=2, le=LONGEST)
    """How long background work may go on after the last reply."""
    tokens: PositiveInt | None = None
    cost: PositiveFloat | None = None
