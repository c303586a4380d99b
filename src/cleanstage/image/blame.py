"""Finds the line of the suite behind a failed step of the bake."""

import contextlib
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from pydantic import TypeAdapter

from cleanstage.errors import InputError
from cleanstage.files.document import Document, read_json_lines, read_yaml
from cleanstage.files.text import suffix
from cleanstage.suite.packages import Local, Packages


class BadPackages(InputError):
    """Says which of a suite's `pip` lists could not be installed."""

    packages: Sequence[str | Local] = ()


@contextlib.contextmanager
def installing(packages: Sequence[str | Local]) -> Iterator[None]:
    """Lets `blamed` find this very list."""
    try:
        yield
    except InputError as error:
        bad = BadPackages(error.cause, mend=error.mend, file=error.file, line=error.line)
        bad.packages = packages
        raise bad from None


@contextlib.contextmanager
def blamed(sources: Collection[Path], written: str) -> Iterator[None]:
    """Gives bad input that names no file the place where the suite has this text."""
    try:
        yield
    except InputError as error:
        if error.file is None:
            place = _place_of_list(sources, error) if isinstance(error, BadPackages) else None
            error.file, error.line = place or _place(sources, written.strip().partition("\n")[0])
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


def _place_of_list(sources: Collection[Path], error: BadPackages) -> tuple[Path, int] | None:
    """A world's list may be written in two parts, the suite's and a task's. The installer's log decides."""
    failed, log = set(error.packages), error.cause.partition("\n")[2]
    reader = TypeAdapter[list[str | Local]](Packages)
    ranks: dict[tuple[Path, int], tuple[bool, bool]] = {}
    for written in _pip_keys(sources):
        with contextlib.suppress(ValueError):
            part = set(reader.validate_python(written.data, context={"folder": written.file.parent}))
            if part and part <= failed:
                rank = part == failed, any(_is_named(package, log) for package in part)
                ranks.setdefault((written.file, written.line), rank)
    return max(ranks, key=ranks.__getitem__, default=None)


def _is_named(package: str | Local, log: str) -> bool:
    name = package.path.name if isinstance(package, Local) else re.split(r"[^\w.-]", package)[0]
    # The installer writes `Our_SDK` as `our-sdk`.
    spelled = "[-_.]+".join(map(re.escape, re.split(r"[-_.]+", name)))
    return bool(re.search(rf"(?i)(?<![\w-]){spelled}(?![\w-])", log))


def _pip_keys(sources: Collection[Path]) -> Iterator[Document]:
    for file in sources:
        # The file may have changed since it was loaded, and that must not hide the fault.
        with contextlib.suppress(InputError):
            if suffix(file) in (".yaml", ".yml", ".json"):
                yield from (found for document in read_yaml(file) for found in _below(document))
            elif suffix(file) in (".jsonl", ".ndjson"):
                yield from (found for document in read_json_lines(file) for found in _below(document))


def _below(document: Document) -> Iterator[Document]:
    data = document.data
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield from [document.at(key)] if key == "pip" else _below(document.at(key))
