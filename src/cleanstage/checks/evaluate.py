"""From checks to their results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cleanstage.checks.check import Check
from cleanstage.checks.result import CheckResult, Failure, Match
from cleanstage.errors import ScorerError, gravest

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext


def evaluate(
    checks: Sequence[Check], context: CheckContext, turn: int | None = None
) -> Iterator[CheckResult]:
    """The results in the order written. After them, raises the error of a check that reached no verdict.

    Checks that run a command go last, as paused processes run again while it does.
    """
    verdicts: dict[int, Match] = {}
    errors: list[Exception] = []
    for index in sorted(range(len(checks)), key=lambda index: _order(checks[index])):
        try:
            verdicts[index] = _verdict(checks[index], context)
        except Exception as error:  # whatever broke one check, the others keep their verdicts
            errors.append(error)
    for index, (passed, detail) in sorted(verdicts.items()):
        yield CheckResult(name=checks[index].title, passed=passed, detail=detail, turn=turn)
    if errors:
        raise gravest(errors)


def _order(check: Check) -> int:
    return max(inner.order for inner in check.walk())


def _verdict(check: Check, context: CheckContext) -> Match:
    try:
        return check.verdict(context)
    except Failure as failure:
        return Match(False, str(failure))
    except ScorerError as error:
        if check.alternatives:
            raise  # it already names the check inside that broke
        cause = f"check `{check.title}`: {error.cause}"
        raise type(error)(cause, mend=error.mend, file=error.file, line=error.line) from None
