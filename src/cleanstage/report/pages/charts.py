"""Where the parts of a chart go. The template draws them as SVG."""

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import NamedTuple

from cleanstage.report.pages.page import Chart, Estimate, HeatMap, Point, Section, Table

WIDTH, HEIGHT = 440, 270
LEFT, RIGHT, TOP, BOTTOM = 58, 420, 14, 224


class Axis(NamedTuple):
    ticks: Sequence[float]
    start: float
    end: float

    def at(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


class Plot(NamedTuple):
    x: Axis
    y: Axis

    def line(self, points: Sequence[Point]) -> str:
        return " ".join(f"{self.x.at(point.x)},{self.y.at(point.y)}" for point in points)

    def band(self, points: Sequence[Point]) -> str:
        upper = [Point(point.x, point.high) for point in points if point.high is not None]
        lower = [Point(point.x, point.low) for point in points if point.low is not None]
        return self.line(upper + lower[::-1])


def drawn_in(section: Section) -> bool:
    """A section with a picture is never folded: the HTML is the only place to see it."""
    return any(isinstance(block, Chart | HeatMap) for block in section.blocks)


def is_dense(table: Table) -> bool:
    """Whether a row has too many intervals to draw them as bars."""
    return any(sum(isinstance(cell, Estimate) for cell in row) > 2 for row in table.rows)


def plot(chart: Chart) -> Plot:
    points = [point for series in chart.series for point in series.points]
    xs = [point.x for point in points] + [x for series in chart.series for x, _ in series.marks]
    ys = [y for point in points for y in (point.y, point.low, point.high) if y is not None]
    if chart.lines:
        x_ticks = _ticks(xs, whole=all(x == int(x) for x in xs))
    else:
        x_ticks = _ticks([0, *(x * 1.05 for x in xs)])
    y_ticks = [0, 0.25, 0.5, 0.75, 1] if chart.percent else _ticks([0, *ys])
    return Plot(Axis(x_ticks, LEFT, RIGHT), Axis(y_ticks, BOTTOM, TOP))


def reach(table: Table) -> float:
    """The widest difference in a table. Its bars share one scale, which runs that far either way."""
    cells = (cell for row in table.rows for cell in row if isinstance(cell, Estimate))
    bounds = (
        cell.interval[:3] for cell in cells if cell.kind == "difference" and cell.interval.low is not None
    )
    return max([0.1, *(abs(value or 0) for each in bounds for value in each)])


def bar(cell: Estimate, reach: float) -> list[float] | None:
    """Low, estimate and high as percentages of a track. A difference has zero in the middle."""
    estimate, low, high, _ = cell.interval
    if estimate is None or low is None or high is None or cell.kind == "number":
        return None
    start, end = (-reach, reach) if cell.kind == "difference" else (0, 1)
    return [Axis((start, end), 0, 100).at(value) for value in (low, estimate, high)]


def _ticks(values: Sequence[float], *, whole: bool = False) -> list[float]:
    """Up to seven round numbers that span the values."""
    low, high = min(values, default=0), max(values, default=0)
    high = high if high > low else low + 1
    rough = max((high - low) / 5, 1 if whole else 0)
    unit = 10.0 ** floor(log10(rough))
    step = next(size * unit for size in (1, 2, 5, 10) if size * unit >= rough * 0.999)
    return [round(n * step, 12) for n in range(floor(low / step + 1e-9), ceil(high / step - 1e-9) + 1)]
