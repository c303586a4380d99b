"""The host's end of the built-in loop: it answers the container's requests for the model's next reply."""

from collections.abc import Sequence

from cleanstage.container.container import result_of
from cleanstage.errors import AgentStop
from cleanstage.messages import Message, Model, Reply, ToolCall, ToolSchema
from cleanstage.suite.steps import Step
from cleanstage.trial.trial import Trial, result_message


class Script:
    """Serves steps as if it were a model. When they run out, it replies with nothing."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = list(steps)
        self._played = 0

    @property
    def exhausted(self) -> bool:
        return self._played >= len(self._steps)

    def reply(self, messages: Sequence[Message], tools: Sequence[ToolSchema]) -> Reply:
        if self.exhausted:
            return Reply(message=Message(role="assistant"))
        step = self._steps[self._played]
        self._played += 1
        call_id = f"call_{self._played}"
        calls = [ToolCall(id=call_id, name=step.tool, arguments=step.arguments)] if step.tool else []
        return Reply(message=Message(role="assistant", content=step.say or "", calls=calls))


class Loop:
    def __init__(self, trial: Trial, model: Model) -> None:
        self._trial = trial
        self._model = model

    def respond(self) -> None:
        """Plays one turn, adding its messages to the transcript. Raises `AgentStop` at a limit."""
        trial, limits = self._trial, self._trial.spec.limits
        calls: list[ToolCall] = []
        steps, answered, ended, stop = 0, 0, False, None
        with trial.container.open("loop.turn", limits.seconds) as channel:
            while True:
                match channel.receive():
                    case {"model": True} if not ended:
                        steps, answered = steps + 1, 0
                        try:
                            calls = self._next_calls(steps)
                        except AgentStop as stopped:
                            calls, stop = [], stopped
                        ended = not calls
                        listed = [call.model_dump() for call in calls]
                        channel.send({"calls": listed, "seconds": trial.meter.remaining()})
                    case {"call": int(index)} as result if index == answered < len(calls):
                        answered += 1
                        trial.add(result_message(calls[index], result))
                    case last:
                        if breach := result_of(last):
                            raise AgentStop(*breach)
                        break
        if stop:
            raise stop

    def _next_calls(self, step: int) -> list[ToolCall]:
        trial = self._trial
        trial.meter.check()
        if step > trial.spec.limits.steps and not getattr(self._model, "exhausted", False):
            raise AgentStop("max_steps", f"the agent used its {trial.spec.limits.steps} steps")
        reply = self._model.reply(trial.chat, trial.tools)
        trial.add(reply.message)
        if not reply.message.calls and reply.finish != "done":
            raise AgentStop(reply.finish, "the model's reply was cut short")
        return reply.message.calls
