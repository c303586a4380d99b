"""Writing a new suite whole or not at all, and checking the options that it was asked for with."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from cleanstage.errors import InputError

T = TypeVar("T")

NOT_AN_EVALUATION = "Generating a suite evaluates nothing: no model has been run."


class Generated(NamedTuple):
    path: Path
    tasks: int


def whole(name: str, value: object, low: int | None = None, high: int | None = None) -> int:
    # True is an int to Python, and 2.0 equals one, but either is a sign of a mistake in the caller.
    if type(value) is not int:
        raise InputError(f"{name} must be a whole number, not {value!r}", mend="Give an int, such as 10.")
    if low is not None and high is not None and not low <= value <= high:
        raise InputError(f"{name} is {value:,}, which is out of range", mend=f"Give {low:,} to {high:,}.")
    return value


def wholes(name: str, values: Iterable[object], low: int, high: int) -> list[int]:
    return sorted({whole(name, value, low, high) for value in _several(name, values)})


def among(name: str, values: Iterable[object], known: Sequence[T], *, may_be_empty: bool = False) -> list[T]:
    """The chosen ones, in the order of `known`, so that the order of the options changes no byte."""
    chosen = _several(name, values, may_be_empty)
    for value in chosen:
        if value not in known:
            raise InputError(f"there is no {name} {value!r}", mend=f"Use {', '.join(map(str, known))}.")
    return [each for each in known if each in chosen]


def _several(name: str, values: Iterable[object], may_be_empty: bool = False) -> list[object]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{name} takes a list, not {values!r}", mend=f"Write [{values!r}].")
    if not (found := list(values)) and not may_be_empty:
        raise InputError(f"no {name} is given", mend="Give at least one.")
    return found


def write_suite(
    out: str | PathLike[str],
    kind: str,
    options: Mapping[str, Any],
    settings: Mapping[str, Any],
    tasks: Sequence[Mapping[str, Any]],
    files: Mapping[str, str | Path],
) -> Generated:
    """`files` gives a text to write, or a file to copy."""
    folder = Path(out).expanduser()
    flags = " ".join(
        f"--{name} {','.join(map(str, value)) if isinstance(value, list) else value}"
        for name, value in options.items()
        if value is not None
    )
    head = [f"# cleanstage generate {kind} {flags}"]
    head += [f"{key}: {_json(value)}" for key, value in {**settings, "tasks": ["tasks.jsonl"]}.items()]
    contents = {**files, "tasks.jsonl": _lines(map(_json, tasks)), "suite.yaml": _lines(head)}
    with new_folder(folder) as draft:
        for name, content in contents.items():
            path = draft / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                shutil.copyfile(content, path)
            else:
                path.write_bytes(content.encode())
    return Generated(folder, len(tasks))


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """A folder to fill, whose content moves to `out` only if all went well."""
    try:
        is_new = not out.exists()
        if not is_new and (not out.is_dir() or any(out.iterdir())):
            raise InputError("it exists already, and is not empty", mend="Give --out a new folder.", file=out)
        out.mkdir(parents=True, exist_ok=True)
        try:
            # Inside `out`, which may be a mount, or lie in a folder that cannot be written.
            with tempfile.TemporaryDirectory(dir=out, prefix=".draft-") as draft:
                yield Path(draft).absolute()
                for path in sorted(Path(draft).iterdir(), key=lambda path: path.name == "suite.yaml"):
                    path.rename(out / path.name)
        finally:
            if is_new and not any(out.iterdir()):
                out.rmdir()
    except OSError as error:
        cause = f"cannot write the suite: {error.strerror or error}"
        mend = "Check the path, its permissions and the free space."
        raise InputError(cause, mend=mend, file=error.filename or out) from None


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
