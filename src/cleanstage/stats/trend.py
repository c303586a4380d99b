"""How a value moves along a dialogue."""

from collections.abc import Iterable
from statistics import linear_regression


def slope(points: Iterable[tuple[float, float]]) -> float | None:
    """The least-squares slope of `(x, y)` points. Fewer than three distinct x give None."""
    pairs = list(points)
    if len({x for x, _ in pairs}) < 3:
        return None
    return linear_regression([x for x, _ in pairs], [y for _, y in pairs]).slope
