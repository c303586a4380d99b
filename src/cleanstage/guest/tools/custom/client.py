"""The guest's end of the tool server, which starts at the first call of a suite's own tool."""

from __future__ import annotations

import os
import threading
import time

from cleanstage.guest import layout, wire
from cleanstage.guest.errors import GuestError, ToolError
from cleanstage.guest.state import state
from cleanstage.guest.system import commands, processes
from cleanstage.guest.tools import builtin, dispatch
from cleanstage.guest.tools.custom import server

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LOAD_SECONDS = 120
_lock = threading.Lock()
_running: list[ToolProcess] = []


class ToolProcess:
    def __init__(self, *, describe: bool = False) -> None:
        _write_sources(state.trial["tool_sources"])
        environment = state.environment("service") | state.logins("app")
        log = commands.Capture()
        # A fork is quicker, but only a new program loads a library such as the fixed clock's.
        if "LD_PRELOAD" in environment:
            self._link, theirs = processes.Link.pair()
            argv, fds = (
                layout.python_command("tools.custom.server", "main"),
                (None, log.sink, log.sink, *theirs.fds),
            )
            self._child = processes.spawn("service", argv, environment, fds=fds, cwd=state.workdir)
            theirs.close()
        else:
            self._child, self._link = processes.fork_linked(
                "service", lambda _: server.main(), log=log.sink, cwd=state.workdir
            )
        os.close(log.sink)
        log.follow()
        state.logs["tools"] = log.text
        try:
            self._link.send(
                {"environment": environment, "files": state.trial["tool_files"], "describe": describe}
            )
            answer = self._link.receive(_LOAD_SECONDS)
        except OSError:
            self.stop()
            raise GuestError(
                f"the tool files did not finish loading:\n{log.text()}", bad_input=True
            ) from None
        if "unloadable" in answer:
            self.stop()
            raise GuestError(**answer["unloadable"], bad_input=True)
        self.schemas: list[dict[str, Any]] = answer["result"]

    def call(self, name: str, arguments: dict[str, Any], seconds: float) -> dict[str, Any]:
        deadline = time.monotonic() + seconds
        self._link.send({"name": name, "arguments": arguments})
        while "builtin" in (answer := self._link.receive(deadline - time.monotonic())):
            try:
                reply = {"result": builtin.find(answer["builtin"])(**answer["arguments"])}
            except (ToolError, TypeError, AttributeError) as error:
                reply = {"error": str(error)}
            self._link.send(reply)
        return dict(answer)

    def stop(self) -> None:
        self._link.close()
        self._child.signal()
        self._child.wait()


def _write_sources(sources: dict[str, str]) -> None:
    os.makedirs(layout.TOOLS, 0o750, exist_ok=True)
    os.chown(layout.TOOLS, 0, layout.USERS["service"])
    for name, source in sources.items():
        os.makedirs(os.path.dirname(f"{layout.TOOLS}/{name}"), exist_ok=True)
        with open(f"{layout.TOOLS}/{name}", "wb") as file:
            file.write(source.encode(errors="surrogateescape"))


def call(name: str, arguments: dict[str, Any]) -> Any:
    with _lock:
        if not _running:
            _running.append(ToolProcess())
            dispatch.on_settle.append(_stop)
        seconds = state.call_seconds()
        try:
            answer = _running[0].call(name, arguments, seconds)
        except TimeoutError:
            _stop()
            raise ToolError(f"timed out after {seconds:.0f} seconds") from None
        except (wire.WireError, BrokenPipeError):
            _stop()
            raise ToolError("the tool's process ended") from None
    if "error" in answer:
        raise ToolError(answer["error"])
    return answer["result"]


def _stop() -> None:
    while _running:
        _running.pop().stop()
