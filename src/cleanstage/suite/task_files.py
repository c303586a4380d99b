"""Finds a suite's tasks: written in place, in files of YAML or JSON Lines, or as rows of a table."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from cleanstage.suite.document import Document, read_json_lines, read_yaml
from cleanstage.suite.explain import validate
from cleanstage.suite.template import TaskTable, fill
from cleanstage.suite.text import suffix

_YAML = (".yaml", ".yml", ".json")
_LINES = (".jsonl", ".ndjson")


def find_tasks(tasks: Document, sources: dict[Path, None]) -> Iterator[Document]:
    """Each task that the value of `tasks` stands for, in order. The files read are added to `sources`."""
    for entry in _items(tasks):
        if not isinstance(entry.data, str):
            yield from _expand(entry, sources)
            continue
        for file in _files(entry):
            if file in sources:
                raise entry.error(f"{file.name} is read twice", "Name it once, or narrow the glob.")
            sources[file] = None
            written = None
            for written in _read(file, entry):
                yield from _expand(written, sources)
            if written is None:
                raise entry.error(f"{file.name} holds no tasks", "Add some, or leave the file out.")


def _expand(entry: Document, sources: dict[Path, None]) -> Iterator[Document]:
    if isinstance(entry.data, dict) and entry.data.keys() & {"rows", "template"} and "id" not in entry.data:
        table = validate(TaskTable, entry)
        sources[table.rows] = None
        yield from fill(entry.at("template"), table.rows)
    else:
        yield entry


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
        found = [file for file in path.glob("[!.]*") if suffix(file) in _YAML + _LINES]
    else:
        names = glob.glob(written, root_dir=folder, recursive=True)
        found = [Path(os.path.normpath(folder / name)) for name in names]
    if files := sorted(file for file in found if file.is_file() and file != entry.file):
        return files
    mend = "Paths are relative to this file. A task that is written in place is a mapping with an `id`."
    raise entry.error(f"no file of tasks matches {entry.data} (looked for {path})", mend)


def _read(file: Path, entry: Document) -> Iterator[Document]:
    if suffix(file) in _LINES:
        yield from read_json_lines(file)
    elif suffix(file) in _YAML:
        for document in read_yaml(file):
            is_wrapped = isinstance(document.data, dict) and list(document.data) == ["tasks"]
            yield from _items(document.at("tasks") if is_wrapped else document)
    else:
        mend = f"Use .yaml, .json or .jsonl. A table needs a template: {{rows: {file.name}, template: TASK}}."
        raise entry.error(f"cannot read tasks from {file.name}", mend)
