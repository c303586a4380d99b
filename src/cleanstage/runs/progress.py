"""What a `Watcher` is told of a run and of its records."""

from pathlib import Path

from cleanstage.runs.manifest import Manifest
from cleanstage.trial.record import Record
from cleanstage.watcher import Attempt, RunStart


def start_of(folder: Path, manifest: Manifest, waiting: int, jobs: int, jobs_limit: str) -> RunStart:
    return RunStart(
        folder=folder,
        planned=len(manifest.trials),
        waiting=waiting,
        repeats=manifest.repeats,
        jobs=jobs,
        jobs_limit=jobs_limit,
        marks=manifest.marks,
        resumable=manifest.resumable,
    )


def attempt_of(record: Record, *, will_retry: bool = False) -> Attempt:
    return Attempt(record.agent, record.task, record.repeat, record.status, _reason(record), will_retry)


def crash(record: Record) -> str | None:
    """How a program ended, with the last line of its output, where a traceback has its cause."""
    if record.stop_reason != "agent_error" or not record.detail:
        return None
    how, *output = record.detail.strip().split("\n")
    return " ".join([how, *output[-1:]])


def _reason(record: Record) -> str:
    reason = ""
    if not record.scored:
        reason = record.detail or ""
    elif record.status == "fail":
        reason = next((f"{check.name}: {check.detail}" for check in record.checks if not check.passed), "")
    if record.scored and record.stop_reason not in (None, "done"):
        reason = f"[{record.stop_reason}] {crash(record) or reason}"
    return " ".join(reason.split())
