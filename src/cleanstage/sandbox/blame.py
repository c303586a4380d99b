"""Finds the line of the suite behind a failed step of the bake."""

import contextlib
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from cleanstage.errors import InputError


@contextlib.contextmanager
def blamed(sources: Collection[Path], written: str) -> Iterator[None]:
    """Gives bad input that names no file the place where the suite has this text."""
    try:
        yield
    except InputError as error:
        if error.file is None:
            error.file, error.line = _place(sources, written.strip().partition("\n")[0])
        raise


def _place(sources: Collection[Path], text: str) -> tuple[Path | None, int | None]:
    files = [
        source for source in sources if source.suffix in (".yaml", ".yml", ".jsonl") and source.is_file()
    ]
    for file in files:
        for number, line in enumerate(file.read_text(errors="replace").splitlines(), 1):
            if re.search(rf"(?<!\w){re.escape(text)}(?!\w)", line) and not line.lstrip().startswith("#"):
                return file, number
    return next(iter(files), None), None
