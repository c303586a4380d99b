"""What a swap plays, and what it sees."""

from dataclasses import dataclass, replace

from cleanstage.controls.scripts import played
from cleanstage.suite.agents import Agent
from cleanstage.suite.steps import Step
from cleanstage.suite.tasks import Task
from cleanstage.trial.record import Record


@dataclass(frozen=True, eq=False)
class Move:
    """An agent on a task: live, or with `calls` played in its place."""

    name: str
    task: Task
    agent: Agent
    calls: list[Step] | None = None

    def __str__(self) -> str:
        return f"{self.name}/{self.task.id}"

    @property
    def replayable(self) -> bool:
        """A program acts in ways that no transcript holds, and a simulated user says something new."""
        return self.agent.kind == "script" or (self.agent.kind == "model" and self.task.user is None)

    @property
    def acts(self) -> bool:
        return self.calls is None or any(step.tool for step in self.calls)


@dataclass(frozen=True, eq=False)
class Observation:
    move: Move
    record: Record
    after: tuple["Observation", ...] = ()
    """The trials before it in its order."""

    def again(self) -> Move:
        """The move that does the same once more, as far as that is possible."""
        if self.move.calls is not None or not self.move.replayable or not self.record.scored:
            return self.move
        return replace(self.move, calls=played(self.record))

    @property
    def key(self) -> str:
        """Equal for trials that ought to end alike."""
        return f"{self.move} {self.again().calls!r}"


def verdict(record: Record) -> tuple[object, ...]:
    return record.status, *((check.name, check.passed) for check in record.requires + record.checks)
