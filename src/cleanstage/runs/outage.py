"""Telling an outage from scattered errors."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from itertools import groupby
from math import comb
from typing import NamedTuple

_LEVEL = 0.01


class Attempt(NamedTuple):
    started: datetime
    task: str
    repeat: int
    agent: str
    errored: bool


def outage(attempts: Iterable[Attempt]) -> str | None:
    """Describes the worst stretch, if errors follow each other more than chance explains.

    Give first attempts alone, as retries start together by design. So do the agents of one task,
    which therefore count as one unit: a broken task is no outage.
    """
    by_task: dict[tuple[str, int], list[Attempt]] = {}
    for attempt in sorted(attempts):
        by_task.setdefault((attempt.task, attempt.repeat), []).append(attempt)
    units = list(by_task.values())
    errored = [any(attempt.errored for attempt in unit) for unit in units]
    if sum(errored) < 3 or _chance_of_so_few_streaks(errored) > _LEVEL:
        return None
    first, last = _densest(errored)
    stretch = sorted(attempt for unit in units[first : last + 1] for attempt in unit)
    hit = [attempt for attempt in stretch if attempt.errored]
    agents = Counter(attempt.agent for attempt in hit)
    return (
        f"Environment errors cluster in time, as in an outage: {len(hit)} of the {len(stretch)} trials "
        f"started from {hit[0].started:%Y-%m-%d %H:%M:%S} to {hit[-1].started:%H:%M:%S %Z} met one "
        f"({', '.join(f'{agent}: {count}' for agent, count in sorted(agents.items()))})."
    )


def _chance_of_so_few_streaks(errored: list[bool]) -> float:
    """The exact one-sided runs test."""
    total, errors = len(errored), sum(errored)
    streaks = sum(bad for bad, _ in groupby(errored))
    ways = sum(comb(errors - 1, n - 1) * comb(total - errors + 1, n) for n in range(1, streaks + 1))
    return ways / comb(total, errors)


def _densest(errored: list[bool]) -> tuple[int, int]:
    """The stretch whose errors most exceed the run's share, by Kadane's algorithm."""
    share = sum(errored) / len(errored)
    best, start, excess = (0.0, 0, 0), 0, 0.0
    for at, bad in enumerate(errored):
        if excess <= 0:
            start, excess = at, 0.0
        excess += bad - share
        best = max(best, (excess, start, at))
    return best[1], best[2]
