"""A page of results, in the terminal."""

from collections.abc import Iterator, Sequence

from rich.text import Text as Line

from cleanstage.cli.output.terminal import console
from cleanstage.report.pages.figures import as_table, as_text
from cleanstage.report.pages.page import Block, Cell, Code, HeatMap, Page, Table, Text
from cleanstage.report.text import clipped, visible

MOST_ROWS = 30
_GAP = 2
_STYLES = {"plain": "", "strong": "bold", "good": "green", "bad": "red", "warn": "yellow", "muted": "dim"}


def print_page(page: Page, *, stderr: bool = False, details: bool = False) -> None:
    """The headline comes last, where the eye rests when a command ends."""
    out = console(stderr=stderr)
    lines = [_line(Text(page.title, "strong"))]
    for section in page.sections:
        if details or not section.detail:
            body = [line for block in section.blocks for line in _block(block, out.width)]
            lines += [Line(), _line(Text(section.title, "strong")), *body] if body else []
    # The terminal wraps long lines itself, so that a path or a sentence can be copied and searched for.
    out.print(Line("\n").join([*lines, Line(), *map(_line, page.headline)]), soft_wrap=True)


def _line(cell: Cell, limit: int = 2000) -> Line:
    text = as_text(cell)
    return Line(visible(clipped(text.text, limit)), _STYLES[text.tone])


def _block(block: Block, width: int) -> Iterator[Line]:
    match block:
        case Text():
            yield _line(block)
        case Code():
            yield Line(visible(block.text))
        case HeatMap():
            yield _line(block.title)
            yield from _table(as_table(block), width)
        case Table() if block.rows:
            yield from _table(block, width)


def _table(table: Table, width: int) -> Iterator[Line]:
    """Columns that do not fit go below their row, since cells squeezed to a few letters cannot be read."""
    head = [_line(Text(name, "muted")) for name in table.head]
    rows = [[_line(cell, 500) for cell in row] for row in table.rows[:MOST_ROWS]]
    columns = list(zip(head, *rows, strict=False))
    widths: list[int] = []
    for column in columns:
        needed = max(cell.cell_len for cell in column)
        if widths and (sum(widths) + needed > width or any("\n" in cell.plain for cell in column)):
            break
        widths.append(needed + _GAP)
    yield _aligned(head, widths)
    for row in rows:
        yield _aligned(row, widths)
        rest = [(name, cell) for name, cell in list(zip(head, row, strict=False))[len(widths) :] if cell]
        labelled = len(columns) - len(widths) > 1
        below = Line("  ").join(Line.assemble(name, " ", cell) if labelled else cell for name, cell in rest)
        yield from (Line.assemble("    ", line) for line in below.split() if line)
    if len(table.rows) > MOST_ROWS:
        yield Line(f"And {len(table.rows) - MOST_ROWS:,} more: `cleanstage report` has them all.", "dim")


def _aligned(cells: Sequence[Line], widths: Sequence[int]) -> Line:
    line = Line()
    for cell, width in zip(cells, widths, strict=False):
        line.append_text(cell).append(" " * (width - cell.cell_len))
    line.rstrip()
    return line
