"""Writing a file that the user named."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Literal, TextIO

from cleanstage.errors import InputError
from cleanstage.files.privacy import outputs
from cleanstage.runs.files import room_for
from cleanstage.runs.folder import MARK, TRIALS

_MEND = "Name a file, in a folder that you may write to."


def check_outputs(junit: str | PathLike[str] | None, markdown: str | PathLike[str] | None) -> None:
    """Refuses a bad name for a command's files for CI, before the work that is to fill them."""
    if junit:
        check_output(junit, "JUnit file")
    # Other steps of the job write to its summary too, and it is only ever added to.
    if markdown and os.fspath(markdown) != os.environ.get("GITHUB_STEP_SUMMARY"):
        check_output(markdown, "summary")
    if junit and markdown and _real(junit) == _real(markdown) and not _is_stream(_real(junit)):
        raise InputError("--junit and --markdown name the same file", file=junit, mend="Name two files.")


def check_output(path: str | PathLike[str], kind: outputs.Kind | None) -> None:
    """A file may replace only an earlier one of its kind. Without a kind it is added to. Nothing is made."""
    target = Path(os.path.expanduser(path)).absolute()
    if _is_a_result(_real(path)):
        raise InputError("this holds results, and is not written over", file=path, mend="Name another file.")
    nearest = next(each for each in (target, *target.parents) if os.path.exists(each))
    if nearest == target and target.is_dir():
        raise InputError("cannot be written: it is a folder", file=path, mend=_MEND)
    if nearest != target and not nearest.is_dir():
        raise InputError(f"cannot be written: {nearest} is no folder", file=path, mend=_MEND)
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot be written: {nearest} is read-only", file=path, mend=_MEND)
    if kind is None or nearest != target or _is_stream(target) or not target.stat().st_size:
        return
    if outputs.kind_of(target.name, outputs.read_ends(target)) != kind:
        raise InputError(
            f"this file exists and is no {kind} of cleanstage's, so it is not written over",
            file=path,
            mend="Name another file, or remove this one first.",
        )


def _real(path: str | PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _is_stream(path: Path) -> bool:
    """A pipe, a device, or the file that the shell has opened for our output."""
    if not path.exists():
        return False
    facts = path.stat()
    return not path.is_file() or (facts.st_dev, facts.st_ino) in outputs.redirected_files()


@contextmanager
def output(
    path: str | PathLike[str], kind: outputs.Kind | None, *, encoding: str = "utf-8"
) -> Iterator[TextIO]:
    """Opens it in place, so that a pipe or /dev/stdout serves too, and makes its folder.

    Without a kind, the file is another's, and is added to.
    """
    target = Path(os.path.expanduser(path))
    try:
        mode: Literal["a", "w"] = "w" if kind and not _is_stream(target) else "a"
        check_output(path, kind)
        with room_for(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open(mode, encoding=encoding, errors="backslashreplace", newline="") as file:
                yield file
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", file=path, mend=_MEND) from None


def _is_a_result(path: Path) -> bool:
    """Whether it is a manifest, a record, or another document in the folder of a run, an audit or a swap."""
    folder = path.parent.parent if path.parent.name == TRIALS else path.parent
    return path.suffix == ".json" and path.exists() and (folder / MARK).exists()
