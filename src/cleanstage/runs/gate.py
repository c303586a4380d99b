"""The gate of a run, and what can be said of a gate before any trial."""

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from cleanstage.errors import InputError
from cleanstage.runs.outcomes import METRICS, Outcome, mean_cost
from cleanstage.runs.wording import listing
from cleanstage.stats.clusters import cluster, weigh
from cleanstage.stats.paired import bonett_price
from cleanstage.stats.planning import clusters_needed
from cleanstage.suite.explain import suggest
from cleanstage.suite.gate import ALL, PASS_RATE, Gate
from cleanstage.suite.tasks import Task

# A mean of thirds may fall short of the threshold that it equals by a rounding error.
SLACK = 1e-9
UNKNOWN_COST = "the cost is unknown: the model has no price, or its server sent no usage"

Reach = tuple[float | None, float | None]
"""The least and the most that a metric can be. They differ where unscored trials count."""


class Condition(NamedTuple):
    agent: str
    name: str
    held: bool | None
    """None where it could not be judged, which never counts as held."""
    detail: str


def judge_agent(
    gate: Gate, agent: str, trials: Sequence[Outcome], metrics: Mapping[str, Reach]
) -> Iterator[Condition]:
    for pattern in gate.must_pass:
        if matching := [trial for trial in trials if _matches(trial.task, pattern)]:
            yield _must_pass(agent, pattern, matching)
    if gate.min_pass_rate is not None:
        yield _bounded(agent, "min_pass_rate", metrics[PASS_RATE], gate.min_pass_rate, floor=True)
    for name, limit in gate.at_least.items():
        yield _bounded(agent, f"at_least {name}", metrics.get(name), limit, floor=True)
    for name, limit in gate.at_most.items():
        yield _bounded(agent, f"at_most {name}", metrics.get(name), limit, floor=False)
    if gate.max_cost is not None:
        yield cost_ceiling(agent, mean_cost(trials), gate.max_cost)


def cost_ceiling(agent: str, cost: float | None, ceiling: float) -> Condition:
    if cost is None:
        return Condition(agent, "max_cost", None, UNKNOWN_COST)
    detail = f"a trial costs ${cost:.4g}, and may cost ${ceiling:g}"
    return Condition(agent, "max_cost", cost <= ceiling * (1 + SLACK), detail)


def check_plan(gate: Gate | None, tasks: Sequence[Task], all_tasks: Sequence[Task]) -> list[str]:
    """Refuses a gate that names an unknown metric, and warns of one that the planned tasks cannot pass."""
    if gate is None:
        return []
    metrics = [PASS_RATE, *METRICS]
    for name in (gate.metric, *gate.at_least, *gate.at_most):
        if name not in metrics:
            raise InputError(f"the gate names the unknown metric {name!r}", mend=suggest(name, metrics))
    warnings = []
    tags = {tag for task in all_tasks for tag in task.tags}
    for name, margin in gate.slice_margins.items() if gate.interval == "bonett-price" else ():
        if margin >= 1 or (name != ALL and name not in tags):
            continue
        same = cluster((task.group, task.id, 0) for task in tasks if name == ALL or name in task.tags)
        low = bonett_price(same).low
        if low is None or low <= -margin:
            size = weigh(same).effective if same else 0
            warnings.append(
                f"Too few tasks for `compare` to pass the slice {name!r}: even identical results need "
                f"{clusters_needed(0, 0, margin)} clusters for a margin of {margin:g}, and these count as "
                f"{size:.0f}. Add tasks, widen the margin, or compare with --inconclusive warn."
            )
    return warnings


def not_judged(gate: Gate | None, tasks: Sequence[Task]) -> list[str]:
    """A warning for each `must_pass` that the choice of tasks leaves with nothing to judge."""
    return [
        f"The gate's must_pass {pattern!r} matches none of the tasks in this run, so it is not judged."
        for pattern in (gate.must_pass if gate else ())
        if not any(_matches(task.id, pattern) for task in tasks)
    ]


def _matches(task: str, pattern: str) -> bool:
    return task == pattern or fnmatchcase(task, pattern)


def _must_pass(agent: str, pattern: str, trials: Sequence[Outcome]) -> Condition:
    name = f"must_pass {pattern}"
    failed = list(dict.fromkeys(trial.task for trial in trials if trial.status == "fail"))
    unscored = list(dict.fromkeys(trial.task for trial in trials if not trial.scored))
    if not failed and not unscored:
        return Condition(agent, name, True, f"{len(trials)} of {len(trials)} trials passed")
    if failed:
        return Condition(agent, name, False, f"failed: {listing(failed, 10)}")
    return Condition(agent, name, None, f"unscored: {listing(unscored, 10)}")


def _bounded(agent: str, name: str, reach: Reach | None, limit: float, *, floor: bool) -> Condition:
    least, most = reach or (None, None)
    if least is None or most is None:
        return Condition(agent, name, None, "no trial measured it")
    ends = {value >= limit - SLACK if floor else value <= limit + SLACK for value in (least, most)}
    value = f"{least:.4g}" if least == most else f"between {least:.4g} and {most:.4g}"
    detail = f"is {value}, and must be at {'least' if floor else 'most'} {limit:g}"
    return Condition(agent, name, ends.pop() if len(ends) == 1 else None, detail)
