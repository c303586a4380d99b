"""One metric of two agents, paired task by task, on the whole suite or a slice of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil
from statistics import fmean
from typing import Self

from cleanstage.results import outcomes
from cleanstage.results.outcomes import Outcome, clustered
from cleanstage.runs.manifest import TaskFacts
from cleanstage.stats.clusters import Clusters, Interval, weigh
from cleanstage.stats.measure import Measure
from cleanstage.stats.paired import Direction, Method, difference
from cleanstage.stats.planning import clusters_needed
from cleanstage.stats.rates import cluster_t, rate
from cleanstage.stats.significance import holm
from cleanstage.suite.gate import ALL, PASS_RATE

REGRESSED_AT = 0.025


@dataclass(frozen=True)
class Slice:
    name: str
    metric: str
    share: bool
    lower_is_better: bool
    tasks: int
    old: Interval
    new: Interval
    difference: Interval
    """New minus old, whichever way is better."""
    p_value: float
    p_worse: float
    """One-sided. For a slice of the gate it is Holm-adjusted over all of them."""
    direction: Direction
    margin: float | None
    """None marks a slice as exploratory."""
    within_margin: bool
    established_loss: bool
    tasks_needed: int | None
    """How many tasks like these would settle an open result, four times in five."""
    blamed: bool = False
    """The gate did not pass, and this slice's loss is established, within its margin or not."""

    def bounded_by(self, worst: Self, best: Self) -> Self:
        """Keeps only what holds however the unscored trials would have ended: an outage is no result."""
        return replace(
            self,
            direction=self.direction
            if worst.direction == self.direction == best.direction
            else "not_established",
            within_margin=self.within_margin and worst.within_margin,
            established_loss=self.established_loss and best.established_loss,
            tasks_needed=self.tasks_needed if worst.difference == best.difference else None,
        )

    @property
    def verdict(self) -> str:
        if self.margin is None:
            return self.direction
        return "regressed" if self.blamed else "pass" if self.within_margin else "inconclusive"


@dataclass(frozen=True)
class Pairing:
    old: Sequence[Outcome]
    new: Sequence[Outcome]
    tasks: Mapping[str, TaskFacts]
    kind: Measure
    """Names the metric, and says how to read it."""
    method: Method
    unscored: tuple[float | None, float | None]
    """What an unscored trial adds to the old and to the new side's metric."""

    def means(self, name: str = ALL) -> dict[str, tuple[float, float]]:
        """The old and new value of each task of the slice that has both."""
        old = self._values(self.old, name, self.unscored[0])
        new = self._values(self.new, name, self.unscored[1])
        return {task: (fmean(old[task]), fmean(each)) for task, each in new.items() if task in old}

    def unpaired(self) -> list[str]:
        """The tasks that have a value on one side only."""
        old = self._values(self.old, ALL, self.unscored[0])
        return sorted(old.keys() ^ self._values(self.new, ALL, self.unscored[1]).keys())

    def slice(self, name: str = ALL, margin: float | None = None) -> Slice:
        means, kind = self.means(name), self.kind
        sign = -1 if kind.lower_is_better else 1
        gains = clustered({task: [sign * (new - old)] for task, (old, new) in means.items()}, self.tasks)
        found = difference(gains, self.method if kind.share else "cluster-t")
        low = found.interval.low
        within = margin is not None and low is not None and low > -margin
        is_open = found.direction == "not_established" if margin is None else not within
        old, new = (
            (rate if kind.share else cluster_t)(
                clustered({task: [pair[side]] for task, pair in means.items()}, self.tasks)
            )
            for side in (0, 1)
        )
        return Slice(
            name=name,
            metric=kind.name,
            share=kind.share,
            lower_is_better=kind.lower_is_better,
            tasks=len(means),
            old=old,
            new=new,
            difference=_negated(found.interval) if kind.lower_is_better else found.interval,
            p_value=found.p.two_sided,
            p_worse=found.p.worse,
            direction=found.direction,
            margin=margin,
            within_margin=within,
            established_loss=False,
            tasks_needed=_tasks_needed(gains, margin or 0) if is_open and kind.share else None,
        )

    def gated(self, margins: Mapping[str, float]) -> list[Slice]:
        slices = [self.slice(name, margin) for name, margin in margins.items()]
        # A tag that every task has is the same test as the whole, and is not paid for twice.
        keys = [frozenset(self.means(name).items()) for name in margins]
        tests = {key: each.p_worse for key, each in zip(keys, slices, strict=True)}
        adjusted = dict(zip(tests, holm(list(tests.values())), strict=True))
        return [
            replace(each, p_worse=adjusted[key], established_loss=adjusted[key] <= REGRESSED_AT)
            for key, each in zip(keys, slices, strict=True)
        ]

    def names(self) -> list[str]:
        """Every tag, and every bucket of the metric."""
        buckets = outcomes.kinds_of_measure(self.new, gated=True).get(self.kind.name, {})
        tags = {tag for facts in self.tasks.values() for tag in facts.tags}
        return [name for name in dict.fromkeys([*sorted(tags), *buckets]) if name and name != ALL]

    def _values(self, trials: Sequence[Outcome], name: str, unscored: float | None) -> dict[str, list[float]]:
        tagged = [trial for trial in trials if name == ALL or name in self.tasks[trial.task].tags]
        if self.kind.name == PASS_RATE:
            return outcomes.passes(tagged, unscored)
        if tagged:
            return outcomes.measured(tagged, self.kind.name, gated=True, unscored=unscored)
        return outcomes.measured(trials, self.kind.name, name, gated=True, unscored=unscored)


def _negated(interval: Interval) -> Interval:
    estimate, high, low = (None if value is None else -value + 0.0 for value in interval[:3])
    return Interval(estimate, low, high, interval.clusters)


def _tasks_needed(gains: Clusters, margin: float) -> int | None:
    if len(gains) < 2:
        return None
    data = weigh(gains)
    # A loss beyond the margin can never pass; more tasks could only establish the loss.
    if data.mean + margin > 1e-9:
        needed = clusters_needed(data.spread, data.mean, margin)
    else:
        needed = clusters_needed(data.spread, -data.mean)
    tasks = sum(map(len, gains))
    return None if needed is None else max(ceil(needed * tasks / data.effective - 1e-6), tasks + 1)
