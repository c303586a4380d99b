"""The numbers that long contexts give to the summary, `compare` and the gate."""

from typing import Protocol

from cleanstage.longcontext.record import NeedleRecord
from cleanstage.stats.measure import Measure

METRICS = ("needle_accuracy", "abstention", "citation_accuracy", "context_rejected")


class ScoredNeedle(Protocol):
    """What the measures read of a trial's record."""

    @property
    def needle(self) -> NeedleRecord | None: ...


def measures(trial: ScoredNeedle) -> list[Measure]:
    """A context that the server cut or refused counts as that, and in no accuracy."""
    needle = trial.needle
    if needle is None or needle.outcome is None:
        return []
    rejected = needle.outcome in ("cut", "refused")
    found = [Measure("context_rejected", float(rejected), needle.family, lower_is_better=True)]
    if rejected:
        return found
    name = "abstention" if needle.position is None else "needle_accuracy"
    found.append(Measure(name, float(needle.outcome == "hit"), needle.family))
    if needle.citation is not None:
        found.append(Measure("citation_accuracy", float(needle.citation), needle.family))
    return found
