"""The checks that have failed for good, in a trial that an error has cut short or disturbed.

What such an agent left undone proves nothing. What it did, and was forbidden to do, stays done.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from cleanstage.checks.check import Check, SubjectCheck
from cleanstage.checks.context import CheckContext
from cleanstage.checks.matchers import Matchers
from cleanstage.checks.matching import extract, match
from cleanstage.checks.result import CheckResult, Failure
from cleanstage.checks.subjects import Missing
from cleanstage.errors import ScorerError
from cleanstage.stores.brief import brief


def certain_failures(checks: Sequence[Check], context: CheckContext) -> Iterator[CheckResult]:
    # The transcript goes first, as it can be read though the container is gone.
    for check in sorted(checks, key=_needs_container):
        breach = _breach(check, context)
        if breach:
            yield CheckResult(name=check.title, passed=False, detail=breach)


def _needs_container(check: Check) -> bool:
    return any(inner.only_grows and inner.reads_state for inner in check.walk())


def _breach(check: Check, context: CheckContext) -> str | None:
    if check.alternatives:
        breaches = [next(certain_failures(option, context), None) for option in check.alternatives]
        lines = [f"{n}. {found.name}: {found.detail}" for n, found in enumerate(breaches, 1) if found]
        if len(lines) < len(breaches):
            return None
        return "\n".join(["no alternative holds:", *lines])
    if not isinstance(check, SubjectCheck) or not check.only_grows:
        return None
    with contextlib.suppress(Failure, ScorerError):
        subject = check.subject(context)
        # `$[-1]`, for one, reads another item as the list grows.
        may_yet_change = check.extract and not check.extract.startswith(("$[*]", "$[?", "$.."))
        if not may_yet_change and not isinstance(subject, Missing):
            return _too_many(check, subject) or _forbidden(check, subject)
    return None


def _too_many(check: Matchers, subject: Any) -> str | None:
    if check.extract:
        subject = extract(check.extract, subject, check.ignore_case)
    if not isinstance(subject, list):
        return None
    limits = [check.count]
    if check.exists is False:
        limits.append(0)
    if isinstance(check.equals, list) and not check.extract:
        limits.append(len(check.equals))
    for most in limits:
        if most is not None and len(subject) > most:
            return f"expected a count of {most}, got {len(subject)}: {brief(subject)}"
    return None


def _forbidden(check: Matchers, subject: Any) -> str | None:
    """Asked as `contains`, since a ban may also fail for having nothing to look at."""
    if check.not_contains is None:
        return None
    narrowed = {"extract": check.extract, "ignore_case": check.ignore_case}
    parts = check.not_contains if isinstance(check.not_contains, list) else [check.not_contains]
    for part in parts:
        if match(Matchers.model_validate({"contains": [part]} | narrowed), subject).passed:
            return f"expected it not to contain {brief(part)}, got {brief(subject)}"
    return None
