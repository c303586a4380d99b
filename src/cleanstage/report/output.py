"""Writing a file that the user named."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TextIO

from cleanstage.errors import InputError
from cleanstage.runs.folder import MARK, TRIALS


@contextmanager
def output(path: str | PathLike[str], *, append: bool = False, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Opens it in place, so that a pipe or /dev/stdout serves too, and makes its folder."""
    target = Path(path).expanduser()
    try:
        if _is_a_result(target.resolve()):
            raise InputError(
                "this holds results, and is not written over", file=path, mend="Name another file."
            )
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open(
            "a" if append else "w", encoding=encoding, errors="backslashreplace", newline=""
        ) as file:
            yield file
    except OSError as error:
        mend = "Name a file, in a folder that you may write to."
        raise InputError(f"cannot be written: {error.strerror}", file=path, mend=mend) from None


def _is_a_result(path: Path) -> bool:
    """Whether it is a manifest, a record, or another document in the folder of a run, an audit or a swap."""
    folder = path.parent.parent if path.parent.name == TRIALS else path.parent
    return path.suffix == ".json" and path.exists() and (folder / MARK).exists()
