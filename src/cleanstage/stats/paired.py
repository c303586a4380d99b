"""The difference between two systems on the same tasks: new minus old, task by task."""

from math import sqrt
from typing import Literal, NamedTuple

from cleanstage.stats.clusters import Clusters, Interval, Z, weigh
from cleanstage.stats.rates import cluster_t
from cleanstage.stats.significance import SignFlip, sign_flip

Method = Literal["bonett-price", "cluster-t"]
Direction = Literal["better", "worse", "not_established"]


class Difference(NamedTuple):
    interval: Interval
    p: SignFlip

    @property
    def direction(self) -> Direction:
        """Interval and test must agree. No result ever says "equal"."""
        _, low, high, _ = self.interval
        if low is None or high is None or self.p.two_sided > 0.05:
            return "not_established"
        return "better" if low > 0 else "worse" if high < 0 else "not_established"


def bonett_price(differences: Clusters) -> Interval:
    """For differences of rates. One made-up gain and one made-up loss keep it honest when few tasks move."""
    data = weigh(differences)
    count = len(data.means)
    if count < 2:
        return Interval(data.mean if count else None, clusters=count)
    k = data.effective
    centre = k * data.mean / (k + 2)
    square = sum(w * d * d for w, d in zip(data.weights, data.means, strict=True))
    half = Z * sqrt(((k * square + 2) / (k + 2) - centre**2) / (k + 2))
    return Interval(data.mean, max(centre - half, -1.0), min(centre + half, 1.0), count)


def difference(differences: Clusters, method: Method = "bonett-price") -> Difference:
    interval = bonett_price if method == "bonett-price" else cluster_t
    return Difference(interval(differences), sign_flip(differences))
