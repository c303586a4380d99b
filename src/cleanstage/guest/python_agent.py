"""The process of a `python` agent. It is run as a script, by the Python that has the agent's packages.

It imports nothing of cleanstage's. Each turn's messages arrive on descriptor 3 and the reply leaves on 4,
so whatever the function prints is free to go to the log.
"""

from __future__ import annotations

import sys

if __name__ == "__main__":
    sys.path[0] = "/agent"

import importlib
import json
import os
import struct
from collections.abc import Awaitable, Callable
from typing import Any

_CALLERS = ("__main__", "importlib", "_frozen_importlib", "_frozen_importlib_external", "asyncio")


def load(target: str) -> Callable[..., Any]:
    module, _, name = target.partition(":")
    found: Any = importlib.import_module(module.removesuffix(".py").strip("./").replace("/", "."))
    for part in name.split("."):
        found = getattr(found, part)
    function: Callable[..., Any] = found
    return function


def text_of(reply: Any) -> str:
    """A text, or a message that has one as its `content`."""
    text = reply.get("content") if isinstance(reply, dict) else getattr(reply, "content", reply)
    if not isinstance(text, str):
        raise TypeError(f"the function must return a text, or a message with one, but gave {reply!r:.200}")
    return text


def main() -> None:
    for fd in (3, 4):
        os.set_inheritable(fd, False)
    function = load(sys.argv.pop())
    loop = None
    with open(3, "rb") as source, open(4, "wb") as sink:
        while length := source.read(4):
            turn = json.loads(source.read(struct.unpack("!I", length)[0]))
            os.environ["CLEANSTAGE_CONVERSATION"] = turn["conversation"]
            reply = function(turn["messages"])
            if isinstance(reply, Awaitable):
                import asyncio

                # One loop for the whole trial, as clients that outlive a turn are bound to theirs.
                loop = loop or asyncio.new_event_loop()
                asyncio.set_event_loop(loop)
                reply = loop.run_until_complete(reply)
            body = json.dumps(text_of(reply)).encode()
            sink.write(struct.pack("!I", len(body)) + body)
            sink.flush()


def report(error: Exception) -> None:
    """Prints the traceback from the agent's first frame on."""
    import traceback

    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").partition(".")[0] in _CALLERS:
        frames = frames.tb_next
    if isinstance(error, ModuleNotFoundError):
        error.msg = f"{error}. Add its package under the agent's `pip`, or its folder under `files`."
    traceback.print_exception(type(error), error, frames)


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        report(error)
        sys.exit(1)
