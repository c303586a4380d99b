"""A trial's measures as a gate reads them: an agent gains nothing by being stopped.

A dialogue that ended early has no turn in which to contradict or forget, and a context that was refused has
no wrong answer. Left at that, a metric would be that of the trials which went well.
"""

from collections.abc import Iterator

from cleanstage.dialogue.measures import CONTROL, TABLE, measures_of
from cleanstage.dialogue.record import DialogueRecord
from cleanstage.longcontext.measures import METRICS as NEEDLE_METRICS
from cleanstage.longcontext.outcome import CITATION
from cleanstage.longcontext.record import NeedleRecord
from cleanstage.runs.manifest import TaskFacts
from cleanstage.stats.measure import Measure
from cleanstage.trial.record import Record


def gated_measures(
    record: Record, measures: tuple[Measure, ...], task: TaskFacts | None
) -> tuple[Measure, ...]:
    if record.status != "fail":
        return measures
    was_stopped = record.stop_reason not in (None, "done")
    lost: list[Measure] = []
    if task and not record.dialogue and not record.needle:
        lost += _all_of(task)
    if record.dialogue and (was_stopped or record.dialogue.answered < record.dialogue.turns):
        lost += _of_dialogue(record.dialogue, measures)
    if record.needle and (was_stopped or record.needle.outcome not in ("hit", "miss")):
        lost += _of_needle(record.needle, record)
    worst = {each.name: each._replace(value=each.worst) for each in lost}
    return tuple(({each.name: each for each in measures} | worst).values())


def _all_of(task: TaskFacts) -> list[Measure]:
    """For a trial that failed, and whose container broke before it could be measured."""
    if task.metrics == "dialogue":
        return [
            Measure(name, 0, None, each.lower_is_better, each.share, each.most)
            for name, each in TABLE.items()
        ]
    if task.metrics == "needle":
        return [Measure(name, 0, lower_is_better=name == "context_rejected") for name in NEEDLE_METRICS]
    return [Measure(CONTROL, 0)] if task.metrics == "control" else []


def _of_dialogue(dialogue: DialogueRecord, measures: tuple[Measure, ...]) -> Iterator[Measure]:
    """Every metric that the dialogue would have had, if each reply had come and been right."""
    right = [each.model_copy(update={"passed": True, "silent": False}) for each in dialogue.verdicts]
    whole = dialogue.model_copy(update={"verdicts": right, "answered": dialogue.turns})
    # A share of rules that held already counts each turn that was not reached as a breach.
    counted = {each.name for each in measures if each.share and not each.lower_is_better} - {"final_success"}
    return (each for each in measures_of(whole, passed=True) if each.name not in counted)


def _of_needle(needle: NeedleRecord, record: Record) -> Iterator[Measure]:
    yield Measure("abstention" if needle.position is None else "needle_accuracy", 0, needle.family)
    yield Measure("context_rejected", 0, needle.family, lower_is_better=True)
    if any(check.name.startswith(CITATION) for check in record.checks):
        yield Measure("citation_accuracy", 0, needle.family)
