"""The host drives the turns of a trial."""

from cleanstage.models.messages import Message
from cleanstage.trial.actors import actor_for
from cleanstage.trial.trial import Trial


def act(trial: Trial) -> None:
    """Raises `AgentStop` when the agent meets a limit."""
    spec, actor = trial.spec, actor_for(trial)
    if spec.system:
        trial.add(Message(role="system", content=spec.system))
    trial.meter.start()
    for words in [turn.user for turn in spec.task.turns] or [spec.task.prompt or ""]:
        trial.meter.turn += 1
        trial.add(Message(role="user", content=words))
        actor.respond()


def conclude(trial: Trial) -> None:
    """After the task's own checks: adds what the dialogue as a whole says to `trial.checks` and `trial.notes`."""
