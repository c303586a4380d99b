"""What a result says, in no format. One page is shown in the terminal, as Markdown and as HTML.

Every string in it is plain text: each format does its own escaping.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from cleanstage.stats.clusters import Interval

Tone = Literal["plain", "strong", "good", "bad", "warn", "muted"]


@dataclass(frozen=True)
class Text:
    """A paragraph, or a cell of a table."""

    text: str
    tone: Tone = "plain"
    trial: str | None = None
    """The id of a trial that the HTML links to."""


@dataclass(frozen=True)
class Code:
    """Lines that keep their breaks, as a diff or a command."""

    text: str


@dataclass(frozen=True)
class Estimate:
    """A cell with an interval. The HTML draws a rate or a difference of rates as a bar."""

    interval: Interval
    kind: Literal["rate", "difference", "number"] = "rate"


Cell: TypeAlias = str | Text | Estimate


@dataclass(frozen=True)
class Table:
    head: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    marks: Sequence[tuple[float, str]] = ()
    """Places on the x axis to point out, each with its label."""


@dataclass(frozen=True)
class Chart:
    """Lines with bands, or points with whiskers. Only the HTML draws it."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    lines: bool = True
    percent: bool = True
    """The y axis runs from 0 to 100%, for values from 0 to 1."""


@dataclass(frozen=True)
class HeatMap:
    """Rates on a grid. Outside the HTML it is a table."""

    title: str
    x_label: str
    y_label: str
    columns: Sequence[str]
    rows: Sequence[str]
    values: Sequence[Sequence[float | None]]
    """For each row, a rate for each column."""


Block: TypeAlias = Text | Code | Table | Chart | HeatMap


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    detail: bool = False
    """Left out of the terminal, and folded in Markdown."""


@dataclass(frozen=True)
class Page:
    title: str
    headline: Sequence[Text]
    """The answer, and what the reader must know before trusting it."""
    sections: Sequence[Section] = ()
