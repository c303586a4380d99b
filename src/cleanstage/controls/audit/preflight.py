"""The controls that `run` plays before it starts a model or a program."""

from collections.abc import Sequence

from cleanstage.controls.audit.run import audit_tasks
from cleanstage.controls.results import Audit, TaskAudit
from cleanstage.controls.runner import refuse_live_services
from cleanstage.suite.model import Suite
from cleanstage.suite.tasks import Task
from cleanstage.watcher import SILENT, Watcher


def preflight(
    suite: Suite, tasks: Sequence[Task], *, jobs: int | None = None, watcher: Watcher = SILENT
) -> Audit:
    """Plays `noop` and `reference`. If they leave a trace in an external service, that is an error too."""
    refuse_live_services(suite, tasks, " Or run with --skip-controls.")
    audits = audit_tasks(suite, tasks, ["noop", "reference"], jobs=jobs, watcher=watcher)
    return Audit(suite=suite.name, tasks=[_without_start(audit) for audit in audits])


def _without_start(audit: TaskAudit) -> TaskAudit:
    """The run itself reports an invalid start, and calls no model for it."""
    return audit.model_copy(update={"findings": [f for f in audit.findings if f.control != "start"]})
