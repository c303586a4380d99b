"""One turn of the built-in agent loop.

The loop is a process of the agent's user. It asks the guest for the model's next reply, and then
for each call in it. The guest runs no call that the model did not make, and tells the host of each
result itself, so nothing in the record rests on the word of that process.
"""

from __future__ import annotations

import time

from cleanstage.guest import wire
from cleanstage.guest.state import state
from cleanstage.guest.system import processes
from cleanstage.guest.system.watchdog import watchdog
from cleanstage.guest.tools import dispatch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _loop(guest: processes.Link) -> None:
    def ask(**request: Any) -> Any:
        guest.send(request)
        return guest.receive()

    while calls := ask(model=True):
        for call in calls:
            ask(call=call)


def turn(channel: wire.Channel) -> tuple[str, str] | None:
    """Returns the stop reason and its explanation, unless the host ended the turn."""
    try:
        child, link = processes.fork_linked(state.agent, _loop, cwd=state.workdir)
    except BlockingIOError:
        return watchdog.breach()
    try:
        return _serve(channel, link)
    finally:
        child.signal()  # first, or it would set about reporting that its link was closed
        link.close()
        child.wait()


def _serve(host: wire.Channel, loop: processes.Link) -> tuple[str, str] | None:
    calls: list[dict[str, Any]] = []
    answer: list[int] | None = None
    while True:
        try:
            if answer is not None:
                loop.send(answer)
            request = loop.receive(max(min(state.deadline - time.monotonic(), 3600), 5))
        except TimeoutError:
            return "timeout", "the agent stopped its own loop"
        except OSError:
            return watchdog.breach() or ("agent_error", "the agent's loop was killed")
        if "model" in request:
            host.send({"model": True})
            reply = host.receive()
            calls, state.deadline = reply["calls"], time.monotonic() + reply["seconds"]
            if not calls:
                return watchdog.breach()
            answer = list(range(len(calls)))
            continue
        call, answer = calls[request["call"]], []
        if time.monotonic() >= state.deadline:
            return "timeout", "the agent's time ran out"
        if call["malformed"] is None:
            result = dispatch.call(call["name"], call["arguments"])
        else:
            result = {"content": "Error: the arguments are not a JSON object", "is_error": True}
        host.send({"call": request["call"], **result})
        if result.get("breach"):
            return watchdog.breach()
