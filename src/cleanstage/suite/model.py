"""A whole suite, as it is after loading: task files read, and every path absolute."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat

from cleanstage.files.fields import Section, Text, Texts
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.suite.agents import Agent
from cleanstage.suite.gate import Gate
from cleanstage.suite.limits import Limits
from cleanstage.suite.policy import Policy
from cleanstage.suite.tasks import Task
from cleanstage.suite.tools import Tool
from cleanstage.suite.world import World


class Suite(Section):
    format: Literal[1] = 1
    name: Text
    world: World = Field(default_factory=World)
    tools: list[Tool] = Field(default_factory=list)
    system: str | None = None
    ignore: Texts = Field(default_factory=list)
    limits: Limits = Field(default_factory=Limits)
    temperature: NonNegativeFloat | None = None
    """For every model agent that sets none."""
    gate: Gate | None = None
    policy: Policy = Field(default_factory=Policy)
    agents: dict[Text, Agent] = Field(default_factory=dict)
    tasks: list[Task]

    # Set by the loader; no suite may write them.
    path: Path = Path("suite.yaml")
    sources: list[Path] = Field(default_factory=list)
    """The files that hold checks, references or keys. No seed or upload may carry them into a container."""

    @property
    def private_paths(self) -> PrivatePaths:
        return PrivatePaths(self.sources)

    def world_of(self, task: Task) -> World:
        return self.world.plus(task.world)

    def limits_of(self, task: Task) -> Limits:
        return self.limits.model_copy(
            update=task.limits.model_dump(exclude_unset=True) if task.limits else {}
        )
