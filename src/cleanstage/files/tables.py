"""Tables as people save them: CSV and TSV from any spreadsheet, JSON and JSON Lines.

A table is read again for each pass over its rows, so a large one is never held in memory.
"""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from cleanstage.errors import InputError
from cleanstage.files.input_limits import MAX_COLUMNS, MAX_PIECE, too_long
from cleanstage.files.json_records import json_items, json_lines
from cleanstage.files.text import read_lines, suffix
from cleanstage.files.units_row import is_units_row

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", *JSON_SUFFIXES)
SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")

_SAMPLE_LINES = 200
_FIGURE = re.compile(r"[-+]?\d[\d.,:/ -]*")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum(me)?:?|gesamt|合计|总计", re.IGNORECASE)

Row = tuple[int, list[Any]]


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]
    header_line: int
    delimiter: str | None
    """None for JSON, whose values have types of their own."""
    rows: Callable[[], Iterator[Row]]
    """Each row's line and cells. An empty cell is None."""

    def records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        return ((line, dict(zip(self.columns, cells, strict=True))) for line, cells in self.rows())


def fold(name: str) -> str:
    """What `Order ID`, `order_id` and `OrderId` have in common."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def read_table(path: Path, expected: Collection[str] = ()) -> Table:
    """`expected` names columns that the table may have, which tells its header from a title."""
    if suffix(path) in SPREADSHEET_SUFFIXES:
        raise InputError("a workbook cannot be read", file=path, mend="Save each sheet as CSV.")
    if suffix(path) in JSON_SUFFIXES:
        return _json_table(path)
    return _delimited_table(path, {fold(name) for name in expected})


def _json_table(path: Path) -> Table:
    columns: dict[str, None] = {}
    for line, record in _json_rows(path):
        columns |= dict.fromkeys(record)
        _check_width(len(columns), path, line)

    def rows() -> Iterator[Row]:
        return ((line, [record.get(name) for name in columns]) for line, record in _json_rows(path))

    return Table(path, list(columns), 1, None, rows)


def _check_width(columns: int, path: Path, line: int) -> None:
    if columns > MAX_COLUMNS:
        cause = f"the table has more than the limit of {MAX_COLUMNS:,} columns"
        raise InputError(
            cause, file=path, line=line, mend="Give each record a row, and all rows the same columns."
        )


def _json_rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    values: Iterable[tuple[int, Any]]
    if suffix(path) == ".json":
        values = list(json_items(path, exact=True))
        if len(values) == 1 and next(filter(str.strip, read_lines(path))).lstrip().startswith("{"):
            line, document = values[0]
            values = [(line, record) for record in _unwrap(document, path)]
    else:
        values = json_lines(path, exact=True)
    for line, value in values:
        if not isinstance(value, dict):
            cause = f"a row must be an object, but this is {str(value)[:40]}"
            raise InputError(cause, file=path, line=line, mend='Write each row as {"column": value}.')
        yield line, value


def _unwrap(document: dict[str, Any], path: Path) -> list[Any]:
    """The rows of `{"orders": [...]}` and of `{"o1": {...}, "o2": {...}}`."""
    values = list(document.values())
    if len(values) == 1 and isinstance(values[0], list):
        return values[0]
    if all(isinstance(value, dict) for value in values):
        if all(key in map(str, row.values()) for key, row in document.items()):
            return values
        name = "key" if any("id" in row for row in values) else "id"
        return [{name: key} | row for key, row in document.items()]
    if any(isinstance(value, list) and value and isinstance(value[0], dict) for value in values):
        cause = f"it is not clear which of {', '.join(document)} holds the rows"
        raise InputError(cause, file=path, mend="Keep one array of objects in each file.")
    return [document]


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    line: int
    header: list[str]
    fit: tuple[int, ...]


def _delimited_table(path: Path, expected: set[str]) -> Table:
    # The default of 128 KB is less than one document in a cell.
    csv.field_size_limit(2**31 - 1)
    sample = list(islice(read_lines(path), _SAMPLE_LINES))
    delimiters = "\t,;|" if suffix(path) != ".csv" else ",;\t|"
    if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0])):
        delimiters, sample[0] = declared[1], "\n"
    layouts = [layout for mark in delimiters if (layout := _layout(sample, mark, expected))]
    if not layouts:
        raise InputError("it is empty", file=path, mend="Give it at least a header that names the columns.")
    layout = max(layouts, key=lambda layout: layout.fit)
    names = [name.strip() for name in layout.header]
    _check_width(_filled(names), path, layout.line)
    _check_header([name for name in names if name], path, layout.line, expected)
    written = sample[layout.line - 1]
    return Table(
        path,
        [name for name in names if name],
        layout.line,
        layout.delimiter,
        lambda: _without_units(_rows(path, layout, names, written), path),
    )


def _layout(sample: list[str], delimiter: str, expected: set[str]) -> _Layout | None:
    """Where the header is if this is the delimiter, and how well the rows then fit it."""
    rows: list[Row] = []
    reader = csv.reader(
        (line.replace("\r", " ") for line in sample), delimiter=delimiter, skipinitialspace=True
    )
    line = 1
    for cells in reader:
        if _filled(cells):
            rows.append((line, cells))
        line = reader.line_num + 1
    if not rows:
        return None
    known = [sum(fold(cell) in expected for cell in cells) for _, cells in rows[:20]]
    start = _after_titles(rows)
    if start >= len(known) or max(known) > known[start]:
        start = known.index(max(known))
    line, header = rows[start]
    alike = sum(len(cells) == len(header) for _, cells in rows[start:]) if len(header) > 1 else 0
    return _Layout(delimiter, line, header, (known[start], _filled(header) > 1, -start, alike, len(header)))


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _after_titles(rows: list[Row]) -> int:
    """A title is a comment or a lone cell, above a header of several names."""
    for index, (line, cells) in enumerate(rows):
        comment = cells[0].startswith("#") and (cells[0].strip() != "#" and len(cells) != len(rows[-1][1]))
        if _filled(cells) > 1 and not comment:
            return 0 if any(_FIGURE.fullmatch(cell.strip()) for cell in cells) else index
        touching = index + 1 < len(rows) and rows[index + 1][0] == line + 1
        if index == 0 and touching and len(cells) == 1 and cells[0].isidentifier():
            # One bare word straight above the rows is the header of a single column.
            break
    return 0


def _check_header(names: list[str], path: Path, line: int, expected: set[str]) -> None:
    figures = [name for name in names if _FIGURE.fullmatch(name) and not re.fullmatch(r"(19|20)\d\d", name)]
    if figures and not expected & set(map(fold, names)):
        cause = f"the first row holds the value {figures[0]}, so it is no header"
        raise InputError(cause, file=path, line=line, mend="Add a first row that names the columns.")
    [(name, times)] = Counter(name.casefold() for name in names).most_common(1)
    if times > 1:
        raise InputError(f"two columns are named {name}", file=path, line=line, mend="Rename one of them.")


def _without_units(rows: Iterator[Row], path: Path) -> Iterator[Row]:
    """A row of units would load as a record, and turn its columns of numbers into text."""
    head = list(islice(rows, _SAMPLE_LINES))
    if head and is_units_row(head[0][1], [cells for _, cells in head[1:]]):
        mend = "Keep one row of names above the records. If this is a record, move it down."
        raise InputError(
            "this row holds units or a rule, not a record", file=path, line=head[0][0], mend=mend
        )
    yield from head
    yield from rows


def _rows(path: Path, layout: _Layout, names: list[str], header: str) -> Iterator[Row]:
    delimiter = layout.delimiter
    padded = f"{delimiter} " in header or f" {delimiter}" in header
    # PostgreSQL writes the empty text as "" and null as nothing. Where all is quoted, quotes say nothing.
    quotes_count = not header.startswith('"') or f'"{delimiter}"' not in header
    field = re.compile(rf'(?: *"(?:[^"]++|"")*"|[^{re.escape(delimiter)}]*)(?:{re.escape(delimiter)}|$)')
    named = [index for index, name in enumerate(names) if name]
    unnamed = [index for index, name in enumerate(names) if not name]
    last: Row | None = None
    for line, cells, raw in _split(path, layout, padded):
        if not "".join(cells).strip() and not (len(names) == 1 and raw.strip() == '""'):
            continue
        if cells == layout.header and len(named) > 1:
            continue
        if len(cells) != len(names) and (len(cells) <= named[-1] or _filled(cells[len(names) :])):
            raise InputError(
                f"this row has {len(cells)} cells, but the header on line {layout.line} has {len(named)}",
                file=path,
                line=line,
                mend=f"Give every row a cell for each column, and quote a value that holds {delimiter!r}.",
            )
        for index in unnamed:
            if index < len(cells) and cells[index].strip():
                cause = f"column {index + 1} has values, such as on line {line}, but no name"
                raise InputError(cause, file=path, line=layout.line, mend="Name it, in a header of one row.")
        values = [(cells[index].strip() if padded else cells[index]) or None for index in named]
        if quotes_count and None in values and '""' in raw:
            written = [text.rstrip(delimiter).strip() for text in field.findall(raw.rstrip("\r\n"))]
            empty = {index for index, text in enumerate(written) if text == '""'}
            values = ["" if index in empty else value for index, value in zip(named, values, strict=True)]
        last = line, values
        yield last
    if last and None in last[1] and _TOTAL.fullmatch(next(filter(None, last[1]), "").strip()):
        mend = "Remove it. If it is a record, move it up."
        raise InputError("the last row is a total, not a record", file=path, line=last[0], mend=mend)


def _split(path: Path, layout: _Layout, padded: bool) -> Iterator[tuple[int, list[str], str]]:
    """Each row below the header: its first line, its cells and its text."""
    raw = io.StringIO(newline="")
    line = layout.line

    def lines() -> Iterator[str]:
        for text in islice(read_lines(path), layout.line - 1, None):
            raw.write(text)
            if raw.tell() > MAX_PIECE:
                raise too_long("row", path, line)
            yield text

    reader = csv.reader(lines(), delimiter=layout.delimiter, skipinitialspace=padded, strict=not padded)
    try:
        for cells in reader:
            if line > layout.line:
                yield line, cells, raw.getvalue()
            line = layout.line + reader.line_num
            raw = io.StringIO(newline="")
    except csv.Error as error:
        raise InputError(
            f"the quotes of this row do not pair up ({error})",
            file=path,
            line=line,
            mend='Close the quote. Inside a quoted value, write " as "".',
        ) from None
