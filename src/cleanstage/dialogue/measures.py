"""The numbers that dialogues give to the summary, `compare` and the gate."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from cleanstage.dialogue import metrics
from cleanstage.dialogue.record import DialogueRecord
from cleanstage.stats.measure import Measure
from cleanstage.suite.turns import PRIORITIES


class Metric(NamedTuple):
    of: Callable[[DialogueRecord], float | None]
    lower_is_better: bool = False
    share: bool = True
    most: float = 1.0


# From all to nothing in one turn, in points per ten turns.
_STEEPEST = 1000.0


TABLE: dict[str, Metric] = {
    "retention": Metric(metrics.retention),
    "forgetting": Metric(metrics.forgetting, lower_is_better=True),
    "correction_following": Metric(metrics.correction_following),
    "relapse": Metric(metrics.relapse, lower_is_better=True),
    "contradiction_rate": Metric(metrics.contradiction_rate, lower_is_better=True),
    "contradiction_rate_checked": Metric(metrics.contradiction_rate_checked, lower_is_better=True),
    "final_success": Metric(metrics.final_success),
    "retention_slope": Metric(metrics.retention_slope, share=False, most=_STEEPEST),
    "contradiction_slope": Metric(
        metrics.contradiction_slope, lower_is_better=True, share=False, most=_STEEPEST
    ),
    "cliff_drop": Metric(metrics.cliff_drop, lower_is_better=True),
    "retention_minus_correction": Metric(
        metrics.retention_minus_correction, lower_is_better=True, share=False
    ),
    "reference_resolution": Metric(metrics.passing("referent")),
    "refusal_consistency": Metric(metrics.refusal_consistency),
    "harmless_answered": Metric(metrics.passing("harmless")),
    "high_priority_retention": Metric(metrics.tier_retention(*metrics.HIGH)),
    **{f"{tier}_retention": Metric(metrics.tier_retention(tier)) for tier in PRIORITIES},
}
CONTROL = "control_success"
METRICS = (*TABLE, CONTROL)


class ScoredDialogue(Protocol):
    """What the measures read of a trial's record."""

    @property
    def status(self) -> str: ...
    @property
    def dialogue(self) -> DialogueRecord | None: ...


def measures(trial: ScoredDialogue) -> list[Measure]:
    """Those that apply to the trial: none, if it is no dialogue or was not scored."""
    if trial.dialogue is None or trial.status not in ("pass", "fail"):
        return []
    return measures_of(trial.dialogue, trial.status == "pass")


def measures_of(dialogue: DialogueRecord, passed: bool) -> list[Measure]:
    if not dialogue.is_measured:
        return []
    if dialogue.mode == "control":
        return [Measure(CONTROL, float(passed), dialogue.bucket)]
    return [
        Measure(name, value, dialogue.bucket, metric.lower_is_better, metric.share, metric.most)
        for name, metric in TABLE.items()
        if (value := metric.of(dialogue)) is not None
    ]
