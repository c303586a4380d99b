"""A simulated user: a second model that speaks to the agent."""

from typing import Annotated

from pydantic import Field, PositiveInt

from cleanstage.files.fields import Frozen, Text


class SimulatedUser(Frozen):
    instructions: Annotated[Text, Field(min_length=1)]
    """What the user wants and knows. The agent never sees it."""
    persona: Text | None = None
    """Who the user is, and how they speak."""
    model: str = "user"
    """One of the suite's agents, or PROVIDER/MODEL."""
    max_turns: PositiveInt = 30
    """The most messages that the user sends."""
