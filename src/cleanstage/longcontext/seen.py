"""Scored long-context trials, and their rates."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import median
from typing import NamedTuple, TypeVar

from cleanstage.longcontext.record import NeedleRecord
from cleanstage.models.meter import ModelCall
from cleanstage.stats.clusters import Interval, cluster
from cleanstage.stats.rates import rate

Key = TypeVar("Key")


class Seen(NamedTuple):
    task: str
    group: str | None
    needle: NeedleRecord
    calls: Sequence[ModelCall]
    """The agent's successful requests."""
    stop_reason: str | None = None

    @property
    def read(self) -> bool:
        """The model got the whole context, as far as is known."""
        return self.needle.outcome in ("hit", "miss")

    @property
    def hit(self) -> bool:
        return self.needle.outcome == "hit"

    @property
    def stopped(self) -> bool:
        """A miss in which the agent met a limit."""
        return self.needle.outcome == "miss" and self.stop_reason not in (None, "done")

    @property
    def has_evidence(self) -> bool:
        return self.needle.position is not None


def by(seen: Iterable[Seen], key: Callable[[NeedleRecord], Key]) -> dict[Key, list[Seen]]:
    parts = defaultdict(list)
    for each in seen:
        parts[key(each.needle)].append(each)
    return dict(parts)


def stated_lengths(seen: Sequence[Seen]) -> dict[int, int]:
    """Each length that was asked for, in the server's tokens. An estimate can be off threefold.

    A length that the server never read whole is scaled as the longest that it did.
    """
    served: dict[int, list[int]] = defaultdict(list)
    for each in seen:
        if each.read and each.needle.served_tokens:
            served[each.needle.length].append(each.needle.served_tokens)
    counts = {length: round(median(own)) for length, own in served.items()}
    scale = 1.0
    if counts:
        scale = counts[max(counts)] / max(counts)
    lengths = sorted({each.needle.length for each in seen})
    return {length: counts.get(length, round(length * scale)) for length in lengths}


def hit_rate(seen: Iterable[Seen]) -> Interval:
    return rate(cluster((each.group, each.task, float(each.hit)) for each in seen))


def accuracy(seen: Iterable[Seen]) -> Interval:
    """Among the contexts that were read whole."""
    return hit_rate(each for each in seen if each.read)
