"""What checks read. The expected values never come here."""

from __future__ import annotations

import os

from cleanstage.guest.errors import ToolError
from cleanstage.guest.state import state
from cleanstage.guest.system import commands

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_READ = 8 * 2**20


def file(path: str) -> dict[str, Any]:
    """Read with the agent's rights, so that a link which it planted shows nothing that it could not see."""
    from cleanstage.guest.stores.files.tools import open_plain

    def read() -> dict[str, Any]:
        if os.path.isdir(path):
            return {"names": sorted(os.listdir(path))}
        with open_plain(path, os.O_RDONLY) as source:
            data = source.read(MAX_READ + 1)
        return {"text": _as_text(data[:MAX_READ]), "cut": len(data) > MAX_READ}

    try:
        return dict(commands.call_as(state.agent, read, seconds=60, cwd=state.workdir))
    except ToolError as error:
        there = os.path.lexists(os.path.join(state.workdir, path))
        return {"unreadable" if there else "missing": str(error)}


def _as_text(data: bytes) -> str:
    """UTF-8, unless it begins with the mark of UTF-16 or UTF-32."""
    if not data.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")):
        return data.decode(errors="backslashreplace")
    import json

    return data.decode(json.detect_encoding(data), errors="backslashreplace")


def command(command: str, seconds: float) -> dict[str, Any]:
    """Runs a check's command as the agent's user, and leaves the tracked files as they were."""
    from cleanstage.guest.system import scratch

    with scratch.check_environment() as environment:
        done = commands.run(
            state.agent,
            command,
            environment,
            seconds=seconds,
            cwd=state.workdir,
            errors_apart=True,
            limit=MAX_READ,
        )
    return vars(done)
