"""A run as flat rows, for a data frame or a spreadsheet."""

from typing import Any

from cleanstage.results.outcomes import outcome
from cleanstage.runs.folder import Location, Run, as_run


def rows(run: Run | Location) -> list[dict[str, Any]]:
    """One row for each planned trial: `pandas.DataFrame(cleanstage.rows(RUN))`. None means unknown."""
    run = as_run(run)
    manifest, found = run.manifest, []
    for record in run.trials:
        trial, task = outcome(record), manifest.tasks[record.task]
        replies = [
            each.content for each in record.transcript if each.role == "assistant" and not each.internal
        ]
        row = {
            "run": manifest.run_id,
            "id": record.id,
            "task": record.task,
            "group": task.group,
            "tags": ",".join(task.tags),
            "agent": record.agent,
            "repeat": record.repeat,
            "attempt": record.attempt,
            "status": record.status,
            "passed": int(record.status == "pass") if record.scored else None,
            "stop_reason": record.stop_reason,
            "reason": trial.reason,
            "reply": replies[-1] if replies else None,
            "tool_calls": sum(len(message.calls) for message in record.transcript),
            "changes": max(record.change_count, len(record.changes)),
            "input_tokens": trial.input_tokens,
            "output_tokens": trial.output_tokens,
            "cost": trial.cost,
            "seconds": round(trial.seconds, 6),
            "started": record.started.isoformat() if record.started else None,
            "container": record.container,
            "start_fingerprint": record.start_fingerprint,
            "marks": "; ".join(manifest.marks),
        }
        metrics = {".".join(filter(None, [each.name, each.bucket])): each.value for each in trial.measures}
        found.append({name: _encodable(value) for name, value in row.items()} | metrics)
    return found


def _encodable(value: Any) -> Any:
    """Arrow, which holds a data frame's text, refuses lone surrogates."""
    return value.encode("utf-8", "backslashreplace").decode() if isinstance(value, str) else value
