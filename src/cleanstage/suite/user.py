"""A simulated user: a second model that speaks to the agent."""

from pydantic import PositiveInt

from cleanstage.suite.fields import Frozen


class SimulatedUser(Frozen):
    instructions: str
    persona: str | None = None
    model: str | None = None
    max_turns: PositiveInt = 30
