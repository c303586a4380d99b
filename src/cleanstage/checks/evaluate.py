"""From checks to verdicts. The file `KIND.py` here defines `subject`, or `verdict` for a whole check."""

import importlib
from collections.abc import Iterator, Sequence

from cleanstage.checks.config import SUBJECTS, Check
from cleanstage.checks.context import CheckContext
from cleanstage.checks.matching import Match, brief, match
from cleanstage.checks.result import CheckResult, Failure
from cleanstage.errors import ScorerError, gravest


def evaluate(
    checks: Sequence[Check], context: CheckContext, turn: int | None = None
) -> Iterator[CheckResult]:
    """The results in the order written. After them, raises the error of a check that reached no verdict.

    Checks that run a command go last, as paused processes run again while it does.
    """
    verdicts: dict[int, Match] = {}
    errors: list[Exception] = []
    for index in sorted(range(len(checks)), key=lambda index: _wakes(checks[index])):
        try:
            verdicts[index] = _verdict(checks[index], context)
        except Exception as error:  # whatever broke one check, the others keep their verdicts
            errors.append(error)
    for index, (passed, detail) in sorted(verdicts.items()):
        yield CheckResult(name=name_of(checks[index]), passed=passed, detail=detail, turn=turn)
    if errors:
        raise gravest(errors)


def _wakes(check: Check) -> int:
    return max({"python": 1, "command": 2, "tests": 3}.get(inner.kind, 0) for inner in check.walk())


def name_of(check: Check) -> str:
    if check.name:
        return check.name
    if check.python:
        return f"python: {check.python.function}"
    if check.judge:
        return f"judge: {brief(check.judge.rubric, 60)}"
    if check.kind not in SUBJECTS:
        return check.kind
    kind = f"sql on {check.db}" if check.db else check.kind
    return f"{kind}: {' '.join(str(getattr(check, check.kind)).split())}"


def _verdict(check: Check, context: CheckContext) -> Match:
    if check.any_of:
        return _any_of(check, context)
    homes = {
        "sql": "sql.check",
        "python": "python.check",
        "changed": "changes.changed",
        "same_as_reference": "changes.same_as_reference",
    }
    module = importlib.import_module(f"cleanstage.checks.{homes.get(check.kind, check.kind)}")
    try:
        if check.kind in SUBJECTS:
            return match(check, module.subject(check, context))
        return Match(*module.verdict(check, context))
    except Failure as failure:
        return Match(False, str(failure))
    except ScorerError as error:
        cause = f"check `{name_of(check)}`: {error.cause}"
        raise type(error)(cause, mend=error.mend, file=error.file, line=error.line) from None


def _any_of(check: Check, context: CheckContext) -> Match:
    """An alternative that holds decides it, wherever a broken one stands in the list."""
    faults: list[str] = []
    errors: list[Exception] = []
    for number, alternative in enumerate(check.alternatives, 1):
        failed: list[CheckResult] = []
        try:
            failed.extend(result for result in evaluate(alternative, context) if not result.passed)
        except Exception as error:
            if not failed:
                errors.append(error)
                continue
        if not failed:
            return Match(True, f"alternative {number} holds")
        faults.append(f"{number}. {failed[0].name}: {failed[0].detail}")
    if errors:
        raise gravest(errors)
    return Match(False, "\n".join(["no alternative holds:", *faults]))
