"""A trial's life: start, verify, act, settle, score, archive, remove."""

import contextlib
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from cleanstage.checks.changed import may_change
from cleanstage.checks.evaluate import evaluate
from cleanstage.errors import (
    AgentStop,
    CleanstageError,
    CutShort,
    EnvironmentFailure,
    FatalFailure,
    InputError,
    ScorerError,
)
from cleanstage.models.gateway import Gateway
from cleanstage.sandbox.janitor import janitor
from cleanstage.stores.changes import Change, Changes
from cleanstage.trial import external, services, stage
from cleanstage.trial.act import act
from cleanstage.trial.conclude import conclude
from cleanstage.trial.isolation import Stages, stages
from cleanstage.trial.record import Record, Status
from cleanstage.trial.spec import TrialSpec
from cleanstage.trial.trial import Trial


def run_trial(spec: TrialSpec, stages: Stages, gateway: Gateway) -> Record:
    """One attempt, from a spec to its record. A fault of the trial is a status, never an exception."""
    trial = Trial(spec, gateway)
    with trial.cleanup:  # leaving this block removes the container
        try:
            with start(trial, stages):
                if not verify(trial):
                    return archive(trial, "invalid_start")
                play(trial)
                settle(trial)
                passed = score(trial)
            return archive(trial, "pass" if passed else "fail")
        except ScorerError as error:
            return archive(trial, "scorer_error", error)
        except Exception as error:  # also an answer of the wrong shape, from a container that root has bent
            return archive(trial, "env_error", error)


@contextlib.contextmanager
def start(trial: Trial, stages: Stages) -> Iterator[None]:
    """Leaving the block raises `EnvironmentFailure` if something that the world needs was down in it."""
    with trial.phase("start"):
        trial.container = trial.cleanup.enter_context(stages.enter(trial.spec))
        trial.notes["container"] = trial.container.id
        stage.begin(trial.container, trial.spec)
    if trial.spec.world.root:
        trial.meter.warn("Open to tampering: the agent was root (world.root).")
    with external.relayed(trial.container, trial.spec.world):
        yield


def verify(trial: Trial) -> bool:
    """Whether the stores are the seed's, and all that the task requires holds."""
    spec = trial.spec
    with trial.phase("verify"):
        rows = trial.container.rows("diff.start")
        inherited = Changes(rows).stored
        fingerprint, probed = external.with_probes(trial.container, spec, rows.result)
        trial.notes |= {"start_fingerprint": fingerprint, "inherited": inherited + probed}
        services.start(trial.container, spec)
        with trial.scene() as scene:
            trial.notes["requires"] = list(evaluate(spec.task.requires, scene))
    faults = [
        f"requires `{found.name}`: {found.detail}" for found in trial.notes["requires"] if not found.passed
    ]
    if trial.notes["inherited"] or rows.result != spec.baked.fingerprint:
        lines = [change.describe() for change in trial.notes["inherited"][:10]]
        faults.append("\n".join(["the start differs from the seed:", *lines]))
    if faults and spec.start_check:
        trial.notes["detail"] = "\n".join(faults)
        return False
    return True


def play(trial: Trial) -> None:
    """An agent that meets a limit is scored on the state that it left."""
    trial.notes["stop_reason"] = "done"
    with trial.phase("act"):
        try:
            act(trial)
        except AgentStop as stop:
            trial.stop(stop)


def settle(trial: Trial) -> None:
    spec = trial.spec
    seconds = 0 if trial.notes["stop_reason"] == "timeout" else spec.limits.settle_seconds
    with trial.phase("settle"):
        settled = trial.container.call(
            "trial.settle", seconds, seconds=seconds, keep_alive=spec.task.keep_alive
        )
    trial.notes["settled"] = settled["stopped"]
    if settled["breach"]:
        trial.stop(AgentStop(*settled["breach"]))
    else:
        services.check(trial.container, spec)


def score(trial: Trial) -> bool:
    task = trial.spec.task
    with trial.phase("score"), trial.scene() as scene:
        changes = scene.changes
        trial.notes |= {"changes": changes.stored, "change_count": len(changes)}
        trial.notes["end_fingerprint"] = scene.fingerprint
        if len(changes) > len(changes.stored):
            trial.meter.warn(
                f"All {len(changes):,} changes were judged, but only {len(changes.stored):,} are stored."
            )
        undecided = None
        try:
            trial.checks.extend(evaluate(task.checks, scene))
        except CutShort as error:
            undecided = error
        if task.may_change is not None:
            trial.checks.append(may_change(task.may_change, scene))
        conclude(trial)
    passed = all(check.passed for check in trial.checks)
    # An agent that has failed for certain can't escape that by making another check unreadable.
    if undecided and passed:
        raise undecided
    if undecided:
        trial.meter.warn(f"The trial failed anyway, but this reached no verdict: {undecided.cause}")
    return passed and bool(trial.checks)


def archive(trial: Trial, status: Status, error: Exception | None = None) -> Record:
    spec = trial.spec
    if "container" in trial.notes:
        with trial.phase("archive"), contextlib.suppress(EnvironmentFailure, TypeError, ValueError):
            if trial.container.alive:
                trial.logs |= trial.container.call("trial.logs")
        if trial.container.log:
            trial.logs["guest"] = trial.container.log
    if error:
        detail = str(error) if isinstance(error, CleanstageError) else f"{type(error).__name__}: {error}"
        trial.notes |= {"detail": detail, "fatal": isinstance(error, FatalFailure)}
        if "settle" not in trial.phases:
            trial.notes["stop_reason"] = None
    fields: dict[str, Any] = {
        "id": spec.id,
        "task": spec.task.id,
        "agent": spec.agent_name,
        "repeat": spec.repeat,
        "attempt": spec.attempt,
        "status": status,
        "image": spec.baked.id,
        "seed_fingerprint": spec.baked.fingerprint,
        "checks": trial.checks,
        "transcript": trial.transcript,
        "model_calls": trial.meter.calls,
        "warnings": trial.meter.warnings,
        "logs": trial.logs,
        "phases": trial.phases,
    }
    return _record(fields | trial.notes)


def _record(fields: dict[str, Any]) -> Record:
    """Some fields came from the container. If one has the wrong shape, its verdict is not to be trusted."""
    try:
        return Record(**fields)
    except ValidationError as error:
        bent = sorted({str(fault["loc"][0]) for fault in error.errors()})
        sound = {name: value for name, value in fields.items() if name not in bent}
        detail = f"the container gave a malformed answer for: {', '.join(bent)}"
        return Record(**sound | {"status": "env_error", "detail": detail})


@contextlib.contextmanager
def opened(spec: TrialSpec) -> Iterator[Trial]:
    """A trial after its start, for a caller that does the rest itself. Nothing is judged yet."""
    with janitor(spec.run_id), Gateway() as gateway, stages() as staged:
        trial = Trial(spec, gateway)
        with trial.cleanup, start(trial, staged):
            verify(trial)
            yield trial


def changes_of(spec: TrialSpec) -> list[Change]:
    """All that a scripted agent changes."""
    turns = [turn.model_copy(update={"checks": []}) for turn in spec.task.turns]
    task = spec.task.model_copy(update={"turns": turns, "requires": []})
    with opened(spec.model_copy(update={"task": task})) as trial:
        play(trial)
        settle(trial)
        if trial.notes["stop_reason"] != "done":
            cause = f"the reference of task {task.id} did not finish: {trial.notes['detail']}"
            raise InputError(cause, mend="Raise the task's `limits`, or shorten the reference.")
        with trial.scene() as scene:
            return list(scene.changes)
