"""Writing a file that the user named."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TextIO

from cleanstage.errors import InputError
from cleanstage.runs.folder import TRIALS


@contextmanager
def output(path: str | PathLike[str], *, append: bool = False, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Opens it in place, so that a pipe or /dev/stdout serves too, and makes its folder."""
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with open(
            path, "a" if append else "w", encoding=encoding, errors="backslashreplace", newline=""
        ) as file:
            yield file
    except OSError as error:
        mend = "Name a file, in a folder that you may write to."
        raise InputError(f"cannot be written: {error.strerror}", file=path, mend=mend) from None


def outside_of(folders: Iterable[Path], path: str | PathLike[str]) -> None:
    """Refuses a path that would overwrite the results from which it is made."""
    target = Path(path).resolve()
    for folder in map(Path.resolve, folders):
        is_document = target.parent == folder and target.suffix == ".json" and target.exists()
        if is_document or target.is_relative_to(folder / TRIALS):
            raise InputError("this is part of the results themselves", file=path, mend="Name another path.")
