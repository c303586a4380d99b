"""Anthropic's messages."""

import json
from collections.abc import Collection, Sequence

from cleanstage.messages import Finish, Message, Reply, ToolCall, ToolSchema
from cleanstage.models.faults import Garbled
from cleanstage.models.meter import Usage
from cleanstage.models.providers.base import (
    ChatApi,
    Cut,
    Json,
    append_text,
    count,
    given,
    joined,
    read_calls,
    text_of,
)
from cleanstage.suite.agents import Agent

# The API has no default, and takes no request without one.
MAX_TOKENS = 8192

_FINISHES: dict[str, Finish] = {
    "max_tokens": "output_limit",
    "model_context_window_exceeded": "output_limit",
    "refusal": "content_filter",
}
# After `pause_turn`, a program sends the reply back, and the provider's own tools go on.
_ENDS = {"", "end_turn", "stop_sequence", "tool_use", "pause_turn", "compaction"}


class AnthropicMessages(ChatApi):
    provider = "anthropic"
    path = "messages"

    def request(self, agent: Agent, messages: Sequence[Message], tools: Sequence[ToolSchema]) -> Json:
        written: list[Json] = []
        for message in messages:
            if message.role == "system" or not (blocks := _blocks(message)):
                continue
            role = "assistant" if message.role == "assistant" else "user"
            if not written or written[-1]["role"] != role:
                written.append({"role": role, "content": []})
            written[-1]["content"] += blocks
            # All of a turn's results go in one message, before any text.
            written[-1]["content"].sort(key=lambda block: block["type"] != "tool_result")
        schemas = [
            {"name": t.name, "description": t.description, "input_schema": t.parameters} for t in tools
        ]
        return given(
            model=agent.model_name,
            system="\n\n".join(m.content for m in messages if m.role == "system" and m.content.strip())
            or None,
            messages=written,
            tools=schemas or None,
            max_tokens=agent.max_tokens or MAX_TOKENS,
            temperature=agent.temperature,
            top_p=agent.top_p,
            stream=agent.stream or None,
        )

    def reply(self, body: Json, taken: Collection[str] = ()) -> Reply:
        if not isinstance(body.get("content"), list):
            raise Garbled("a body without a list of `content`")
        message = _read(body["content"], taken)
        finish = _FINISHES.get(body.get("stop_reason") or "", "done")
        return Reply(message=message, finish="done" if message.calls else finish)

    def unknown_finish(self, body: Json) -> object:
        reason = body.get("stop_reason") or ""
        return None if reason in _FINISHES or reason in _ENDS else reason

    def usage(self, body: Json) -> Usage:
        usage = body.get("usage")
        fresh = count(usage, "input_tokens")
        read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
        return Usage(
            input_tokens=None if fresh is None else fresh + (read or 0) + (written or 0),
            output_tokens=count(usage, "output_tokens"),
            cached_tokens=read,
            cache_write_tokens=written,
        )

    def is_token(self, event: Json) -> bool:
        return event.get("type") == "content_block_delta"

    def is_last(self, event: Json) -> bool:
        return event.get("type") == "message_stop"

    def assemble(self, events: Sequence[Json]) -> Json:
        body: Json = {}
        usage: Json = {}
        blocks: list[Json] = []
        indexed: dict[int | None, Json] = {}
        for event in events:
            match event.get("type"):
                case "message_start":
                    body |= event["message"]
                    usage |= body.get("usage") or {}
                case "content_block_start":
                    blocks.append(dict(event["content_block"]))
                    indexed[event.get("index")] = indexed[None] = blocks[-1]
                case "content_block_delta":
                    _extend(indexed[event.get("index")], event["delta"])
                case "message_delta":
                    body |= event["delta"]
                    usage |= given(**event.get("usage") or {})
                case "message_stop":
                    return body | {"content": [_finished(joined(block)) for block in blocks], "usage": usage}
        raise Cut("a stream that was cut before its end")

    def history(self, request: Json) -> list[Message]:
        system = text_of(request.get("system"))
        messages = [Message(role="system", content=system)] if system else []
        for written in request["messages"]:
            content = written["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            if written["role"] == "assistant":
                messages.append(_read(blocks))
                continue
            messages += [
                Message(
                    role="tool",
                    content=text_of(block.get("content")),
                    call_id=block.get("tool_use_id"),
                    is_error=bool(block.get("is_error")),
                )
                for block in blocks
                if block["type"] == "tool_result"
            ]
            if text := text_of(blocks):
                messages.append(Message(role="user", content=text))
        return messages


def _read(blocks: list[Json], taken: Collection[str] = ()) -> Message:
    uses = [block for block in blocks if block["type"] == "tool_use"]
    calls = read_calls([(use.get("id"), use.get("name"), use.get("input")) for use in uses], taken)
    plain = Message(role="assistant", content=text_of(blocks), calls=calls)
    with_new_ids = iter(calls)
    kept = [
        block | _use(next(with_new_ids)) if block["type"] == "tool_use" else block
        for block in blocks
        if block["type"] != "text" or (block.get("text") or "").strip()
    ]
    return plain if kept == _blocks(plain) else plain.model_copy(update={"raw": kept})


def _blocks(message: Message) -> list[Json]:
    if message.role == "tool":
        text = message.content if message.content.strip() else None
        result = given(
            tool_use_id=message.call_id, content=text, is_error=(text and message.is_error) or None
        )
        return [{"type": "tool_result", **result}]
    if isinstance(message.raw, list):
        return list(message.raw)
    said: list[Json] = [{"type": "text", "text": message.content}] if message.content.strip() else []
    return said + [_use(call) for call in message.calls]


def _use(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}


def _extend(block: Json, delta: Json) -> None:
    if delta.get("type") == "citations_delta":
        block["citations"] = block.get("citations") or []
        block["citations"].append(delta["citation"])
        return
    for key, piece in delta.items():
        if key == "type":
            continue
        if isinstance(piece, str):
            append_text(block, key, piece)
        else:
            block[key] = piece


def _finished(block: Json) -> Json:
    # A tool call's input stays text: `read_calls` tells whether it is well formed.
    if text := block.pop("partial_json", None):
        block["input"] = text if block["type"] == "tool_use" else json.loads(text)
    return block
