"""The sweep for order dependence: does a trial start with anything that another left?"""

import json
import secrets
from collections.abc import Sequence

from cleanstage.controls.audit.basic import MEND_EXTERNAL, same_start
from cleanstage.controls.audit.case.case import Case
from cleanstage.controls.blame import blame
from cleanstage.controls.probes import canaries
from cleanstage.controls.results import UNKNOWN_POLLUTER
from cleanstage.controls.runner import ControlRunner
from cleanstage.controls.scripts import with_extra
from cleanstage.controls.verdicts import bad_start
from cleanstage.runs.wording import listing
from cleanstage.trial.record import Isolation, Record

MEND_ISOLATION = "Give each trial its own container: --isolation container."


def token_prefix(runner: ControlRunner) -> str:
    return runner.run_id[-12:]


def sweep(runner: ControlRunner, cases: Sequence[Case], isolation: Isolation) -> None:
    """Each reference leaves a canary in every store, and a no-op of its task then looks for any."""
    tokens = {case: f"{token_prefix(runner)}x{secrets.token_hex(4)}" for case in cases}

    def plant(case: Case, on: ControlRunner) -> Record | None:
        script = with_extra(case.script, canaries(case.world, tokens[case]))
        record = case.play("order", script, on=on)
        marked = [change for change in record.changes if tokens[case] in repr(change)] if record else []
        case.facts.canaries = sorted({change.path.partition("/")[0] for change in marked})
        return record

    if isolation == "container":
        # No container is used twice, so one no-op after all the canaries stands for the sweep's last two.
        runner.each(lambda case: plant(case, runner), [case for case in cases if not case.world.external])
        for case in cases:
            if case.world.external:
                plant(case, runner)
        for case, record in zip(cases, runner.each(lambda case: case.play("order", []), cases), strict=True):
            if record and record.inherited:
                start = json.dumps([change.model_dump() for change in record.inherited])
                owners = [f"the reference of {other.task.id}" for other in cases if tokens[other] in start]
                paths = [change.path for change in record.inherited]
                _report(case, record, {listing(owners) or f"another trial ({UNKNOWN_POLLUTER})": paths})
        return

    history: list[tuple[Case, bool, Record]] = []
    turns = [(case, False) for case in cases]
    turns += [(case, planting) for case in cases for planting in (True, False)] + turns
    with runner.staged(isolation) as shared:
        for case, planting in turns:
            if record := plant(case, shared) if planting else case.play("order", [], on=shared):
                history.append((case, planting, record))
    named = [f"the {'reference' if planted else 'no-op'} of {case.task.id}" for case, planted, _ in history]
    reported = set()
    for (case, planted, record), left in zip(history, blame([entry[2] for entry in history]), strict=True):
        if left and not planted and case not in reported:
            reported.add(case)
            _report(case, record, {UNKNOWN_POLLUTER if at is None else named[at]: left[at] for at in left})


def _report(case: Case, record: Record, left: dict[str, list[str]]) -> None:
    assert case.baseline.noop
    what = "; ".join(f"{listing(paths)}, left by {polluter}" for polluter, paths in reversed(left.items()))
    passes = record.status == "pass" != case.baseline.noop.status
    effect = " It passes, though it fails alone." if passes else ""
    outside = all(change.path.startswith("external/") for change in record.inherited)
    mend = MEND_EXTERNAL if outside else MEND_ISOLATION
    case.findings.add("order", f"A no-op starts with {what}.{effect}", mend, record.inherited)


def sweep_external(cases: Sequence[Case]) -> dict[Case, Record]:
    """No diff reaches an external service, so its leaks are told by how a no-op's result moves.

    Returns the first run of each reference. Any later one may be spoilt.
    """
    steady = [case for case in cases if (again := case.play("start", [])) and same_start(case, again)]
    suspects: dict[Case, list[str]] = {case: [] for case in steady}
    firsts = {}

    def look(case: Case) -> None:
        if case.baseline.spoilt or not suspects[case] or not (record := case.play("order", [])):
            return
        if moved := _moved(case, record):
            who = suspects[case]
            polluter = who[0] if len(who) == 1 else f"one of {listing(who)} ({UNKNOWN_POLLUTER})"
            case.baseline.spoilt = True
            case.findings.add(
                "order",
                f"After the reference of {polluter}, a no-op in a fresh container {moved}. State leaks "
                f"through the external service {listing(list(case.world.external))}.",
                MEND_EXTERNAL,
                record.inherited,
            )
        suspects[case] = []

    for case in steady:
        look(case)
        if case.task.reference is None or case.baseline.spoilt:
            continue
        if record := case.play("reference", case.script):
            firsts[case] = record
        for others in suspects.values():
            others.append(case.task.id)
        look(case)
    for case in steady:
        look(case)
    for case in cases:
        case.baseline.spoilt = case.baseline.spoilt or case not in steady
    return firsts


def _moved(case: Case, record: Record) -> str:
    assert case.baseline.noop
    flipped = [
        f"{'passes' if now.passed else 'fails'} the check {now.name}, unlike before"
        for before, now in zip(case.baseline.noop.checks, record.checks, strict=False)
        if before.passed != now.passed
    ]
    fault = bad_start(record)
    return ", and ".join(flipped[:3] + ([f"has an invalid start: {fault}"] if fault else []))
