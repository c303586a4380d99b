"""Many dialogues of one agent: their means, their curves against the turn, and the cliff."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from cleanstage.dialogue.record import DialogueRecord
from cleanstage.stats.clusters import Interval, cluster
from cleanstage.stats.rates import rate
from cleanstage.stats.significance import holm, sign_flip

DROP, STAYS = 0.15, 0.075
_ROUNDING = 1e-9

Curve = Callable[[DialogueRecord], Mapping[int, float]]


class Seen(NamedTuple):
    """One scored trial."""

    trial: str
    task: str
    group: str | None
    passed: bool
    dialogue: DialogueRecord
    stop_reason: str | None = None
    cost: float | None = None
    tokens: int | None = None


class Cliff(NamedTuple):
    turn: int
    before_turn: int
    before: float
    after: float
    p: float


def gather(seen: Iterable[Seen], of: Callable[[DialogueRecord], float | None]) -> list[list[float]]:
    values = ((each.group, each.task, of(each.dialogue)) for each in seen)
    return cluster((group, task, value) for group, task, value in values if value is not None)


def curve(seen: Sequence[Seen], of: Curve) -> dict[int, Interval]:
    lines = [(each, of(each.dialogue)) for each in seen]
    return {
        turn: rate(cluster((each.group, each.task, line[turn]) for each, line in lines if turn in line))
        for turn in sorted({turn for _, line in lines for turn in line})
    }


def cliff(seen: Sequence[Seen], of: Curve) -> Cliff | None:
    """The first fall that is large, lasts, and is more than chance among all the falls that were tried."""
    levels = {turn: point.estimate or 0.0 for turn, point in curve(seen, of).items()}
    steps = list(pairwise(levels))
    lasting = [
        (before, turn)
        for before, turn in steps
        if levels[before] - levels[turn] >= DROP - _ROUNDING
        and all(levels[before] - levels[later] >= STAYS - _ROUNDING for later in levels if later > turn)
    ]
    if not lasting:
        return None
    lines = [(each, of(each.dialogue)) for each in seen]

    def p_of_fall(before: int, turn: int) -> float:
        both = [(each, line) for each, line in lines if before in line and turn in line]
        return sign_flip(cluster((each.group, each.task, y[turn] - y[before]) for each, y in both)).worse

    adjusted = dict(zip(steps, holm([p_of_fall(*step) for step in steps]), strict=True))
    for before, turn in lasting:
        if adjusted[before, turn] <= 0.05:
            return Cliff(turn, before, levels[before], levels[turn], adjusted[before, turn])
    return None
