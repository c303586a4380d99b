"""Makes sure that what is cached under a key was made from the files that the key stands for."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import BaseModel

from cleanstage.errors import InputError
from cleanstage.files.content import walk
from cleanstage.files.digests import digest
from cleanstage.files.privacy.paths import PrivatePaths

_MEND = "Run the command again, and leave the files alone until it has read them."


class WatchedInputs:
    """Make one before the files are read, and call `check` before the result is kept.

    `inputs` are models and plain data that hold paths. `key` was computed from them earlier, and
    `compute_key` computes it again. The time of a file's last change is watched, as an edit may be undone
    before the work ends. With `written_to`, the work itself adds files and writes them again, as the build
    of a package does, so only other content counts.
    """

    def __init__(
        self,
        inputs: object,
        key: str,
        compute_key: Callable[[], str],
        *,
        private_paths: PrivatePaths,
        written_to: bool = False,
    ) -> None:
        self._roots = list(_paths_in(inputs))
        self._private_paths = private_paths
        self._written_to = written_to
        self._before = self._stamps()
        if compute_key() != key:
            raise InputError("the world's files changed while they were being read", mend=_MEND)

    def check(self) -> None:
        after = self._stamps()
        watched = self._before if self._written_to else self._before | after
        for path in watched:
            if self._before.get(path) != after.get(path):
                cause = "it changed while the world was being made, so the result was not kept"
                raise InputError(cause, file=path, mend=_MEND)

    def _stamps(self) -> dict[Path, object]:
        stamps: dict[Path, object] = {}
        for path in self._files():
            if self._written_to:
                stamps[path] = digest(path, private_paths=PrivatePaths([]))
            else:
                stamps[path] = (path.stat().st_size, path.stat().st_ctime_ns)
        return stamps

    def _files(self) -> Iterator[Path]:
        for root in self._roots:
            # A SQLite database's latest rows may be in the file beside it.
            for path in [
                Path(f"{root}-wal"),
                *(path for _, path in walk(root, private_paths=self._private_paths)),
            ]:
                if os.path.isfile(path) and not _left_by_a_reader(path):
                    yield path


def _left_by_a_reader(path: Path) -> bool:
    """To read a SQLite database makes these beside it."""
    return path.name.endswith("-shm") or (path.name.endswith("-wal") and not path.stat().st_size)


def _paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, BaseModel):
        yield from _paths_in(dict(value))
    elif isinstance(value, dict):
        yield from _paths_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _paths_in(item)
