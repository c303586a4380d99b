"""A page of results, in the terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cleanstage.cli.terminal import console, printable

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.text import Text as RichText

    from cleanstage.report.page import Block, Cell, Page

MOST_ROWS = 30
_STYLES = {"plain": "", "strong": "bold", "good": "green", "bad": "red", "warn": "yellow", "muted": "dim"}


def print_page(page: Page, *, stderr: bool = False, details: bool = False) -> None:
    """The headline comes last, where the eye rests when a command ends."""
    out = console(stderr=stderr)
    out.print(printable(page.title), style="bold")
    for section in page.sections:
        shown = [each for block in section.blocks for each in _block(block)]
        if shown and (details or not section.detail):
            out.print(f"\n{printable(section.title)}", style="bold")
            for each in shown:
                out.print(each, soft_wrap=isinstance(each, str))
    out.print()
    for line in page.headline:
        out.print(_cell(line), soft_wrap=True)


def _cell(cell: Cell, limit: int = 2000) -> RichText:
    from rich.text import Text as RichText

    from cleanstage.report.figures import as_text
    from cleanstage.report.text import clipped

    text = as_text(cell)
    return RichText(printable(clipped(text.text, limit)), _STYLES[text.tone])


def _block(block: Block) -> list[RenderableType]:
    from rich import box
    from rich.table import Table as RichTable

    from cleanstage.report.figures import as_table
    from cleanstage.report.page import Code, HeatMap, Table, Text

    match block:
        case Text():
            return [_cell(block)]
        case Code():
            return [printable(block.text)]
        case HeatMap():
            return [printable(block.title), *_block(as_table(block))]
        case Table() if block.rows:
            table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
            # A trial's id is there to be copied, so the other columns give way.
            ids = all(isinstance(row[0], Text) and row[0].trial and len(row[0].text) < 45 for row in block.rows)
            for place, name in enumerate(block.head):
                table.add_column(_cell(name), overflow="fold", no_wrap=ids and place == 0)
            for row in block.rows[:MOST_ROWS]:
                table.add_row(*(_cell(cell, 500) for cell in row))
            more = len(block.rows) - MOST_ROWS
            return [table, f"And {more:,} more: `cleanstage report` has them all."] if more > 0 else [table]
    return []
