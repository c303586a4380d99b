"""What checks read. The expected values never come here."""

from __future__ import annotations

import os

from cleanstage.guest import wire
from cleanstage.guest.errors import ToolError
from cleanstage.guest.state import state
from cleanstage.guest.system import commands

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_READ = 8 * 2**20
_SQLITE_READS = (20, 21, 31, 33)  # the authorizer's actions: read, select, function, recursive
_SQLITE_PRAGMA = 19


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


def sqlite(name: str, query: str, seconds: float, max_rows: int) -> dict[str, Any]:
    from cleanstage.guest.stores.sqlite import store as sqlite

    def read() -> list[list[Any]]:
        connection = sqlite.connect(name)
        connection.execute("pragma query_only = on")
        # Reading a table-valued pragma or a virtual table asks for leave to update the schema's own table.
        connection.set_authorizer(
            lambda action, table, *_: int(
                action not in (*_SQLITE_READS, _SQLITE_PRAGMA) and table != "sqlite_master"
            )
        )
        return [list(map(sqlite.plain, row)) for row in connection.execute(query).fetchmany(max_rows + 1)]

    try:
        return {"rows": commands.call_as("service", read, seconds=seconds)}
    except ToolError as error:
        return {"error": str(error)}


def postgres(channel: wire.Channel, role: str) -> None:
    """Sends the role's password, and then joins the channel to the server."""
    from cleanstage.guest.stores.postgres.client import open_socket
    from cleanstage.guest.stores.postgres.store import server

    # Waits for a server that is still starting, or recovering.
    server().query("postgres", "")
    peer = open_socket()
    channel.send({"password": server().settings["passwords"][role]})
    wire.splice(channel, peer)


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
