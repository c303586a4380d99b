"""How many clusters a comparison needs."""

from bisect import bisect_left
from math import sqrt
from statistics import NormalDist

from cleanstage.stats.clusters import Z

FEWEST = 6
"""With fewer clusters, even differences that all point one way have p > .05."""
MOST = 10_000_000


def clusters_needed(variance: float, delta: float, margin: float = 0, power: float = 0.8) -> int | None:
    """The clusters at which the lower bound clears `-margin`, if the true difference is `delta`.

    `variance` is that of the clusters' differences. None means that no practical number would do.
    """
    z_power = NormalDist().inv_cdf(power)

    def enough(g: int) -> bool:
        half = Z * sqrt(g * (variance + delta**2) + 2 - (g * delta) ** 2 / (g + 2))
        return g * delta + margin * (g + 2) - half >= z_power * sqrt(g * variance)

    if enough(FEWEST):
        return FEWEST
    found = bisect_left(range(MOST), True, lo=FEWEST, key=enough)
    return found if found < MOST else None
