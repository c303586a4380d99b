"""These run with the agent's rights, so no path or link leads further than its shell could go."""

from __future__ import annotations

import os
import stat

from cleanstage.guest import paths
from cleanstage.guest.errors import ToolError
from cleanstage.guest.state import state
from cleanstage.guest.system import commands
from cleanstage.guest.tools.dispatch import MAX_RESULT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, BinaryIO

_MAX_LISTED = 2000


def open_plain(path: str, flags: int) -> BinaryIO:
    """Opens a plain file. A pipe would block, and a device might never end."""
    fd = os.open(path, flags | os.O_NONBLOCK, 0o666)
    if not stat.S_ISREG(os.fstat(fd).st_mode):
        raise ToolError(f"Not a plain file: {path}")
    return open(fd, "wb") if flags & os.O_WRONLY else open(fd, "rb")


def _as_agent(path: str, function: Callable[[], Any]) -> Any:
    def confined() -> Any:
        real = os.path.realpath(path) + "/"
        folders = state.agent_folders()
        if not any(real.startswith(os.path.realpath(top).rstrip("/") + "/") for top in folders):
            raise ToolError(f"Outside the working folder: {path}")
        return function()

    return commands.call_as(state.agent, confined, seconds=state.call_seconds(), cwd=state.workdir)


def read_file(path: str) -> str:
    """Returns the text of a file.

    Args:
        path: Relative to the working folder.
    """

    def read() -> str:
        with open_plain(path, os.O_RDONLY) as file:
            data = file.read(MAX_RESULT - 100)
            left = os.fstat(file.fileno()).st_size - len(data)
        return data.decode(errors="backslashreplace") + (f"\n[{left:,} bytes dropped]" if left > 0 else "")

    return str(_as_agent(path, read))


def write_file(path: str, content: str) -> str:
    """Writes a text file, replacing any that is there. Missing folders are made.

    Args:
        path: Relative to the working folder.
        content: The whole text of the file.
    """

    def write() -> int:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open_plain(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as file:
            return file.write(content.encode(errors="backslashreplace"))

    return f"Wrote {_as_agent(path, write)} bytes to {path}"


def list_files(path: str = ".") -> list[str]:
    """Lists the files in a folder and in all below it.

    Args:
        path: The folder, relative to the working folder.
    """

    def walk() -> list[str]:
        os.listdir(path)  # says why, if it is no folder
        found: list[str] = []
        for folder, folders, files in os.walk(path):
            folders[:] = sorted(set(folders) - {".git"})
            found += [paths.readable(os.path.normpath(f"{folder}/{name}")) for name in sorted(files)]
            if len(found) > _MAX_LISTED:
                return [*found[:_MAX_LISTED], "[more files are not listed: name a folder]"]
        return found

    return list(_as_agent(path, walk))


TOOLS = (read_file, write_file, list_files)
