"""The unit of analysis: repeats are averaged within a task, then tasks within their cluster."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from math import fsum
from statistics import NormalDist, fmean
from typing import NamedTuple, TypeAlias

Z = NormalDist().inv_cdf(0.975)

Clusters: TypeAlias = Sequence[Sequence[float]]
"""For each cluster, one value for each of its tasks."""


class Interval(NamedTuple):
    """An estimate with its 95% interval. None stands for what the data cannot give."""

    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    clusters: int = 0

    @property
    def why_none(self) -> str | None:
        if self.low is not None:
            return None
        return "one cluster gives no interval" if self.clusters else "nothing was scored"


class Weighted(NamedTuple):
    weights: list[float]
    """Each cluster's share of the tasks."""
    means: list[float]

    @property
    def mean(self) -> float:
        return fsum(w * y for w, y in zip(self.weights, self.means, strict=True))

    @property
    def effective(self) -> float:
        """How many clusters of equal size would carry as much information."""
        return 1 / fsum(w * w for w in self.weights)

    @property
    def spread(self) -> float:
        """The variance among clusters, corrected for the pull of a large one on the mean."""
        mean = self.mean
        terms = (w * w / (1 - w) * (y - mean) ** 2 for w, y in zip(self.weights, self.means, strict=True))
        return (self.effective - 1) * fsum(terms)


def weigh(clusters: Clusters) -> Weighted:
    filled = [tasks for tasks in clusters if len(tasks)]
    total = sum(map(len, filled))
    return Weighted([len(tasks) / total for tasks in filled], [fmean(tasks) for tasks in filled])


def cluster(values: Iterable[tuple[Hashable, Hashable, float]]) -> list[list[float]]:
    """Gathers `(group, task, value)`, one for each trial. A task whose group is None stands alone."""
    groups: dict[Hashable, dict[Hashable, list[float]]] = defaultdict(lambda: defaultdict(list))
    for group, task, value in values:
        groups[("task", task) if group is None else ("group", group)][task].append(value)
    return [[fmean(repeats) for repeats in tasks.values()] for tasks in groups.values()]
