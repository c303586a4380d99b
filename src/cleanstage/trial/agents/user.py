"""The simulated user's side of a dialogue. It runs on the host, so its instructions stay private."""

import contextlib

from cleanstage.errors import AgentStop, EnvironmentFailure, Outage, UserOutage
from cleanstage.messages import Message, Model
from cleanstage.models.meter import Meter
from cleanstage.suite.user import SimulatedUser

END = "[END]"
GREETING = "Hello."
ATTEMPTS = 3
"""A user that fails is asked again, as the agent is not run again."""

_ROLE = f"""You play a person who is writing to an assistant. You are not the assistant.

- Write one message at a time, in your own words, and nothing but that message.
- Follow your instructions below. The assistant cannot see them, so do not quote them.
- Give a detail when it is needed or asked for, not all at once.
- Never invent a fact. If your instructions do not hold it, you do not know it.
- Wait until the assistant says that it has done what you asked. Agreeing to an action does not finish it.
- When all that you came for is done or cannot be done, or you are handed on, write {END} alone."""


class Speaker:
    """Gives the user's messages, one for each reply of the agent.

    Without a model, as for a scripted agent, the user says the opening and no more.
    """

    def __init__(
        self, user: SimulatedUser, model: Model | None, meter: Meter, *, opening: str | None = None
    ) -> None:
        self._user = user
        self._model = model
        self._meter = meter
        self._opening = GREETING if model is None and opening is None else opening
        self._turns = 0
        self._done = False
        persona = f"\n\n# Who you are\n\n{user.persona}" if user.persona else ""
        system = f"{_ROLE}{persona}\n\n# Your instructions\n\n{user.instructions}"
        # To the user's model the roles are swapped: the agent's words are its input.
        self._history = [Message(role="system", content=system)]

    def speak(self, reply: str | None) -> str | None:
        """The user's answer to `reply`, which is None at the start. None ends the dialogue."""
        if self._done or self._turns == self._user.max_turns:
            return None
        self._turns += 1
        heard = "How can I help you?" if self._turns == 1 else (reply or "").strip() or "(says nothing)"
        self._history.append(Message(role="user", content=heard))
        if self._turns == 1 and self._opening is not None:
            self._history.append(Message(role="assistant", content=self._opening))
            return self._opening
        if self._model is None:
            return None
        words, end, _ = self._persist(self._model).partition(END)
        self._done = bool(end)
        if self._turns == 1 and not words.strip():
            raise EnvironmentFailure(
                "the simulated user ended the dialogue before it began",
                mend="Give the user a stronger model, or give the task a `prompt` to open with.",
            )
        # Words before the mark may be the "yes" that the agent waits for, so it gets one more turn.
        return words.strip() or None

    def _persist(self, model: Model) -> str:
        for _ in range(ATTEMPTS - 1):
            with contextlib.suppress(UserOutage):
                return self._ask(model)
        return self._ask(model)

    def _ask(self, model: Model) -> str:
        try:
            with self._meter.off_clock():
                reply = model.reply(self._history, [])
        except AgentStop as stop:
            raise EnvironmentFailure(
                f"the simulated user was stopped: {stop.detail or stop.reason}"
            ) from None
        except Outage as error:
            raise UserOutage(f"the simulated user failed: {error.cause}", mend=error.mend) from None
        except EnvironmentFailure as error:
            raise type(error)(f"the simulated user failed: {error.cause}", mend=error.mend) from None
        mend = "Raise its `max_tokens`, or give the user another model."
        if reply.finish != "done":
            raise UserOutage(f"the simulated user was cut short ({reply.finish})", mend=mend)
        # Later on, silence is how a person who has what they came for leaves.
        if self._turns == 1 and not reply.message.content.strip():
            raise UserOutage("the simulated user gave no text", mend=mend)
        self._history.append(reply.message.model_copy(update={"calls": []}))
        return reply.message.content
