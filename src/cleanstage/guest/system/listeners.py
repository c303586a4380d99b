"""Which TCP ports are open in the container, and whose they are."""

from __future__ import annotations

import os

from cleanstage.guest.errors import ToolError
from cleanstage.guest.system import commands

_LISTENING = "0A"


def open_ports() -> dict[str, int]:
    """By the name that a process's descriptor has for the socket."""
    ports = {}
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as lines:
            for fields in map(str.split, lines):
                if fields[3] == _LISTENING:
                    ports[f"socket:[{fields[9]}]"] = int(fields[1].rpartition(":")[2], 16)
    return ports


def held_by(user: str, pids: list[int]) -> set[str]:
    """The names of those processes' descriptors, which only their own user may read."""

    def read() -> list[str]:
        names = []
        for folder in (f"/proc/{pid}/fd" for pid in pids):
            try:
                descriptors = os.listdir(folder)
            except OSError:
                continue  # it has exited
            for descriptor in descriptors:
                try:
                    names.append(os.readlink(f"{folder}/{descriptor}"))
                except OSError:
                    continue  # it was closed
        return [name for name in names if name.startswith("socket:")]

    try:
        return set(commands.call_as(user, read, seconds=60))
    except ToolError:
        return set()
