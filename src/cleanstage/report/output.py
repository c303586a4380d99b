"""Writing a file that the user named."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Literal, TextIO

from cleanstage.errors import InputError
from cleanstage.runs.files import room_for
from cleanstage.runs.folder import MARK, TRIALS

_MEND = "Name a file, in a folder that you may write to."


def check_outputs(*paths: str | PathLike[str] | None) -> None:
    """Refuses a bad name before the work that is to fill it. Nothing is made."""
    for path in filter(None, paths):
        target = Path(os.path.expanduser(path)).absolute()
        if _is_a_result(Path(os.path.realpath(target))):
            raise InputError(
                "this holds results, and is not written over", file=path, mend="Name another file."
            )
        nearest = next(each for each in (target, *target.parents) if os.path.exists(each))
        if nearest == target and target.is_dir():
            raise InputError("cannot be written: it is a folder", file=path, mend=_MEND)
        if nearest != target and not nearest.is_dir():
            raise InputError(f"cannot be written: {nearest} is no folder", file=path, mend=_MEND)
        if not os.access(nearest, os.W_OK):
            raise InputError(f"cannot be written: {nearest} is read-only", file=path, mend=_MEND)


@contextmanager
def output(path: str | PathLike[str], *, append: bool = False, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Opens it in place, so that a pipe or /dev/stdout serves too, and makes its folder."""
    target = Path(os.path.expanduser(path))
    mode: Literal["a", "w"] = "a" if append else "w"
    try:
        check_outputs(target)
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
