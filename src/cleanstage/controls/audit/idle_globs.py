"""The one lint of a whole suite. It reads the tasks' results, so cached ones serve too."""

from cleanstage.controls.results import Finding, TaskAudit
from cleanstage.suite.model import Suite

MATCHES_NOTHING = "{key} names {glob}, which matches nothing in the seed or the reference's changes."
MEND_GLOB = "Correct it, or remove it. `cleanstage show` prints the paths of a trial's changes."


def with_idle_globs(suite: Suite, audits: list[TaskAudit]) -> list[TaskAudit]:
    """The suite's own `ignore` need not fit every task. What fits none is told once, under the first."""
    if len(audits) < len(suite.tasks):
        return audits
    first, *others = audits
    findings = [
        Finding(
            control="lint",
            task=first.task,
            severity="warning",
            detail=MATCHES_NOTHING.format(key="The suite's `ignore`", glob=glob),
            mend=MEND_GLOB,
        )
        for glob in suite.ignore
        if all(glob in audit.evidence.unmatched_ignores for audit in audits)
    ]
    return [first.model_copy(update={"findings": first.findings + findings}), *others]
