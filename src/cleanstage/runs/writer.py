"""Writing to a run's folder: one runner at a time, and no finished trial lost to a full disk."""

import fcntl
import os
import shlex
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cleanstage.errors import EnvironmentFailure, InputError
from cleanstage.runs import files
from cleanstage.runs.folder import MANIFEST, MARK, TRIALS, Location, record_path
from cleanstage.runs.manifest import Manifest
from cleanstage.runs.wording import listing
from cleanstage.trial.record import Record

_GITIGNORE = ".gitignore"
_IGNORE_ALL = "# Transcripts hold your data. To commit this run, as a baseline, delete this file.\n*\n"
_RESERVE = f"reserve{files.PARTIAL}"
_RESERVE_BYTES = 8 * 2**20
# A file takes whole blocks, and an entry in its folder.
_OVERHEAD_BYTES = 16 * 2**10


class Writer:
    def __init__(self, folder: Path) -> None:
        self.dir = folder
        self.failure: EnvironmentFailure | None = None
        """Set once a write has failed. No further trial should start."""
        self._lost: list[str] = []
        self._rescuing = threading.Lock()

    def begin(self, manifest: Manifest) -> None:
        """Writes the manifest, which makes the folder a run."""
        files.write_whole(self.dir / MANIFEST, files.encode(manifest, indent=1))

    def keep(self, record: Record) -> None:
        """Thread-safe. A fault of the disk is not raised but left in `failure`."""
        path, content = record_path(self.dir, record.id, record.attempt), files.encode(record)
        try:
            files.write_whole(path, content)
        except OSError as error:
            with self._rescuing:
                if not self._write_in_reserve(path, content):
                    self._lost.append(record.id)
                outcome = "Every finished trial was saved"
                if self._lost:
                    outcome = f"The result of {listing(self._lost)} is lost; all others are safe"
                cause = f"cannot write to the run's folder: {error.strerror}. {outcome}"
                self.failure = EnvironmentFailure(cause, file=self.dir, mend=files.MAKE_ROOM)

    def _write_in_reserve(self, path: Path, content: bytes) -> bool:
        """Frees only what this record needs, since whatever filled the disk would take the rest."""
        reserve = self.dir / TRIALS / _RESERVE
        with suppress(OSError):
            os.truncate(reserve, max(0, reserve.stat().st_size - len(content) - _OVERHEAD_BYTES))
            files.write_whole(path, content)
            return True
        with suppress(OSError):
            reserve.unlink(missing_ok=True)
            files.write_whole(path, content)
            return True
        return False


def unused_folder(out: Location | None) -> Path | None:
    """The folder that a user gave for a new run, refused before any work if it is taken."""
    if out is None:
        return None
    folder = Path(os.path.expanduser(out))
    check_unused(folder)
    return folder


def check_unused(folder: Path) -> None:
    """A folder that a run was killed in before it wrote its manifest counts as unused."""
    if (folder / MANIFEST).exists():
        raise InputError(
            "this folder already holds a run",
            file=folder,
            mend=f"Choose another --out. If it is unfinished: cleanstage resume {shlex.quote(str(folder))}",
        )
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file, not a folder", file=folder, mend="Choose another --out.")
    inside = set(os.listdir(folder)) if folder.exists() else set()
    ours = {MARK, TRIALS, _GITIGNORE, MANIFEST + files.PARTIAL} if MARK in inside else set()
    if inside - ours or any(folder.glob(f"{TRIALS}/*.json")):
        raise InputError("this folder is not empty", file=folder, mend="Choose a new or empty one as --out.")


@contextmanager
def writing(folder: Path, *, new: bool = False) -> Iterator[Writer]:
    """Holds the folder's lock, which the system drops when the process ends, however it ends."""
    if new:
        check_unused(folder)
    trials = folder / TRIALS
    with files.room_for(folder), _locked(folder):
        if new:
            check_unused(folder)
        trials.mkdir(exist_ok=True)
        if new:
            _keep_out_of_git(folder)
        for leftover in trials.glob(f"*{files.PARTIAL}"):
            leftover.unlink()
        try:
            _reserve(trials / _RESERVE)
            yield Writer(folder)
        finally:
            (trials / _RESERVE).unlink(missing_ok=True)


def _keep_out_of_git(folder: Path) -> None:
    (folder / _GITIGNORE).write_text(_IGNORE_ALL)
    # A folder that was made for runs has a mark of its own, which Git would list.
    for parent in folder.absolute().parents:
        if (parent / MARK).exists() and not (parent / _GITIGNORE).exists():
            with suppress(OSError):
                (parent / _GITIGNORE).write_text(f"/{MARK}\n/{_GITIGNORE}\n")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        with files.room_for(folder):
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
        yield


def _reserve(path: Path) -> None:
    """Takes room that is given back when the disk fills, for the trials that are then in flight.

    Of a disk that is nearly full it takes half the rest. One that is full raises, before any trial is run.
    """
    disk = shutil.disk_usage(path.parent)
    size = min(_RESERVE_BYTES, disk.free // 2) if disk.total else _RESERVE_BYTES
    # A quota or a limit on the size of files may allow less than the disk has.
    while size > _OVERHEAD_BYTES:
        with suppress(OSError):
            _allocate(path, size)
            return
        size //= 4
    with suppress(OSError), files.room_for(path.parent):
        _allocate(path, _OVERHEAD_BYTES)


def _allocate(path: Path, size: int) -> None:
    with path.open("wb") as file:
        try:
            os.posix_fallocate(file.fileno(), 0, size)
        except (AttributeError, OSError):  # macOS and some file systems lack it.
            file.write(bytes(size))
