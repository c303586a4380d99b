"""A trial's life: start, verify, act, settle, score, archive, remove."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from cleanstage.checks.certain import certain_failures
from cleanstage.checks.changes import allowance
from cleanstage.checks.context import CheckContext
from cleanstage.checks.evaluate import evaluate
from cleanstage.checks.result import CheckResult
from cleanstage.container.janitor import janitor
from cleanstage.errors import (
    AgentStop,
    CleanstageError,
    EnvironmentFailure,
    FatalFailure,
    Outage,
    gravest,
)
from cleanstage.models.gateway import Gateway
from cleanstage.stores.changes import Changes
from cleanstage.trial import external, secrets, services, stage
from cleanstage.trial.agents.act import act
from cleanstage.trial.isolation import Stages, stages
from cleanstage.trial.lost import ended_from_outside
from cleanstage.trial.record import Record
from cleanstage.trial.scoring.conclude import broke_a_rule, conclude
from cleanstage.trial.scoring.implied import implied_checks
from cleanstage.trial.scoring.rejudge import RejudgeSpec, awaits_judge, rejudge
from cleanstage.trial.spec import TrialSpec
from cleanstage.trial.status import Facts, Progress, decide
from cleanstage.trial.trial import Trial


def run_trial(spec: TrialSpec, stages: Stages, gateway: Gateway) -> Record:
    """One attempt, from a spec to its record. A fault of the trial is a status, never an exception."""
    trial = Trial(spec, gateway)
    if isinstance(spec, RejudgeSpec):
        return _finish_judging(trial, spec.earlier, stages)
    valid_start = True
    with trial.cleanup:  # leaving this block removes the container
        with trial.noting_errors(), start(trial, stages):
            valid_start = verify(trial)
            if valid_start:
                with trial.noting_errors():
                    play(trial)
            # Whatever broke, what the agent has done is looked at before it may get another attempt.
            if _progress(trial) != "not_begun":
                with trial.noting_errors():
                    settle(trial)
                score(trial)
        return trial.secrets.redact_record(archive(trial, valid_start=valid_start))


def _finish_judging(trial: Trial, earlier: Record, stages: Stages) -> Record:
    # The container serves only to read the seed's secrets, which must be kept from the judge.
    with trial.noting_errors(), trial.cleanup, start(trial, stages):
        pass
    attempt = {"attempt": trial.spec.attempt}
    if trial.errors:
        return earlier.model_copy(update=attempt)
    earlier = trial.secrets.restore(earlier)
    rejudge(trial, earlier)
    facts = Facts("finished", [check.passed for check in trial.checks], trial.errors, awaits_judge=True)
    fields = {"checks": trial.checks, "model_calls": trial.meter.calls, "detail": None, "fatal": False}
    return trial.secrets.redact_record(earlier.model_copy(update=attempt | fields | _outcome(trial, facts)))


@contextlib.contextmanager
def start(trial: Trial, stages: Stages) -> Iterator[None]:
    """Leaving the block raises `EnvironmentFailure` if something that the world needs was down in it."""
    with trial.phase("start"):
        trial.container = trial.cleanup.enter_context(stages.enter(trial.spec))
        trial.notes["container"] = trial.container.id
        stage.begin(trial.container, trial.spec)
        secrets.begin(trial)
    if trial.spec.world.root:
        trial.meter.warn("Open to tampering: the agent was root (world.root).")
    with external.relayed(trial.container, trial.spec.world) as outages:
        trial.outages = outages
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
        with trial.context() as context:
            trial.notes["requires"] = list(evaluate(spec.task.requires, context))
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
        except Exception:
            trial.notes["stop_reason"], trial.disturbed = None, True
            raise


def settle(trial: Trial) -> None:
    spec = trial.spec
    seconds = 0 if trial.notes["stop_reason"] in ("timeout", None) else spec.limits.settle_seconds
    try:
        with trial.phase("settle"):
            settled = trial.container.call(
                "trial.settle", seconds, seconds=seconds, keep_alive=spec.task.keep_alive
            )
    except Exception:
        # Background work may be half done. Of a container that is gone, no check can read that.
        trial.disturbed = trial.disturbed or trial.container.alive
        raise
    trial.notes["settled"] = settled["stopped"]
    if settled["breach"]:
        trial.stop(AgentStop(*settled["breach"]))
    else:
        trial.check_world()


def score(trial: Trial) -> None:
    """Reaches every verdict that can be reached, and notes an error for each that cannot."""
    task = trial.spec.task
    with trial.phase("score"), trial.context() as context:
        with trial.noting_errors():
            _note_changes(trial, context)
        results: list[CheckResult] = []
        if not trial.disturbed:
            with trial.noting_errors():
                results.extend(evaluate(task.checks, context))
        # An external service may have gone down under the checks themselves.
        if trial.disturbed or trial.outages:
            trial.disturbed = True
            results.clear()
            with trial.noting_errors():
                results.extend(certain_failures(task.checks, context))
        trial.checks += results
        with trial.noting_errors():
            for result in implied_checks(trial.spec, context):
                if result.name == allowance.NAME or not trial.disturbed:
                    trial.checks.append(result)
        # A dialogue's conclusion counts the turns that never came, which must not be all that fails it.
        if not trial.disturbed or not all(check.passed for check in trial.checks) or broke_a_rule(trial):
            conclude(trial)


def _note_changes(trial: Trial, context: CheckContext) -> None:
    changes = context.changes
    trial.notes |= {"changes": changes.stored, "change_count": len(changes)}
    trial.notes["end_fingerprint"] = context.fingerprint
    if len(changes) > len(changes.stored):
        trial.meter.warn(
            f"All {len(changes):,} changes were judged, but only {len(changes.stored):,} are stored."
        )


def _progress(trial: Trial) -> Progress:
    if trial.notes.get("stop_reason") is not None:
        return "finished"
    # A program acts from the moment that it is asked, and a model or a script from its first reply.
    is_program = trial.spec.agent.kind in ("command", "python")
    acting_role = "user" if is_program else "assistant"
    if any(message.role == acting_role for message in trial.transcript):
        return "interrupted"
    return "not_begun"


def _facts(trial: Trial, *, valid_start: bool) -> Facts:
    progress, errors = _progress(trial), trial.errors
    is_lost = progress == "interrupted" and not trial.container.alive
    if is_lost and ended_from_outside(trial.container.id, root=trial.spec.world.root):
        errors = [
            Outage(error.cause, mend=error.mend) if type(error) is EnvironmentFailure else error
            for error in errors
        ]
    return Facts(
        progress=progress,
        verdicts=[check.passed for check in trial.checks],
        errors=errors,
        crashed=trial.notes.get("stop_reason") == "agent_error" and not trial.disturbed,
        valid_start=valid_start,
        awaits_judge=awaits_judge(trial),
    )


def archive(trial: Trial, *, valid_start: bool) -> Record:
    if "container" in trial.notes:
        with trial.phase("archive"), contextlib.suppress(EnvironmentFailure, TypeError, ValueError):
            if trial.container.alive:
                trial.logs |= trial.container.call("trial.logs")
        if trial.container.log:
            trial.logs["guest"] = trial.container.log
    facts = _facts(trial, valid_start=valid_start)
    fields = _fields(trial)
    try:
        return Record(**fields | _outcome(trial, facts))
    except ValidationError as error:
        # Some fields came from the container. If one has the wrong shape, no pass is to be trusted.
        malformed = sorted({str(fault["loc"][0]) for fault in error.errors()})
        cause = EnvironmentFailure(f"the container gave a malformed answer for: {', '.join(malformed)}")
        sound = {name: value for name, value in fields.items() if name not in malformed}
        return Record(**sound | _outcome(trial, replace(facts, errors=[cause, *facts.errors])))


def _fields(trial: Trial) -> dict[str, Any]:
    spec = trial.spec
    return {
        "id": spec.id,
        "task": spec.task.id,
        "agent": spec.agent_name,
        "repeat": spec.repeat,
        "attempt": spec.attempt,
        "image": spec.baked.id,
        "seed_fingerprint": spec.baked.fingerprint,
        "checks": trial.checks,
        "transcript": trial.transcript,
        "model_calls": trial.meter.calls,
        "logs": trial.logs,
        "phases": trial.phases,
    } | trial.notes


def _outcome(trial: Trial, facts: Facts) -> dict[str, Any]:
    """The record's fields that tell how it ended."""
    decision = decide(facts)
    warnings = list(trial.meter.warnings)
    fields: dict[str, Any] = {"status": decision.status, "rerun": decision.rerun, "warnings": warnings}
    if not facts.errors:
        return fields
    error = gravest(facts.errors)
    told = str(error) if isinstance(error, CleanstageError) else f"{type(error).__name__}: {error}"
    # A bad key stops the run, also where the trial has failed anyway.
    fields["fatal"] = isinstance(error, FatalFailure)
    if decision.cause or fields["fatal"]:
        fields["detail"] = told
    if not decision.cause:
        warnings.append(f"The trial failed anyway, but this reached no verdict: {told}")
    return fields


@contextlib.contextmanager
def opened(spec: TrialSpec) -> Iterator[Trial]:
    """A trial after its start, for a caller that does the rest itself. Nothing is judged yet."""
    with janitor(spec.run_id), Gateway() as gateway, stages() as staged:
        trial = Trial(spec, gateway)
        with trial.secrets.kept_from_errors(), trial.cleanup, start(trial, staged):
            verify(trial)
            yield trial
