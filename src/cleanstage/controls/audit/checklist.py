"""The nine points on which a reader can decide whether to trust the suite's results."""

from collections.abc import Sequence

from cleanstage.controls.results import Control, Point, TaskAudit
from cleanstage.runs.wording import listing
from cleanstage.suite.model import Suite

_Verdict = tuple[bool | None, str]


def checklist(suite: Suite, audits: Sequence[TaskAudit]) -> list[Point]:
    points = {
        "The start is proved": _start(audits),
        "Each copy has one owner": _owners(audits),
        "The no-op fails": _control(audits, "noop", "a no-op failed"),
        "Agent and scorer use the same container": _same_container(suite, audits),
        "Order does not matter": _order(audits),
        "Background work ended": _background(audits),
        "External scope is stated": _scope(suite, audits),
        "Evidence is archived out of later trials' sight": _archive(audits),
        "Environment errors are counted apart": _errors(audits),
    }
    return [
        Point(
            item=item, status="not covered" if held is None else "pass" if held else "fail", evidence=evidence
        )
        for item, (held, evidence) in points.items()
    ]


def _faulted(audits: Sequence[TaskAudit], control: Control) -> list[str]:
    faults = (finding for audit in audits for finding in audit.findings if finding.severity == "error")
    return list(dict.fromkeys(finding.task for finding in faults if finding.control == control))


def _control(audits: Sequence[TaskAudit], control: Control, held: str) -> _Verdict:
    if faulted := _faulted(audits, control):
        return False, f"see the `{control}` findings of {listing(faulted, 3)}"
    missed = [a for a in audits if control not in a.controls or any(e.control == control for e in a.errors)]
    if missed:
        gaps = (gap.why for gap in missed[0].not_covered + missed[0].errors if gap.control == control)
        return (
            None,
            f"{listing([audit.task for audit in missed], 3)}: {next(gaps, f'`{control}` did not run')}",
        )
    return True, f"in {len(audits)} of {len(audits)} tasks {held}"


def _trials(audits: Sequence[TaskAudit]) -> int:
    return sum(audit.evidence.trials for audit in audits)


def _start(audits: Sequence[TaskAudit]) -> _Verdict:
    held, evidence = _control(audits, "start", "")
    proved = sum(audit.evidence.proved_starts for audit in audits)
    scored = sum(audit.evidence.scored for audit in audits)
    counted = f"{proved} of {scored} trials began with the seed's fingerprint and met `requires`"
    return (proved == scored, counted) if held else (held, evidence)


def _owners(audits: Sequence[TaskAudit]) -> _Verdict:
    containers = len({container for audit in audits for container in audit.evidence.containers})
    scored = sum(audit.evidence.scored for audit in audits)
    if not scored:
        return None, "no trial was scored"
    return containers >= scored, f"{scored} scored trials ran in {containers} containers"


def _same_container(suite: Suite, audits: Sequence[TaskAudit]) -> _Verdict:
    audited = {audit.task for audit in audits}
    if rooted := [task.id for task in suite.tasks if task.id in audited and suite.world_of(task).root]:
        return None, f"`world.root` is on in {listing(rooted, 3)}, so those trials are open to tampering"
    if seen := sum(audit.evidence.writes_seen for audit in audits):
        return (
            True,
            f"in {seen} tasks the scorer read the reference's writes before its container was removed",
        )
    return None, "no passing reference changed a store, so the scorer had no write to see"


def _order(audits: Sequence[TaskAudit]) -> _Verdict:
    stores = sorted({store for audit in audits for store in audit.evidence.canaries})
    return _control(
        audits, "order", f"a no-op inherited nothing (canaries in {', '.join(stores) or 'no store'})"
    )


def _background(audits: Sequence[TaskAudit]) -> _Verdict:
    baits = {audit.evidence.stopped_bait for audit in audits} - {None}
    if not baits:
        return None, "`exposure`, which leaves a process running as bait, did not run"
    if False in baits:
        return False, "a process left running as bait was not stopped before scoring"
    others = sum(audit.evidence.settled for audit in audits)
    return True, f"a process left running as bait was stopped before scoring; {others} other trials left any"


def _scope(suite: Suite, audits: Sequence[TaskAudit]) -> _Verdict:
    audited = {audit.task for audit in audits}
    worlds = [suite.world_of(task) for task in suite.tasks if task.id in audited]
    if any(world.network for world in worlds):
        return None, (
            "`world.network` is on, so a trial may reach services that the suite does not name, "
            "and so may the wrong calls that the controls make on purpose"
        )
    services = {name: service for world in worlds for name, service in world.external.items()}
    if not services:
        return True, "the containers have no network, and the suite relays no address into them"
    stated = ", ".join(
        f"{name} at {service.address} ({'probed' if service.probe else 'no probe'})"
        for name, service in services.items()
    )
    return True, f"trials reach only {stated}"


def _archive(audits: Sequence[TaskAudit]) -> _Verdict:
    observations = {audit.evidence.saw_earlier_trials for audit in audits} - {None}
    if not observations:
        return None, "it takes both `order` and `exposure`"
    if True in observations:
        return False, "a search as the agent's user found a canary of an earlier trial"
    return True, "records go to the host; a later trial searched its disk and found no earlier canary"


def _errors(audits: Sequence[TaskAudit]) -> _Verdict:
    errors = sum(len(audit.errors) for audit in audits)
    scored = sum(audit.evidence.scored for audit in audits)
    counted = (
        f"{_trials(audits)} trials: {scored} scored, {errors} errors, which are listed apart from findings"
    )
    return scored + errors == _trials(audits), counted
