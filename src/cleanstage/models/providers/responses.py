"""OpenAI's Responses, which programs may call."""

from collections.abc import Collection, Sequence
from typing import Any

from cleanstage.messages import Finish, Message, Reply
from cleanstage.models.faults import Garbled
from cleanstage.models.meter import Usage
from cleanstage.models.providers.base import Api, Cut, Json, count, read_calls, text_of

_FINISHES: dict[Any, Finish] = {"max_output_tokens": "output_limit", "content_filter": "content_filter"}
_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")


class Responses(Api):
    provider = "openai"
    path = "responses"

    def reply(self, body: Json, taken: Collection[str] = ()) -> Reply:
        if not isinstance(body.get("output"), list) or body.get("status") in ("failed", "cancelled"):
            raise Garbled("a body without a finished `output`")
        message = _read(body["output"], taken)
        finish = _FINISHES.get((body.get("incomplete_details") or {}).get("reason"), "done")
        return Reply(message=message, finish="done" if message.calls else finish)

    def unknown_finish(self, body: Json) -> object:
        reason = (body.get("incomplete_details") or {}).get("reason")
        return None if reason in _FINISHES else reason

    def usage(self, body: Json) -> Usage:
        return Usage(
            input_tokens=count(body, "usage", "input_tokens"),
            output_tokens=count(body, "usage", "output_tokens"),
            cached_tokens=count(body, "usage", "input_tokens_details", "cached_tokens"),
        )

    def is_token(self, event: Json) -> bool:
        return str(event.get("type")).endswith(".delta")

    def is_last(self, event: Json) -> bool:
        return event.get("type") in ("response.completed", "response.incomplete", "response.failed")

    def assemble(self, events: Sequence[Json]) -> Json:
        for event in events:
            if self.is_last(event):
                return dict(event["response"])
        raise Cut("a stream that was cut before its end")

    def history(self, request: Json) -> list[Message]:
        items = request.get("input") or []
        if isinstance(items, str):
            return [Message(role="user", content=items)]
        messages = []
        for item in items:
            if item.get("type") in _RESULTS:
                messages.append(
                    Message(role="tool", content=text_of(item["output"]), call_id=item["call_id"])
                )
            elif item.get("type") in _CALLS or item.get("role") == "assistant":
                messages.append(_read([item]))
            elif "role" in item:
                text = text_of(item["content"])
                messages.append(Message(role="user" if item["role"] == "user" else "system", content=text))
        return messages


def _read(items: list[Json], taken: Collection[str] = ()) -> Message:
    calls = [
        (item.get("call_id"), item.get("name"), item.get("arguments", item.get("input")))
        for item in items
        if item.get("type") in _CALLS
    ]
    text = "".join(text_of(item.get("content")) for item in items if item.get("type", "message") == "message")
    return Message(role="assistant", content=text, calls=read_calls(calls, taken))
