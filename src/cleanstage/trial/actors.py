"""Who answers the user, for each kind of agent."""

from typing import Protocol

from cleanstage.trial.loop import Loop, Script
from cleanstage.trial.trial import Trial


class Actor(Protocol):
    def respond(self) -> None:
        """Answers the last message of `trial.chat`, by `trial.add`. Raises `AgentStop` at a limit."""


def actor_for(trial: Trial) -> Actor:
    agent = trial.spec.agent
    if isinstance(agent.script, list):
        return Loop(trial, Script(agent.script))
    return Loop(trial, trial.gateway.model(agent, trial.meter))
