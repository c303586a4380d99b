"""Moving files in and out."""

from __future__ import annotations

import os

from cleanstage.guest import layout, wire
from cleanstage.guest.errors import GuestError
from cleanstage.guest.state import state
from cleanstage.guest.system import commands, processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def unpack(channel: wire.Channel, folder: str, user: str = "root", mode: int | None = None) -> None:
    """Reads a tar file from the channel into `folder`, with no more rights than `user` has.

    With `mode`, the folder is made anew as that user's. What is there of the same name is replaced.
    """
    import shutil
    import tarfile

    if mode is not None:
        if os.path.islink(folder) or os.path.isfile(folder):
            os.unlink(folder)
        shutil.rmtree(folder, ignore_errors=True)
        os.makedirs(folder)
        os.chown(folder, layout.USERS[user], layout.USERS[user])
        os.chmod(folder, mode)

    def extract() -> None:
        os.makedirs(folder, exist_ok=True)
        with open(0, "rb") as source, tarfile.open(fileobj=source, mode="r|") as archive:
            for entry in archive:
                target = os.path.join(folder, entry.name)
                if entry.isdir():
                    os.makedirs(target, exist_ok=True)
                    continue
                if os.path.lexists(target):
                    os.unlink(target)
                if entry.issym():
                    os.symlink(entry.linkname, target)
                elif content := archive.extractfile(entry):
                    with open(os.open(target, os.O_WRONLY | os.O_CREAT, entry.mode | 0o020), "wb") as out:
                        shutil.copyfileobj(content, out)
            source.read()

    source, sink = os.pipe()
    log = commands.Capture()
    child = processes.fork(user, extract, fds=(source, log.sink, log.sink))
    os.close(source)
    os.close(log.sink)
    try:
        while data := channel.read():
            processes.write_all(sink, data)
    except BrokenPipeError:
        while channel.read():
            pass
    finally:
        os.close(sink)
    while log.take():
        pass
    os.close(log.source)
    if child.wait():
        raise GuestError(f"cannot unpack into {folder}: {log.text().strip().rpartition(chr(10))[2]}")


def download(channel: wire.Channel, path: str) -> None:
    """Sends a file's bytes, and no result. For the bake alone: it reads as root."""
    with open(path, "rb") as file:
        while data := file.read(wire.MAX_FRAME):
            channel.write(data)
    channel.close()


def run(
    command: str | list[str],
    user: str = "root",
    seconds: float = 600,
    cwd: str | None = None,
    environment: dict[str, str] | None = None,
    login: str | None = None,
) -> dict[str, Any]:
    """Runs a command of the host's own. `login` names the role as which it logs in to the stores."""
    env = state.environment(user)
    if login:
        env |= state.logins(login)
    return vars(
        commands.run(user, command, env | (environment or {}), seconds=seconds, cwd=cwd or state.workdir)
    )
