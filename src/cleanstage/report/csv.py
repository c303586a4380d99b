"""A run as CSV that a spreadsheet opens safely."""

import csv
import re
from os import PathLike
from typing import Any

from cleanstage.report.output import output
from cleanstage.report.text import clipped, visible
from cleanstage.results.rows import rows
from cleanstage.runs.folder import Run

# Excel spills a cell of more than 32,767 characters into the rows below.
_LONGEST_CELL = 30_000
# Where the list separator is a semicolon or a tab, a spreadsheet starts a cell after one, and a row after a
# line break, quoted or not. A sign with no call or link after it, as in a list or `-5`, runs nothing.
_INNER_FORMULA = re.compile(r"""(?<=[;\t\n])(?=[ "]*+(?:=|[-+@][^;\t\n]*?(?:\w\(|\|)))""")


def write_csv(run: Run, path: str | PathLike[str]) -> int:
    """Returns the number of rows."""
    found = rows(run)
    columns = list({name: None for row in found for name in row})
    # Without the byte-order mark, Excel reads UTF-8 in the system's code page.
    with output(path, "CSV export", encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(name)) for name in columns] for row in found)
    return len(found)


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = _INNER_FORMULA.sub("'", clipped(visible(value), _LONGEST_CELL))
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) or text.startswith("\t") else text
