"""What statistics need of each trial. It is small, so a run of any size fits in memory."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from cleanstage.dialogue import measures as dialogues
from cleanstage.errors import StopReason
from cleanstage.longcontext import measures as needles
from cleanstage.models.meter import AGENTS_OWN
from cleanstage.results.stopped import gated_measures
from cleanstage.runs.folder import Run
from cleanstage.runs.manifest import TaskFacts
from cleanstage.runs.policy import RULES
from cleanstage.runs.progress import crash
from cleanstage.stats.clusters import Clusters, cluster
from cleanstage.stats.measure import Measure
from cleanstage.trial.record import Record, Status

_REASON_LENGTH = 2000


class Outcome(NamedTuple):
    id: str
    task: str
    agent: str
    repeat: int
    status: Status
    stop_reason: StopReason | None
    reason: str
    """Why it did not pass."""
    seconds: float
    cost: float | None
    """Of the agent's own model calls. None, here and below, means that some call did not say."""
    harness_cost: float | None
    """Of judges and simulated users."""
    input_tokens: int | None
    output_tokens: int | None
    latencies: tuple[float, ...]
    """Of the agent's successful replies."""
    waited: float
    """Seconds spent waiting for a rate limit."""
    measures: tuple[Measure, ...]
    gated: tuple[Measure, ...]
    """The same for a gate or a comparison, in which a stop counts against the agent."""

    @property
    def scored(self) -> bool:
        return RULES[self.status].scored


def outcome(record: Record, task: TaskFacts | None = None) -> Outcome:
    answered = [call for call in record.model_calls if not call.error]
    calls = [call for call in answered if call.role in AGENTS_OWN]
    inputs = known_sum(call.input_tokens for call in calls)
    outputs = known_sum(call.output_tokens for call in calls)
    measures = (*dialogues.measures(record), *needles.measures(record))
    return Outcome(
        id=record.id,
        task=record.task,
        agent=record.agent,
        repeat=record.repeat,
        status=record.status,
        stop_reason=record.stop_reason,
        reason=_reason(record)[:_REASON_LENGTH],
        seconds=sum(record.phases.values()),
        cost=known_sum(call.cost for call in calls),
        harness_cost=known_sum(call.cost for call in answered if call.role not in AGENTS_OWN),
        input_tokens=None if inputs is None else int(inputs),
        output_tokens=None if outputs is None else int(outputs),
        latencies=tuple(call.seconds for call in calls if call.role == "agent"),
        waited=sum(call.waited_seconds for call in record.model_calls),
        measures=measures,
        gated=gated_measures(record, measures, task),
    )


def by_agent(run: Run) -> dict[str, list[Outcome]]:
    found: dict[str, list[Outcome]] = {agent: [] for agent in run.manifest.agents}
    for record in run.trials:
        found[record.agent].append(outcome(record, run.manifest.tasks[record.task]))
    return found


def known_sum(values: Iterable[float | None]) -> float | None:
    listed = list(values)
    return None if None in listed else sum(filter(None, listed))


def mean_cost(outcomes: Iterable[Outcome]) -> float | None:
    """Of a scored trial. One that an outage cut short would make the agent look cheap."""
    costs = [each.cost for each in outcomes if each.scored]
    total = known_sum(costs)
    return total / len(costs) if costs and total is not None else None


def passes(outcomes: Iterable[Outcome], unscored: float | None) -> dict[str, list[float]]:
    """By task, 1 or 0 for each repeat. An unscored trial counts as `unscored`, or not at all for None."""
    found = defaultdict(list)
    for each in outcomes:
        value = float(each.status == "pass") if each.scored else unscored
        if value is not None:
            found[each.task].append(value)
    return dict(found)


def measured(
    outcomes: Iterable[Outcome],
    metric: str,
    bucket: str | None = None,
    *,
    gated: bool = False,
    unscored: float | None = None,
) -> dict[str, list[float]]:
    """By task, the metric's value in each repeat that has one. Without `bucket`, over all buckets.

    Nothing tells which metrics an unscored trial would have had, so it counts as `unscored` in each.
    """
    found = defaultdict(list)
    for each in outcomes:
        if not each.scored and unscored is not None:
            found[each.task].append(unscored)
            continue
        named = [measure for measure in (each.gated if gated else each.measures) if measure.name == metric]
        values = [measure.value for measure in named if measure.bucket == bucket]
        if bucket is None and not values:
            values = [measure.value for measure in named]
        if values:
            found[each.task].append(fmean(values))
    return dict(found)


def kinds_of_measure(
    outcomes: Iterable[Outcome], *, gated: bool = False
) -> dict[str, dict[str | None, Measure]]:
    """By name and bucket, a sample of each measure that occurs. The key None stands for all buckets."""
    found: dict[str, dict[str | None, Measure]] = {}
    for each in outcomes:
        for measure in each.gated if gated else each.measures:
            found.setdefault(measure.name, {None: measure}).setdefault(measure.bucket, measure)
    return found


def clustered(values: Mapping[str, Sequence[float]], tasks: Mapping[str, TaskFacts]) -> Clusters:
    return cluster((tasks[task].group, task, value) for task, each in values.items() for value in each)


def _reason(record: Record) -> str:
    if record.status == "pass":
        return ""
    gist = crash(record) or record.detail
    lines = [gist] if gist else []
    for check in record.checks if record.scored else ():
        if not check.passed:
            lines.append(f"{check.name}: {check.detail}" if check.detail else check.name)
    if record.detail and record.detail != gist:
        lines.append(record.detail)
    return "\n".join(lines)
