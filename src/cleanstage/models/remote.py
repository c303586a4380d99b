"""A model behind an endpoint, as the built-in loop, a simulated user or a judge sees it."""

from collections.abc import Sequence

from cleanstage.errors import InputError
from cleanstage.messages import Message, Reply, ToolSchema
from cleanstage.models.adaptations import OPTIONS
from cleanstage.models.faults import Failure
from cleanstage.models.gateway import Gateway
from cleanstage.models.meter import Meter, Role
from cleanstage.models.providers import CHAT_APIS
from cleanstage.suite.agents import Agent


class RemoteModel:
    def __init__(self, gateway: Gateway, agent: Agent, meter: Meter, role: Role) -> None:
        if agent.kind != "model" or agent.provider is None:
            raise InputError(
                f"the {role} must be a model, but this is a {agent.kind} agent",
                mend="Name an agent that has a `model` alone, or openai/MODEL or anthropic/MODEL.",
            )
        self._gateway, self._agent, self._meter, self._role = gateway, agent, meter, role
        self._api = CHAT_APIS[agent.provider]

    def reply(self, messages: Sequence[Message], tools: Sequence[ToolSchema]) -> Reply:
        agent = self._agent
        taken = {call.id for message in messages for call in message.calls}
        fields, headers = dict(agent.extra_body), {}
        if (place := agent.conversation) and self._role == "agent":
            if place.field:
                fields[place.field] = self._meter.conversation
            if place.header:
                headers[place.header] = self._meter.conversation
        try:
            response = self._gateway.call(
                agent,
                self._meter,
                self._api,
                self._api.request(agent, messages, tools) | fields,
                role=self._role,
                headers=headers,
                adapt=OPTIONS,
                # The agent's own replies are in the transcript.
                record=self._role != "agent",
            )
        except Failure as failure:
            raise failure.as_error(self._role) from None
        reply = self._api.reply(response.body, taken)
        return reply.model_copy(
            update={"message": reply.message.model_copy(update={"turn": self._meter.turn})}
        )
