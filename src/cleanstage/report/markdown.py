"""A page as GitHub's Markdown, for a pull request or a job's summary."""

import os
import re
from collections.abc import Iterable
from os import PathLike

from cleanstage.files.privacy.outputs import SUMMARY_MARK
from cleanstage.report.output import output
from cleanstage.report.pages.figures import as_table, as_text
from cleanstage.report.pages.page import Block, Cell, Code, HeatMap, Page, Table, Text
from cleanstage.report.text import clipped, visible

MOST_ROWS = 50
# A comment on a pull request holds 65,536 characters.
MOST_CHARACTERS = 60_000

_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")
# GitHub finds addresses, mentions and references after it has undone escapes. A word joiner stops it.
_LINKED = re.compile(r"(?<=:)(?=//)|(?<=www)(?=\.)|(?<=[@#])(?=\w)", re.IGNORECASE)


def markdown(page: Page) -> str:
    parts = [f"## {_escape(page.title)}", *map(_cell, page.headline)]
    room = MOST_CHARACTERS - sum(map(len, parts))
    for section in page.sections:
        blocks = []
        for block in filter(None, map(_block, section.blocks)):
            room -= len(block)
            if room > 0:
                blocks.append(block)
        if blocks and section.detail:
            parts += [f"<details><summary>\n\n{_escape(section.title)}\n\n</summary>", *blocks, "</details>"]
        elif blocks:
            parts += [f"### {_escape(section.title)}", *blocks]
    if room <= 0:
        parts.append("Cut short here. `cleanstage report` has the rest.")
    return "\n\n".join(parts) + "\n"


def write_markdown(page: Page, path: str | PathLike[str] | None = None) -> None:
    """Writes the page to `path`, if given, and adds it to the job's summary under GitHub Actions."""
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    if path is not None and os.fspath(path) != summary:
        with output(path, "summary") as file:
            file.write(f"{markdown(page)}\n{SUMMARY_MARK}\n")
    if summary:
        with output(summary, None) as file:
            file.write(markdown(page) + "\n")


def _escape(text: str) -> str:
    line = _LINKED.sub("\u2060", " ".join(visible(clipped(text, 1000)).split()))
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))


def _cell(cell: Cell) -> str:
    text = as_text(cell)
    return (
        f"**{_escape(text.text)}**"
        if text.tone in ("strong", "bad", "warn") and text.text
        else _escape(text.text)
    )


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _block(block: Block) -> str:
    match block:
        case Text():
            return _cell(block)
        case Code():
            text = visible(clipped(block.text, 4000))
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}\n{text}\n{fence}"
        case HeatMap():
            return f"{_escape(block.title)}\n\n{_block(as_table(block))}"
        case Table() if block.rows:
            lines = [_row(map(_escape, block.head)), _row("---" for _ in block.head)]
            lines += [_row(map(_cell, row)) for row in block.rows[:MOST_ROWS]]
            more = len(block.rows) - MOST_ROWS
            return "\n".join(lines) + (f"\n\nAnd {more:,} more." if more > 0 else "")
    return ""
