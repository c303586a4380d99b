"""The folder that `--out` fills: `audit.json` or `swap.json`, and `trials/` with every record."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from cleanstage.controls.results import Audit, Swap
from cleanstage.errors import InputError
from cleanstage.runs import files
from cleanstage.runs.folder import TRIALS
from cleanstage.runs.writer import Writer, writing
from cleanstage.trial.record import Record


class Folder:
    """Without a writer it keeps nothing."""

    def __init__(self, writer: Writer | None) -> None:
        self._writer = writer

    def keep(self, record: Record) -> None:
        if self._writer:
            self._writer.keep(record)

    def finish(self, kind: Literal["audit", "swap"], document: dict[str, Any]) -> None:
        if self._writer is None:
            return
        if self._writer.failure:
            raise self._writer.failure
        files.write_whole(self._writer.dir / f"{kind}.json", json.dumps(document, indent=1).encode())


@contextmanager
def output_folder(path: str | os.PathLike[str] | None) -> Iterator[Folder]:
    if path is None:
        yield Folder(None)
        return
    with writing(Path(path), new=True) as writer:
        yield Folder(writer)


def read_folder(path: Path) -> tuple[Audit | Swap, list[Record]] | None:
    """None if the folder holds neither an audit nor a swap."""
    for file, model in ((path / "audit.json", Audit), (path / "swap.json", Swap)):
        if file.is_file():
            try:
                result = model.read(json.loads(file.read_bytes()))
            except (ValueError, KeyError, TypeError, AttributeError):
                raise InputError("this file is damaged", file=file, mend=f"Run {file.stem} again.") from None
            return result, [files.read(trial, Record) for trial in sorted(path.glob(f"{TRIALS}/*.json"))]
    return None
