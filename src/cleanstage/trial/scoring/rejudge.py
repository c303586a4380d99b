"""Finishing a trial whose judge was down. The record holds all that a judge reads, so no agent runs."""

from collections import Counter
from collections.abc import Sequence

from cleanstage.checks.check import Check
from cleanstage.checks.judge import JudgeCheck, persist
from cleanstage.checks.result import CheckResult
from cleanstage.trial.record import Record
from cleanstage.trial.spec import TrialSpec
from cleanstage.trial.trial import Trial


class RejudgeSpec(TrialSpec):
    earlier: Record
    """The attempt that lacks only a judge's verdict."""


def awaits_judge(trial: Trial) -> bool:
    """Whether a judge's verdict is all that it lacks, and its record will be enough to get that."""
    task = trial.spec.task
    # Their measures are taken with the verdict, from more than the record holds.
    if task.turns or task.dialogue or trial.spec.needle:
        return False
    if trial.disturbed or len(trial.errors) != 1:
        return False
    if trial.draft.change_count != len(trial.draft.changes):
        return False
    undecided = _undecided(task.checks, trial.checks)
    return bool(undecided) and all(isinstance(check, JudgeCheck) for check in undecided)


def rejudge(trial: Trial, earlier: Record) -> None:
    """Gives `trial` the earlier attempt's results, and the verdicts that it lacked."""
    spec = trial.spec
    undecided = _undecided(spec.task.checks, earlier.checks)
    names = {check.title for check in undecided}
    trial.checks = [result for result in earlier.checks if result.name not in names]
    trial.meter.calls += earlier.model_calls
    trial.meter.warnings += earlier.warnings
    trial.logs |= earlier.logs
    if trial.errors:
        return  # the seed's secrets were not read, so nothing may go to a judge
    changes = [change for change in earlier.changes if not change.ignored]
    for check in undecided:
        assert isinstance(check, JudgeCheck)
        with trial.noting_errors():
            model = trial.judge(check.judge.model)
            passed, detail = persist(check.judge, earlier.transcript, changes, spec.ignore, model)
            trial.checks.append(CheckResult(name=check.title, passed=passed, detail=detail))


def _undecided(checks: Sequence[Check], results: Sequence[CheckResult]) -> list[Check]:
    """Checks that share a name cannot be told apart, so all count if one lacks its result."""
    lacking = Counter(check.title for check in checks) - Counter(result.name for result in results)
    return [check for check in checks if check.title in lacking]
