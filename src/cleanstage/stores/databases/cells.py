"""What a table's cells mean: numbers, dates and truth values as any spreadsheet writes them.

A whole column, or the whole file, decides how `1,234` and `01/02/2024` are read. Where it does not,
the load stops: a guess would give a world that is silently wrong.
"""

import datetime
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from typing import Any, Literal

from cleanstage.errors import InputError
from cleanstage.files.input_limits import MAX_DIGITS
from cleanstage.files.tables import Row, Table, fold

Kind = Literal["integer", "number", "boolean", "date", "timestamp", "timestamptz", "json", "text", "other"]
"""`other` is a type that the database reads by itself, such as an enum or an array."""

_NULLS = frozenset({"", "null", "\\n", "na", "n/a", "#n/a", "none", "-"})
_TRUTH = {"true": True, "false": False, "wahr": True, "falsch": False, "vrai": True, "faux": False}
_LOOSE_TRUTH = _TRUTH | dict.fromkeys(["t", "y", "yes", "on", "1"], True)
_LOOSE_TRUTH |= dict.fromkeys(["f", "n", "no", "off", "0"], False)
_NUMBER = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}([{group}'’ \xa0\u202f]\d{{3}})+)(\{mark}\d+)?|\{mark}\d+)"
        r"([eE][-+]?\d{1,3})?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_CLOCK = (
    r"(?:[T ]+(?P<h>\d\d?):(?P<min>\d\d)(?P<s>:\d\d(?:\.\d+)?)?"
    r" ?(?P<half>[AaPp][Mm])? ?(?P<zone>Z|UTC|[-+]\d\d(?::?\d\d)?)?)?"
)
_YEAR_FIRST = re.compile(r"(?P<y>\d{4})[-/.年](?P<a>\d\d?)[-/.月](?P<b>\d\d?)日?" + _CLOCK, re.ASCII)
_YEAR_LAST = re.compile(r"(?P<a>\d\d?)(?P<by>[-/.])(?P<b>\d\d?)(?P=by)(?P<y>\d{4}|\d\d)" + _CLOCK, re.ASCII)
_MONTHS = (
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
)
_NAMED = [
    re.compile(r"(?P<b>\d\d?)[- ](?P<a>[A-Za-z]{3,9})\.?[- ](?P<y>\d{4}|\d\d)" + _CLOCK, re.ASCII),
    re.compile(r"(?P<a>[A-Za-z]{3,9})\.? (?P<b>\d\d?),? (?P<y>\d{4})" + _CLOCK, re.ASCII),
]
_FORMULA_ERROR = re.compile(r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|####+)")
_DATES = ("date", "timestamp", "timestamptz")


@dataclass
class _Evidence:
    """What one column's cells allow."""

    kinds: set[Kind] = field(default_factory=set)
    marks: set[str] = field(default_factory=lambda: {".", ","})
    orders: set[str] = field(default_factory=lambda: {"dmy", "mdy"})
    fractions: bool = False
    ambiguous: tuple[int, str] | None = None
    """The first cell that can be read in two ways."""


class Cells:
    """A table's rows, with each cell as a value of its column's kind. Kinds not declared are inferred."""

    def __init__(self, table: Table, declared: Mapping[str, Kind]) -> None:
        self._table = table
        self._evidence = [_Evidence() for _ in table.columns]
        self._gather([declared.get(name) for name in table.columns])
        self.kinds: list[Kind] = [
            declared.get(name) or self._infer(evidence)
            for name, evidence in zip(table.columns, self._evidence, strict=True)
        ]
        self._ways = [self._way(index, name in declared) for index, name in enumerate(table.columns)]
        for index, name in enumerate(table.columns):
            evidence = self._evidence[index]
            # pandas writes the ids of a column with gaps as 1.0, but a price of 5.0 stays a number.
            is_id = re.search(r"(^|_)id$", sql_name(name)) is not None
            whole = "number" not in evidence.kinds or (is_id and not evidence.fractions)
            if name not in declared and self.kinds[index] == "number" and whole:
                self.kinds[index] = "integer"

    def rows(self) -> Iterator[Row]:
        columns = list(zip(self._table.columns, self.kinds, self._ways, strict=True))
        typed = self._table.delimiter is None
        for line, cells in self._table.rows():
            values = []
            for cell, (name, kind, way) in zip(cells, columns, strict=True):
                try:
                    values.append(None if cell is None else _value(cell, kind, way, typed))
                except ValueError as error:
                    cause = f"{str(cell)[:60]!r} in column {name} is {error}"
                    mend = (
                        "Correct the cell, or give the column another type in a .sql seed before this file."
                    )
                    raise InputError(cause, file=self._table.path, line=line, mend=mend) from None
            yield line, values

    def _gather(self, declared: list[Kind | None]) -> None:
        typed = self._table.delimiter is None
        open_ = [(i, kind) for i, kind in enumerate(declared) if kind in (None, "integer", "number", *_DATES)]
        for line, cells in self._table.rows() if open_ else ():
            for index, kind in open_:
                cell, evidence = cells[index], self._evidence[index]
                if cell is None or (kind is None and "text" in evidence.kinds):
                    continue
                if typed and (kind is None or not isinstance(cell, str)):
                    evidence.kinds.add(_json_kind(cell))
                    evidence.fractions |= isinstance(cell, float | Decimal) and not _is_whole(cell)
                else:
                    _weigh(_plain(cell), line, evidence)
                    if kind is None and cell[:1] == "#" and _FORMULA_ERROR.fullmatch(cell):
                        cause = f"column {self._table.columns[index]} holds a formula's error, {cell}"
                        raise InputError(cause, file=self._table.path, line=line, mend="Correct the cell.")

    def _infer(self, evidence: _Evidence) -> Kind:
        kinds = evidence.kinds
        if "json" in kinds:
            return "json"
        if kinds and kinds <= {"integer", "number"} and evidence.marks:
            return "number"
        if kinds and kinds <= set(_DATES) and evidence.orders:
            return max(kinds, key=_DATES.index)
        return "boolean" if kinds == {"boolean"} else "text"

    def _way(self, index: int, declared: bool) -> str:
        """The column's decimal mark, or the order of its dates."""
        kind, evidence = self.kinds[index], self._evidence[index]
        numeric = kind in ("integer", "number")
        if not numeric and kind not in _DATES:
            return ""
        ways = evidence.marks if numeric else evidence.orders
        if len(ways) == 1 or evidence.ambiguous is None:
            return min(ways) if len(ways) == 1 else "." if numeric else "dmy"
        line, cell = evidence.ambiguous
        others = [
            other.marks if numeric else other.orders
            for other, its_kind in zip(self._evidence, self.kinds, strict=True)
            if its_kind in (("integer", "number") if numeric else _DATES)
        ]
        if ways and len(agreed := ways.intersection(*others)) == 1:
            way = min(agreed)
        elif ways and numeric and declared and kind == "integer":
            way = "." if "," in cell else ","
        elif ways and numeric and "." in cell and self._table.delimiter != ";":
            way = "."
        else:
            readings = "a decimal or a thousands mark" if numeric else "the day or the month first"
            raise InputError(
                f"{cell!r} in column {self._table.columns[index]} may have {readings}",
                file=self._table.path,
                line=line,
                mend="Write numbers as 1234.5, with a fourth decimal if there are three."
                if numeric
                else "Write dates as 2024-12-31.",
            )
        return way


def _plain(cell: str) -> str:
    """Full-width digits and a typeset minus, as their ASCII."""
    if not cell.isascii():
        cell = re.sub("[\uff01-\uff5e]+", lambda run: unicodedata.normalize("NFKC", run[0]), cell)
        cell = cell.replace("\u2212", "-")
    return cell.strip()


def _is_whole(number: float | Decimal) -> bool:
    """Whether it is an integer that a database's integers can hold."""
    return -(2**63) < number < 2**63 and number == int(number)


def _json_kind(cell: Any) -> Kind:
    if isinstance(cell, bool):
        return "boolean"
    if isinstance(cell, int):
        return "integer" if abs(cell) < 2**63 else "number"
    if isinstance(cell, str):
        moment = re.match(r"\d{4}-\d\d-\d\d", cell) and _moment(cell, "dmy")
        return moment[0] if moment else "text"
    return "number" if isinstance(cell, float | Decimal) else "json"


def _weigh(cell: str, line: int, evidence: _Evidence) -> None:
    if cell.isascii() and cell.isdigit():
        # 007 is a code, and so is what has more digits than a count would.
        evidence.kinds.add("text" if (cell[0] == "0" and cell != "0") or len(cell) > 18 else "integer")
    elif marks := {mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)}:
        code = re.match(r"\+\d[\d ]{6,}$|-?0\d|\d+[eE]\d+$|\d{1,3}(\.\d{3}){3}$", cell)
        whole = all(mark not in cell for mark in marks) and "e" not in cell.lower()
        evidence.kinds.add("text" if code else "integer" if whole else "number")
        evidence.marks &= marks
        evidence.fractions |= not whole and not re.fullmatch(r"-?\d+[.,]00?", cell)
        if evidence.ambiguous is None and ("," in cell or "." in cell):
            evidence.ambiguous = line, cell
    elif cell.lower() in _TRUTH:
        evidence.kinds.add("boolean")
    elif moments := {order: moment for order in ("dmy", "mdy") if (moment := _moment(cell, order))}:
        # 1.2.10 is more often a version than a day.
        version = re.fullmatch(r"\d\.\d+\.\d\d|\d+\.\d\.\d\d", cell)
        evidence.kinds.add("text" if version else next(iter(moments.values()))[0])
        evidence.orders &= moments.keys()
        if evidence.ambiguous is None and len(set(moments.values())) > 1:
            evidence.ambiguous = line, cell
    elif cell.lower() not in _NULLS:
        evidence.kinds.add("text")


@lru_cache(maxsize=4096)
def _moment(cell: str, order: str) -> tuple[Kind, str] | None:
    """The kind and the ISO form of a date or a time, if the cell is one in this order."""
    if found := _YEAR_FIRST.fullmatch(cell):
        month, day = found["a"], found["b"]
    elif (found := _YEAR_LAST.fullmatch(cell)) and (order == "dmy" or found["by"] != "."):
        month, day = (found["b"], found["a"]) if order == "dmy" else (found["a"], found["b"])
    elif found := _NAMED[0].fullmatch(cell) or _NAMED[1].fullmatch(cell):
        numbers = [n for n, name in enumerate(_MONTHS, 1) if name.startswith(found["a"].lower())]
        month, day = str(numbers[0] if numbers else 0), found["b"]
    else:
        return None
    year, hour = int(found["y"]), int(found["h"] or 0)
    if len(found["y"]) == 2:
        year += 2000 if year < 69 else 1900
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "pm" else 0)
    try:
        moment = datetime.datetime(year, int(month), int(day), hour, int(found["min"] or 0))
    except ValueError:
        return None
    if not found["h"]:
        return "date", moment.date().isoformat()
    zone = (found["zone"] or "").replace("UTC", "Z")
    written = moment.isoformat(" ", "minutes") + (found["s"] or ":00") + zone
    return "timestamptz" if zone else "timestamp", written


def _value(cell: Any, kind: Kind, way: str, typed: bool) -> Any:
    if typed and kind == "json":
        return as_json(cell)
    if not isinstance(cell, str):
        if kind == "text":
            return str(cell) if isinstance(cell, Decimal) else as_json(cell)
        return (
            int(cell) if kind == "integer" and isinstance(cell, float | Decimal) and _is_whole(cell) else cell
        )
    if kind == "text":
        return cell
    text = _plain(cell)
    if kind in ("json", "other"):
        return None if text in ("", "\\N", "NULL") else cell
    if text.lower() in _NULLS:
        return None
    if kind == "boolean":
        if text.lower() not in _LOOSE_TRUTH:
            raise ValueError("neither true nor false")
        return _LOOSE_TRUTH[text.lower()]
    if kind in _DATES:
        if moment := _moment(text, way):
            # SQLite keeps the text, so what is ISO already stays as it was written.
            return text if re.match(r"\d{4}-\d\d-\d\d($|[T ]\d\d:\d\d(?!.*[MmC]))", text) else moment[1]
        if _YEAR_LAST.fullmatch(text):
            raise ValueError("no date in the order that the column's other cells have")
        return text
    return _number(text, way, whole=kind == "integer")


def _number(text: str, mark: str, *, whole: bool) -> int | Decimal:
    if text.isascii() and text.isdigit() and len(text) < 19:
        return int(text)
    if not whole and text.lower().lstrip("+-") in ("nan", "infinity", "inf"):
        return Decimal(text)
    if not _NUMBER[mark].fullmatch(text):
        raise ValueError("no number" if mark == "." else "no number with a decimal comma, as the others are")
    number = Decimal(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
    if whole and number.adjusted() >= MAX_DIGITS:
        raise ValueError(f"longer than the limit of {MAX_DIGITS:,} digits")
    if whole and number != number.to_integral_value():
        raise ValueError("no whole number")
    return int(number) if whole else number


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=float)


def sql_name(written: str) -> str:
    """A name that needs no quotes: `Unit Price` becomes `unit_price`."""
    return re.sub(r"\W+", "_", written.strip().lower()).strip("_") or written


def new_columns(table: Table) -> list[str]:
    """The column names of a table that is inferred."""
    names = [sql_name(name) for name in table.columns]
    if not names:
        mend = "Give it a row, or create the table in a .sql seed before this file."
        raise InputError("it has no rows to infer a table from", file=table.path, mend=mend)
    return _distinct(names, table)


def match_columns(table: Table, name: str, columns: list[str]) -> list[str]:
    """The column of an existing table that each of the file's goes into."""
    folded = {fold(column): column for column in columns}
    for written in table.columns:
        if fold(written) not in folded:
            raise InputError(
                f"table {name} has no column {written!r}",
                file=table.path,
                line=table.header_line,
                mend=f"The header must name some of: {', '.join(columns)}.",
            )
    return _distinct([c if c in columns else folded[fold(c)] for c in table.columns], table)


def _distinct(names: list[str], table: Table) -> list[str]:
    first: dict[str, int] = {}
    for index, name in enumerate(names):
        if first.setdefault(name, index) != index:
            cause = f"{table.columns[first[name]]!r} and {table.columns[index]!r} both name column {name}"
            raise InputError(cause, file=table.path, line=table.header_line, mend="Rename or remove one.")
    return names


def key_column(table: Table, name: str, cells: Cells) -> int | None:
    """The column that becomes an inferred table's primary key: `id`, or `order_id` in `orders`."""
    stem = fold(name)
    wanted = ["id", *(f"{one}id" for one in (stem, stem[:-1], stem[:-2], stem[:-3] + "y"))]
    folded = [fold(column) for column in table.columns]
    index = next((folded.index(key) for key in wanted if key in folded), None)
    return index if index is not None and cells.kinds[index] in ("integer", "text") else None
