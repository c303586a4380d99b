"""Moving files in and out, and running commands of the host's own."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from typing import IO

from cleanstage.container.guest.answers import CommandResult
from cleanstage.container.guest.calls import TRANSFER_SECONDS, Operations, result_of


class Files(Operations):
    def unpack(
        self,
        tar: bytes | Callable[[IO[bytes]], object],
        folder: str,
        *,
        user: str = "root",
        mode: int | None = None,
    ) -> None:
        """Unpacks a tar file, or what a function writes as one, with no more rights than `user` has.

        With `mode`, the folder is made anew as that user's.
        """
        with self._open("files.unpack", TRANSFER_SECONDS, folder=folder, user=user, mode=mode) as channel:
            if isinstance(tar, bytes):
                channel.write(tar)
            else:
                tar(channel)  # type: ignore[arg-type]
            channel.finish()
            result_of("files.unpack", type(None), channel.receive())

    def download(self, path: str, target: IO[bytes]) -> None:
        """For the bake alone: it reads as root."""
        with self._open("files.download", path=path) as channel:
            shutil.copyfileobj(channel, target)

    def run(
        self,
        command: str | Sequence[str],
        *,
        user: str = "root",
        seconds: float = 600,
        cwd: str | None = None,
        environment: Mapping[str, str] | None = None,
        login: str | None = None,
    ) -> CommandResult:
        """A string goes to the shell. `login` names a role, whose variables it gets from every store."""
        return self._call(
            "files.run",
            CommandResult,
            seconds,
            command=command,
            user=user,
            seconds=seconds,
            cwd=cwd,
            environment=environment,
            login=login,
        )
