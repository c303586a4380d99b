"""One task for each row of a table, from a template in which `{{column}}` stands for a cell."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from cleanstage.errors import InputError
from cleanstage.guest.quoting import literal
from cleanstage.suite.document import MAX_TASKS, Document, Keys, check_depth, check_size, scalar
from cleanstage.suite.explain import suggest
from cleanstage.suite.fields import Frozen, SuitePath
from cleanstage.suite.tables import Table, fold, read_table

MAX_FILLED = 256 * 2**20
"""A template's characters times its rows."""

_SLOT = re.compile(r"\{\{\s*([^{}|]+?)\s*(?:\|\s*(\w*)\s*)?\}\}")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class TaskTable(Frozen):
    rows: SuitePath
    """A CSV, TSV, JSON or JSON Lines file."""
    template: dict[str, Any]
    """A task in whose texts `{{column}}` or `{{column|filter}}` stands for a cell."""


def _number(cell: str) -> Any:
    number = scalar(re.sub(r"^\+|^0+(?=\d)", "", cell))
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise ValueError
    return number


def _list(cell: str) -> list[str]:
    return [item.strip() for item in re.split(r"[,;\n]", cell) if item.strip()]


# Each filter, and what it takes.
_FILTERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "number": (_number, "a number like 1234.5, with no unit and no thousands separator"),
    "bool": (lambda cell: _TRUTHS[cell.lower()], "true or false"),
    "list": (_list, "items with commas between them"),
    "json": (json.loads, "JSON"),
    "sql": (literal, "a text"),
    "regex": (re.escape, "a text"),
    "optional": (str, "a text"),
}
_WHEN_EMPTY: dict[str, Any] = {"list": [], "optional": None}


def fill(template: Document, file: Path) -> Iterator[Document]:
    slots = list(_slots(template.data, ()))
    if not slots:
        raise template.error("this template uses no column", 'Write "{{column}}" where a cell belongs.')
    check_size(file)
    table = read_table(file, [slot[1] for _, slot in slots])
    by_fold = {fold(column): column for column in table.columns}
    columns = {}
    for keys, slot in slots:
        name = slot[1]
        if fold(name) not in by_fold:
            mend = suggest(name, table.columns, "Its columns are")
            raise template.error(f"{file.name} has no column `{name}`", mend, *keys)
        if slot[2] is not None and slot[2] not in _FILTERS:
            raise template.error(f"unknown filter `{slot[2]}`", suggest(slot[2], _FILTERS), *keys)
        columns[name] = name if name in table.columns else by_fold[fold(name)]

    for line, record in _records(table, template):
        row = _Row(file, line, {name: record[column] for name, column in columns.items()}, template)
        data = row.fill(template.data)
        yield replace(template, data=data, lines=row.lines, origin=f" (for the row at {file.name}:{line})")


def _records(table: Table, template: Document) -> list[tuple[int, dict[str, Any]]]:
    """All are counted before one is filled in, so that too many are refused at once."""
    records = list(islice(table.records(), MAX_TASKS + 1))
    if not records:
        raise InputError("the table has no rows", mend="Add one for each task.", file=table.path)
    if len(records) > MAX_TASKS:
        cause = f"the table has more than {MAX_TASKS:,} rows, and each is a task"
        raise InputError(cause, mend="Split it over several suites.", file=table.path, line=records[-1][0])
    if len(records) * len(repr(template.data)) > MAX_FILLED:
        cause = f"for {len(records):,} rows, this template stands for more than {MAX_FILLED >> 20} MB"
        raise template.error(cause, "Keep what the tasks share in the suite's `system` or `world`.")
    return records


def _slots(value: Any, keys: Keys) -> Iterator[tuple[Keys, re.Match[str]]]:
    if isinstance(value, str):
        yield from ((keys, slot) for slot in _SLOT.finditer(value))
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _slots(item, (*keys, key))


class _Row:
    def __init__(self, file: Path, line: int, cells: dict[str, Any], template: Document) -> None:
        self.file, self.line, self.cells, self.template = file, line, cells, template
        self.lines: dict[int, dict[str | int, int]] = {}

    def fill(self, value: Any) -> Any:
        if isinstance(value, str):
            # A slot that stands alone keeps the type of its value.
            whole = _SLOT.fullmatch(value)
            if not whole:
                return _SLOT.sub(self.text, value)
            check_depth(cell := self.cell(whole), self.file, self.line)
            return _as_in_yaml(cell)
        if not isinstance(value, dict | list):
            return value
        filled = (
            {key: self.fill(item) for key, item in value.items()}
            if isinstance(value, dict)
            else [self.fill(item) for item in value]
        )
        self.lines[id(filled)] = self.template.lines.get(id(value), {})
        return filled

    def text(self, slot: re.Match[str]) -> str:
        value = self.cell(slot)
        return "" if value is None else _as_text(value)

    def cell(self, slot: re.Match[str]) -> Any:
        name, kind = slot.groups()
        cell = self.cells[name]
        if cell is None or (isinstance(cell, str) and not cell.strip()):
            if kind in _WHEN_EMPTY:
                return _WHEN_EMPTY[kind]
            mend = f"Fill it in, or write {{{{{name}|optional}}}} in the template."
            raise InputError(f"`{name}` is empty in this row", mend=mend, file=self.file, line=self.line)
        cell = cell.strip() if isinstance(cell, str) else cell
        if kind in (None, "optional") or (kind == "list" and isinstance(cell, list)):
            return cell
        convert, wanted = _FILTERS[kind]
        try:
            return convert(_as_text(cell))
        except (ValueError, KeyError, RecursionError):
            cause = f"`{name}` is {_as_text(cell)[:60]!r}, which `|{kind}` cannot read"
            raise InputError(cause, mend=f"Write {wanted}.", file=self.file, line=self.line) from None


def _as_in_yaml(value: Any) -> Any:
    """A JSON table gives a number that a float would round as a `Decimal`, which no check reads."""
    if isinstance(value, dict):
        return {key: _as_in_yaml(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_in_yaml(item) for item in value]
    return scalar(str(value)) if isinstance(value, Decimal) else value


def _as_text(value: Any) -> str:
    is_json = isinstance(value, dict | list | bool)
    return json.dumps(value, ensure_ascii=False, default=str) if is_json else str(value)
