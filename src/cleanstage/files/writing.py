"""Writing a new suite whole or not at all."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from cleanstage.errors import InputError

NOT_AN_EVALUATION = "Generating a suite evaluates nothing: no model has been run."


class Generated(NamedTuple):
    path: Path
    tasks: int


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
