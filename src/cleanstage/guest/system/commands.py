"""Running a command or a function to its end, with a deadline and with bounded output."""

from __future__ import annotations

import os
import threading
import time

from cleanstage.guest import wire
from cleanstage.guest.errors import ToolError
from cleanstage.guest.system import processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from cleanstage.guest.system.launcher import Launched

MAX_OUTPUT = 64 * 1024
_MAX_ARGUMENT = 100_000  # Linux allows one argument 128 KiB


class Capture:
    """A pipe that keeps the start and the end of what is written to it, and counts the rest."""

    def __init__(self, limit: int = MAX_OUTPUT) -> None:
        self.source, self.sink = os.pipe()
        self.dropped = 0
        self._limit = limit
        self._kept = bytearray()

    def take(self) -> bytes:
        """Reads once. Returns nothing at the end."""
        data = os.read(self.source, 2**16)
        self._kept += data
        if (excess := len(self._kept) - self._limit) > 0:
            del self._kept[self._limit // 2 : self._limit // 2 + excess]
            self.dropped += excess
        return data

    def follow(self, on_data: Callable[[bytes], object] = len) -> None:
        """Goes on reading in the background, so that no writer blocks or gets SIGPIPE."""

        def drain() -> None:
            while data := self.take():
                on_data(data)
            os.close(self.source)
            on_data(b"")

        threading.Thread(target=drain, daemon=True).start()

    def text(self) -> str:
        kept = bytes(self._kept)
        if self.dropped:
            half = self._limit // 2
            kept = kept[:half] + f"\n[{self.dropped:,} bytes dropped]\n".encode() + kept[half:]
        return kept.decode(errors="backslashreplace")


class Outcome:
    def __init__(self, code: int, timed_out: bool, captures: list[Capture]) -> None:
        self.exit_code = code if code >= 0 else 128 - code
        self.timed_out = timed_out
        self.output = captures[0].text()
        self.dropped = captures[0].dropped
        self.errors = captures[1].text() if len(captures) > 1 else ""


def shell_argv(command: str) -> list[str]:
    return ["/bin/bash" if os.access("/bin/bash", os.X_OK) else "/bin/sh", "-c", command]


def _memory_file(content: bytes) -> int:
    fd = os.memfd_create("input")
    processes.write_all(fd, content)
    os.lseek(fd, 0, os.SEEK_SET)
    return fd


def run(
    user: str,
    command: str | Sequence[str],
    env: dict[str, str],
    *,
    seconds: float,
    cwd: str = "/",
    stdin: bytes | None = None,
    errors_apart: bool = False,
    limit: int = MAX_OUTPUT,
    spawn: Callable[..., processes.Child | Launched] = processes.spawn,
) -> Outcome:
    """Returns when the command itself ends, whatever it left in the background.

    At the deadline every process that its user started since is killed: that covers the command's
    whole tree, however it detached.
    """
    script = None
    if isinstance(command, str):
        if len(command) * 4 > _MAX_ARGUMENT:
            script, command = _memory_file(command.encode(errors="backslashreplace")), ". /dev/fd/3"
        command = shell_argv(command)
        env = {"SHELL": command[0]} | env  # or else bash looks its user up, every time
    captures = [Capture(limit), *([Capture()] if errors_apart else [])]
    source = None if stdin is None else _memory_file(stdin)
    fds = [source, captures[0].sink, captures[-1].sink, *([script] if script else [])]
    born = processes.ticks()
    try:
        child = spawn(user, command, env, fds=fds, cwd=cwd)
    except BaseException:
        for capture in captures:
            os.close(capture.source)
        raise
    finally:
        for fd in set(fds):
            if fd is not None:
                os.close(fd)

    open_pipes = {capture.source: capture for capture in captures}

    def read(seconds: float, *also: int) -> bool:
        ready = processes.readable([*open_pipes, *also], seconds)
        for fd in ready:
            if fd in open_pipes and not open_pipes[fd].take():
                os.close(open_pipes.pop(fd).source)
        return bool(ready)

    deadline = time.monotonic() + seconds
    while child.code is None and time.monotonic() < deadline:
        read(deadline - time.monotonic(), child.exited)
    if timed_out := child.code is None:
        child.signal()  # it may not have become its user yet
        processes.kill([user], lambda other: (other.born, other.pid) >= (born, child.pid))
    code = child.wait()
    # All that it wrote is in the pipe by now, and a pipe holds at most 1 MiB.
    for _ in range(16):
        if not open_pipes or not read(0):
            break
    outcome = Outcome(code or 0, timed_out, captures)
    for capture in open_pipes.values():
        try:
            capture.follow()
        except RuntimeError:  # no thread is to be had: the process limit is reached
            os.close(capture.source)
    return outcome


def call_as(user: str, function: Callable[[], Any], *, seconds: float, cwd: str = "/") -> Any:
    """Calls a function with no more rights than `user` has. Whatever it raises becomes a `ToolError`."""

    def body(link: processes.Link) -> None:
        try:
            link.send({"result": function()})
        except OSError as error:
            name = f": {error.filename}" if error.filename else ""
            link.send({"error": f"{error.strerror or error}{name}"})
        except Exception as error:
            link.send({"error": str(error) or type(error).__name__})

    child, link = processes.fork_linked(user, body, cwd=cwd)
    try:
        answer = link.receive(seconds)
    except TimeoutError:
        raise ToolError(f"timed out after {seconds:.0f} seconds") from None
    except wire.WireError:
        raise ToolError("the call's process was killed") from None
    finally:
        link.close()
        child.signal()
        child.wait()
    if "error" in answer:
        raise ToolError(answer["error"])
    return answer["result"]
