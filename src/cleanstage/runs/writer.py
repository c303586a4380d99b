"""Writing to a run's folder: one runner at a time, and no finished trial lost to a full disk."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cleanstage.errors import EnvironmentFailure, InputError
from cleanstage.runs import files
from cleanstage.runs.folder import MANIFEST, MARK, TRIALS, record_path
from cleanstage.runs.manifest import Manifest
from cleanstage.trial.record import Record

_RESERVE = f"reserve{files.PARTIAL}"
_RESERVE_BYTES = 8 * 2**20


class Writer:
    def __init__(self, folder: Path) -> None:
        self.dir = folder
        self.failure: EnvironmentFailure | None = None
        """Set once a write has failed. No further trial should start."""

    def begin(self, manifest: Manifest) -> None:
        files.write_whole(self.dir / MANIFEST, files.encode(manifest, indent=1))

    def keep(self, record: Record) -> None:
        """Thread-safe. A fault of the disk is not raised but left in `failure`."""
        path, content = record_path(self.dir, record.id, record.attempt), files.encode(record)
        try:
            files.write_whole(path, content)
        except OSError as error:
            cause = f"cannot write to the run's folder: {error.strerror}"
            try:
                (self.dir / TRIALS / _RESERVE).unlink(missing_ok=True)
                files.write_whole(path, content)
            except OSError:
                cause += f". The result of {record.id} is lost; earlier ones are safe"
            else:
                if self.failure:
                    return
                cause += ". Every finished trial was saved"
            self.failure = EnvironmentFailure(cause, file=self.dir, mend="Make room, then resume the run.")


def check_unused(folder: Path) -> None:
    """A folder that a run was killed in before it wrote its manifest counts as unused."""
    if (folder / MANIFEST).exists():
        raise InputError(
            "this folder already holds a run",
            file=folder,
            mend=f"Finish it with `cleanstage resume {folder}`, or choose another --out.",
        )
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file, not a folder", file=folder, mend="Choose another --out.")
    inside = set(os.listdir(folder)) if folder.exists() else set()
    ours = {MARK, TRIALS, MANIFEST + files.PARTIAL} if MARK in inside else set()
    if inside - ours or any(folder.glob(f"{TRIALS}/*.json")):
        raise InputError("this folder is not empty", file=folder, mend="Choose a new or empty one as --out.")


@contextmanager
def writing(folder: Path, *, new: bool = False) -> Iterator[Writer]:
    """Holds the folder's lock, which the system drops when the process ends, however it ends."""
    if new:
        check_unused(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / MARK).open("ab")
    except OSError as error:
        raise InputError(
            f"cannot write there: {error.strerror}", file=folder, mend="Use a folder that you may write to."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                "another cleanstage is running in this folder", file=folder, mend="Wait for it, or stop it."
            ) from None
        if new:
            check_unused(folder)
        trials = folder / TRIALS
        trials.mkdir(exist_ok=True)
        for leftover in trials.glob(f"*{files.PARTIAL}"):
            leftover.unlink()
        try:
            _reserve(trials / _RESERVE)
            yield Writer(folder)
        finally:
            (trials / _RESERVE).unlink(missing_ok=True)


def _reserve(path: Path) -> None:
    """Takes room that is given back when the disk fills, for the trials that are then in flight."""
    try:
        with path.open("wb") as file:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, _RESERVE_BYTES)
            else:
                file.write(bytes(_RESERVE_BYTES))
    except OSError:
        # The part that it got is all the room there is.
        path.unlink(missing_ok=True)
