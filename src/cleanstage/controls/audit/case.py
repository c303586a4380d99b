"""One task under audit: its trials so far, and what they showed."""

import threading
from collections.abc import Sequence
from typing import Any

from cleanstage.checks.changes.allowance import Allowance, written
from cleanstage.checks.config import Check, SameAsReference
from cleanstage.controls.results import CONTROLS, Control, Evidence, Finding, Gap, TaskAudit
from cleanstage.controls.runner import ControlRunner
from cleanstage.controls.states import States
from cleanstage.runs.wording import listing
from cleanstage.stores.changes import Change
from cleanstage.suite.steps import Step
from cleanstage.suite.tasks import Task
from cleanstage.trial.record import Record

_WARNINGS: tuple[Control, ...] = ("vandal", "dump", "mutant", "lint")


class Case:
    def __init__(self, runner: ControlRunner, task: Task, *, judge: bool) -> None:
        self.runner = runner
        self.task = task if judge else _without_judges(task)
        self.judged = (self.task.checks, self.task.turns) != (task.checks, task.turns)
        """A judge was left out of the verdict, so a control that passes proves nothing."""
        self.world = runner.suite.world_of(task)
        self.ignore = [*runner.suite.ignore, *task.ignore]
        self.allowance: Allowance | None = written(task.may_change)
        """Without `may_change`, it is derived once the reference is known to pass."""
        self.no_start = "the no-op's trial was not scored"
        """Why there is no `noop`, if there is none."""
        self.noop: Record | None = None
        """The first trial, if its start was valid."""
        self.reference: Record | None = None
        """The reference's first trial, if it passed."""
        self.alternatives: list[Record] = []
        """The trials of the task's other right solutions."""
        self.written_at_start: dict[str, dict[str, Any]] = {}
        """The records that the world's services write before the agent acts."""
        self.states = States([*self.ignore, *_not_compared(task)])
        self.failed_checks: set[int] = set()
        """The places, among the task's own checks, of those that some control made fail."""
        self.mutants = self.killed = self.untried_mutants = 0
        self.spoilt = False
        """An external service is known to hold what a trial left, so later verdicts mean nothing."""
        self.facts: dict[str, Any] = {}
        self._unsteady = ""
        self._ran: set[Control] = set()
        self._findings: list[Finding] = []
        self._gaps: list[Gap] = []
        self._errors: list[Gap] = []
        self._containers: list[str] = []
        self._trials = self._proved = self._scored = self._settled = 0
        self._lock = threading.Lock()

    @property
    def script(self) -> list[Step]:
        return list(self.task.reference or ())

    @property
    def solutions(self) -> list[Record]:
        """The trials of the reference, if it passed, and of its alternatives."""
        return [self.reference, *self.alternatives] if self.reference else []

    def play(
        self, control: Control, script: Sequence[Step], *, on: ControlRunner | None = None, **overrides: Any
    ) -> Record | None:
        """None where the environment or the scorer failed, which is noted apart from the findings."""
        if control == "reference":
            # It shows that the task can be solved, and so gets no more steps than an agent.
            overrides["limits"] = self.runner.suite.limits_of(self.task)
        record = (on or self.runner).play(self.task, control, script, allowance=self.allowance, **overrides)
        with self._lock:
            self._ran.add(control)
            self._trials += 1
            self._containers += filter(None, [record.container])
            self._proved += record.scored and not bad_start(record)
            self._scored += record.scored
            self._settled += bool(record.settled) and control != "exposure"
            # On a shared container or an external service, `order` names the trial that spoilt the start.
            if (
                self.noop
                and (on or self.runner) is self.runner
                and not self.world.external
                and not record.inherited
            ):
                self._unsteady = self._unsteady or bad_start(record)
            if control not in ("order", "exposure"):
                final = [check for check in record.checks if check.turn is None]
                self.failed_checks |= {at for at, check in enumerate(final) if not check.passed}
            if record.scored:
                return record
            why = f"{record.status}: {record.detail}"
            self._errors.append(Gap(control=control, task=self.task.id, why=why))
            return None

    def find(
        self, control: Control, detail: str, mend: str, changes: Sequence[Change] = (), *, warn: bool = False
    ) -> None:
        finding = Finding(
            control=control,
            task=self.task.id,
            severity="warning" if warn or control in _WARNINGS else "error",
            detail=detail,
            mend=mend,
            changes=list(changes[:20]),
        )
        self._ran.add(control)
        self._findings.append(finding)

    def passed(self, control: Control, detail: str, mend: str, changes: Sequence[Change] = ()) -> None:
        """A control that had to fail has passed."""
        if self.judged:
            self.skip(control, "only a judge could fail it, and --judge was not given")
        else:
            self.find(control, detail, mend, changes)

    def starts_differ(self, how: str, changes: Sequence[Change] = ()) -> None:
        self.find(
            "start",
            f"Two fresh starts differ, so agents do not get the same task: {how}.",
            "Take clocks and random values out of `requires`, the probe and what services write as they "
            "start. The last may be listed under `ignore` instead.",
            changes,
        )

    def ran(self, control: Control) -> None:
        self._ran.add(control)

    def skip(self, control: Control, why: str) -> None:
        self._gaps.append(Gap(control=control, task=self.task.id, why=why))

    def result(self) -> TaskAudit:
        if self._unsteady and not any(finding.control == "start" for finding in self._findings):
            self.starts_differ(self._unsteady)
        evidence = Evidence(
            trials=self._trials,
            containers=sorted(set(self._containers)),
            proved_starts=self._proved,
            scored=self._scored,
            settled=self._settled,
            writes_seen=bool(self.reference and self.reference.changes),
            **self.facts,
        )
        decided = {finding.control for finding in self._findings if finding.severity == "error"}
        gaps = {gap.control: gap for gap in self._gaps if gap.control not in decided}
        return TaskAudit(
            task=self.task.id,
            controls=[control for control in CONTROLS if control in self._ran and control not in gaps],
            findings=sorted(self._findings, key=lambda found: (CONTROLS.index(found.control), found.detail)),
            not_covered=list(gaps.values()),
            errors=self._errors,
            mutants=self.mutants,
            killed=self.killed,
            untried_mutants=self.untried_mutants,
            evidence=evidence,
        )


def bad_start(record: Record) -> str:
    """What was wrong at the start of a trial, if anything."""
    faults = [
        f"`requires` fails: {check.name}: {check.detail}" for check in record.requires if not check.passed
    ]
    if record.inherited:
        faults.append(f"it differs from the seed at {listing([change.path for change in record.inherited])}")
    return "; ".join(faults)


def failures(record: Record) -> str:
    """On one line."""
    failed = [f"{check.name}: {check.detail}" for check in record.checks if not check.passed]
    return listing(failed, 3, "; ").replace(":\n", ": ").replace("\n", "; ")


def _not_compared(task: Task) -> list[str]:
    """What the task's `same_as_reference` leaves out makes no end state wrong."""
    options = [inner.same_as_reference for check in task.checks for inner in check.walk()]
    return [glob for option in options if isinstance(option, SameAsReference) for glob in option.ignore]


def _without_judges(task: Task) -> Task:
    # A check that always holds takes the judge's place, as a trial without any check fails.
    stand_in = Check(name="judge (not called)", changed="nothing", count=0)

    def free(checks: list[Check]) -> list[Check]:
        return [stand_in if any(inner.judge for inner in check.walk()) else check for check in checks]

    turns = [turn.model_copy(update={"checks": free(turn.checks)}) for turn in task.turns]
    return task.model_copy(
        update={"checks": free(task.checks), "requires": free(task.requires), "turns": turns}
    )
