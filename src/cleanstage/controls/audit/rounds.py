"""The order in which an audit plays its controls. Each round builds on what the earlier ones showed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TypeVar

from cleanstage.controls.audit import basic, mutation, order
from cleanstage.controls.audit.case.case import Case
from cleanstage.controls.audit.dump import dump
from cleanstage.controls.audit.exposure import exposure
from cleanstage.controls.audit.lint import lint
from cleanstage.controls.audit.service_starts import service_starts
from cleanstage.controls.audit.vandal import vandal
from cleanstage.controls.results import Control, TaskAudit
from cleanstage.controls.runner import ControlRunner
from cleanstage.controls.seed import Seeds
from cleanstage.suite.tasks import Task
from cleanstage.trial.record import Isolation

Result = TypeVar("Result")

_NEED_REFERENCE: tuple[Control, ...] = ("claim", "vandal", "dump", "mutant")
# Where doing nothing passes, these two would only say so again.
_NEED_FAILING_NOOP: tuple[Control, ...] = ("claim", "dump")


def play_rounds(
    runner: ControlRunner,
    tasks: Sequence[Task],
    controls: Collection[Control],
    mutants: int | None,
    judge: bool,
    isolation: Isolation,
) -> list[TaskAudit]:
    cases = [Case(runner, task, judge=judge) for task in tasks]
    seeds = Seeds(runner)

    def ready(control: Control) -> list[Case]:
        if control not in controls:
            return []
        for case in cases:
            if why := _obstacle(case, control):
                case.findings.skip(control, why)
        return [case for case in cases if not _obstacle(case, control)]

    def play(control: Control, work: Callable[[Case], None]) -> None:
        _round(runner, control, [(case, partial(work, case)) for case in ready(control)])

    _round(runner, "start and noop", [(case, partial(basic.noop, case)) for case in cases])
    started = [case for case in cases if case.baseline.noop]
    # What the services write is a record that a glob may rightly name.
    if "start" in controls or "lint" in controls:
        service_starts(started)
    if set(controls) - {"noop", "exposure"}:
        firsts = order.sweep_external([case for case in started if case.world.external])
        due = [case for case in started if not case.baseline.spoilt or case in firsts]
        _round(runner, "reference", [(c, partial(basic.reference, c, firsts.get(c))) for c in due])
    if set(controls) & set(_NEED_REFERENCE):
        unwritten = [case for case in started if case.task.may_change is None and not case.baseline.spoilt]
        _round(runner, "what may change", [(c, partial(basic.derive_allowance, c)) for c in unwritten])
    play("claim", basic.claim)
    play("vandal", lambda case: vandal(case, seeds.of(case.task)))
    play("dump", lambda case: dump(case, seeds.of(case.task)))

    drawn = [(case, mutant) for case in ready("mutant") for mutant in mutation.chosen(case, mutants)]
    records = _round(runner, "mutant", [(c, partial(mutation.try_mutant, c, m)) for c, m in drawn])
    played = defaultdict(list)
    for (case, mutant), record in zip(drawn, records, strict=True):
        if record:
            played[case].append((mutant, record))
    for case, tried in played.items():
        mutation.score(case, tried)

    if swept := ready("order"):
        _announce(runner, "order", len(swept))
        order.sweep(runner, swept, isolation)
    worlds = defaultdict(list)
    for case in ready("exposure"):
        worlds[repr([case.world, [turn.files for turn in case.task.turns if turn.files]])].append(case)
    searches = [(same[0], partial(exposure, same, seeds, bool(swept))) for same in worlds.values()]
    _round(runner, "exposure", searches)
    for case in ready("lint"):
        lint(case, seeds.of(case.task), thorough=set(_NEED_REFERENCE) <= set(controls))
    return [case.result() for case in cases]


def _obstacle(case: Case, control: Control) -> str:
    if control == "lint":
        return ""
    if case.baseline.noop is None:
        return case.baseline.no_start
    if case.baseline.spoilt and control != "exposure":
        return "an external service holds what earlier trials left"
    if control in _NEED_REFERENCE and case.baseline.reference is None:
        return "it needs a reference that passes"
    if control in _NEED_FAILING_NOOP and case.baseline.noop.status == "pass":
        return "a no-op passes already"
    return ""


def _announce(runner: ControlRunner, name: str, tasks: int) -> None:
    runner.watcher.doing(f"Controls: {name}, on {tasks} task{'s' * (tasks != 1)}")


def _round(
    runner: ControlRunner, name: str, work: Sequence[tuple[Case, Callable[[], Result]]]
) -> list[Result]:
    """Trials that share an external service take turns. The others run side by side."""
    if work:
        _announce(runner, name, len({case for case, _ in work}))
    apart = iter(runner.each(lambda job: job(), [job for case, job in work if not case.world.external]))
    return [job() if case.world.external else next(apart) for case, job in work]
