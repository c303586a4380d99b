"""The model of the built-in loop, behind the agent's context policy."""

from cleanstage.dialogue.context import Compressing, NewMessagesOnly
from cleanstage.models.messages import Model
from cleanstage.trial.trial import Trial


def with_context(trial: Trial, model: Model) -> Model:
    agent = trial.spec.agent
    if agent.conversation:
        return NewMessagesOnly(model)
    if agent.context.policy == "full":
        return model
    summariser = trial.gateway.model(agent, trial.meter, "summary")
    return Compressing(model, agent.context, trial.spec.task.turns, summariser, trial.compressions)
