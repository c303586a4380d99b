"""The agents that a suite names."""

from typing import Literal

from pydantic import Field

from cleanstage.suite.fields import Frozen, SuitePath, Text, Texts
from cleanstage.suite.steps import Step


class Agent(Frozen):
    model: str | None = None
    base_url: str | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    max_tokens: int | None = None
    system: str | None = None
    """Replaces the suite's system prompt for this agent."""
    command: str | None = None
    python: str | None = None
    files: SuitePath | None = None
    pip: Texts = Field(default_factory=list)
    env: dict[str, Text] = Field(default_factory=dict)
    script: list[Step] | dict[Text, list[Step]] | None = None
    """The same steps for every task, or steps by a glob of task ids."""

    @property
    def kind(self) -> Literal["script", "command", "python", "model"]:
        if self.script is not None:
            return "script"
        return "command" if self.command else "python" if self.python else "model"
