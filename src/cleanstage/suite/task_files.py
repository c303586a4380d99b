"""Finds a suite's tasks: written in place, or in files of YAML, JSON and JSON Lines."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from cleanstage.suite.document import Document, read_json_lines, read_yaml

_YAML = (".yaml", ".yml", ".json")
_LINES = (".jsonl", ".ndjson")


def find_tasks(tasks: Document, sources: list[Path]) -> Iterator[Document]:
    """Each task that the value of `tasks` stands for, in order. The files read are added to `sources`."""
    for entry in _items(tasks):
        if not isinstance(entry.data, str):
            yield entry
            continue
        for file in _files(entry):
            if file in sources:
                raise entry.error(f"{file.name} is read twice", "Name it once, or narrow the glob.")
            sources.append(file)
            yield from _read(file, entry)


def _items(document: Document) -> list[Document]:
    if isinstance(document.data, list):
        return [document.at(index) for index in range(len(document.data))]
    return [] if document.data is None else [document]


def _files(entry: Document) -> list[Path]:
    folder, written = entry.file.parent, os.path.expanduser(entry.data)
    path = Path(os.path.normpath(folder / written))
    if os.path.isfile(path):
        return [path]
    if os.path.isdir(path):
        found = [file for file in path.glob("[!.]*") if file.suffix.lower() in _YAML + _LINES]
    else:
        names = glob.glob(written, root_dir=folder, recursive=True)
        found = [Path(os.path.normpath(folder / name)) for name in names]
    if files := sorted(file for file in found if file.is_file() and file != entry.file):
        return files
    mend = "Paths are relative to this file. A task that is written in place is a mapping with an `id`."
    raise entry.error(f"no file of tasks matches {entry.data} (looked for {path})", mend)


def _read(file: Path, entry: Document) -> Iterator[Document]:
    if file.suffix.lower() in _LINES:
        yield from read_json_lines(file)
    elif file.suffix.lower() in _YAML:
        for document in read_yaml(file):
            is_wrapped = isinstance(document.data, dict) and list(document.data) == ["tasks"]
            yield from _items(document.at("tasks") if is_wrapped else document)
    else:
        raise entry.error(f"cannot read tasks from {file.name}", "Use a .yaml, .json or .jsonl file.")
