"""Times the reading of streamed replies at two sizes. A ratio near 10 is linear, and near 100 quadratic.

python benchmarks/streams.py
"""

import json
import time

from cleanstage.models.providers import CHAT_APIS
from cleanstage.models.transport import events

PACKET = 1400


def event(body, indent=None):
    return "".join(f"data: {line}\n" for line in json.dumps(body, indent=indent).split("\n")) + "\n"


def chat(indent=None, **delta):
    return event({"choices": [{"delta": delta, "finish_reason": "stop"}]}, indent)


def arguments(piece):
    return chat(tool_calls=[{"index": 0, "function": {"name": "write", "arguments": piece}}])


def anthropic(count):
    start = event({"type": "content_block_start", "content_block": {"type": "text", "text": ""}})
    delta = event({"type": "content_block_delta", "delta": {"type": "text_delta", "text": " word"}})
    return start + delta * count + event({"type": "message_stop"})


SHAPES = {
    "one long event": ("openai", lambda count: chat(content="x" * 50 * count)),
    "one event of many lines": ("openai", lambda count: chat(indent=1, content=["word"] * count)),
    "many events": ("openai", lambda count: chat(content=" word") * count),
    "one call in many pieces": ("openai", lambda count: arguments('{"a": "') + arguments("word ") * count),
    "many Anthropic events": ("anthropic", anthropic),
}


def seconds(provider, text):
    packets = [text[at : at + PACKET] for at in range(0, len(text), PACKET)]
    began = time.process_time()
    CHAT_APIS[provider].assemble(list(events(packets)))
    return time.process_time() - began


def main():
    for name, (provider, make) in SHAPES.items():
        small, large = seconds(provider, make(20_000)), seconds(provider, make(200_000))
        print(f"{name:26} {small:6.3f} s, ten times as long {large:6.3f} s, ratio {large / small:.0f}")


if __name__ == "__main__":
    main()
