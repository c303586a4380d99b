"""A model behind an endpoint, as the built-in loop, a simulated user or a judge sees it."""

import uuid
from collections.abc import Sequence

from cleanstage.errors import InputError
from cleanstage.models.apis import PROVIDERS
from cleanstage.models.faults import Failure
from cleanstage.models.gateway import Gateway
from cleanstage.models.messages import Message, Reply, ToolSchema
from cleanstage.models.meter import Meter, Role
from cleanstage.suite.agents import Agent


class RemoteModel:
    def __init__(self, gateway: Gateway, agent: Agent, meter: Meter, role: Role) -> None:
        if agent.kind != "model" or agent.provider is None:
            raise InputError(
                f"the {role} must be a model, but this is a {agent.kind} agent",
                mend="Name an agent that has a `model` alone, or openai/MODEL or anthropic/MODEL.",
            )
        self._gateway, self._agent, self._meter, self._role = gateway, agent, meter, role
        self._api = PROVIDERS[agent.provider]
        self._conversation = str(uuid.uuid4())

    def reply(self, messages: Sequence[Message], tools: Sequence[ToolSchema]) -> Reply:
        agent = self._agent
        taken = {call.id for message in messages for call in message.calls}
        fields, headers = dict(agent.extra_body), {}
        if agent.history:
            known = max(
                (n + 1 for n, message in enumerate(messages) if message.role == "assistant"), default=0
            )
            if not known:
                self._conversation = str(uuid.uuid4())
            messages = messages[known:]
            if agent.history.field:
                fields[agent.history.field] = self._conversation
            if agent.history.header:
                headers[agent.history.header] = self._conversation
        try:
            response = self._gateway.call(
                agent,
                self._meter,
                self._api,
                self._api.request(agent, messages, tools) | fields,
                role=self._role,
                headers=headers,
                adapt=True,
                # The agent's own replies are in the transcript.
                record=self._role != "agent",
            )
        except Failure as failure:
            raise failure.as_error() from None
        reply = self._api.reply(response.body, taken)
        return reply.model_copy(
            update={"message": reply.message.model_copy(update={"turn": self._meter.turn})}
        )
