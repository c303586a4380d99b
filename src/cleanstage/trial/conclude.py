"""After a task's own checks: what its dialogue, or its long context, adds to the verdict and the record."""

from collections.abc import Iterator, Sequence

from cleanstage.checks.evaluate import evaluate, name_of
from cleanstage.checks.result import CheckResult
from cleanstage.dialogue.assess import assess
from cleanstage.dialogue.judge import judge
from cleanstage.dialogue.record import FAULTS, Fault, FirstFault, Verdict
from cleanstage.errors import AgentStop
from cleanstage.longcontext import outcome
from cleanstage.longcontext.record import NeedleRecord
from cleanstage.suite.turns import Turn
from cleanstage.trial.trial import Trial


def conclude(trial: Trial) -> None:
    task = trial.spec.task
    if task.turns or task.dialogue:
        _dialogue(trial)
    if trial.spec.needle:
        _needle(trial, trial.spec.needle)


def _dialogue(trial: Trial) -> None:
    task = trial.spec.task
    answered = max((m.turn for m in trial.transcript if m.role == "assistant" and not m.internal), default=0)
    at_end = [check for check in trial.checks if check.turn is None]
    on_turns = [check for check in trial.checks if check.turn] + list(_left_unchecked(trial))
    verdicts = judge(task.turns, trial.transcript, answered)
    trial.checks = on_turns + list(_rules(task.turns, verdicts)) + at_end
    if not (on_turns or verdicts or task.checks):
        detail = "no rule was applicable to any reply, so nothing shows that the task was done"
        trial.checks.append(CheckResult(name="rules", passed=False, detail=detail))
        at_end.append(trial.checks[-1])

    def fault(check: CheckResult) -> FirstFault:
        turn = check.turn or min(answered + 1, len(task.turns) or 1)
        kind: Fault = "not_reached" if turn > answered else "check_failed"
        return FirstFault(turn=turn, fault=kind, rule=check.name, detail=check.detail)

    trial.notes["dialogue"] = assess(
        task,
        verdicts,
        answered=answered,
        failed_checks=[fault(check) for check in on_turns + at_end if not check.passed],
        final_success=all(check.passed for check in at_end[: len(task.checks)]) if task.checks else None,
        policy=trial.spec.agent.context.policy,
        compressions=trial.compressions,
    )


def _left_unchecked(trial: Trial) -> Iterator[CheckResult]:
    """The turn in which the agent was stopped is scored on the state that it left. Later ones fail."""
    checked = {check.turn for check in trial.checks}
    for number, turn in enumerate(trial.spec.task.turns, 1):
        if number > trial.meter.turn:
            for check in turn.checks:
                yield CheckResult(name=name_of(check), passed=False, detail="not reached", turn=number)
        elif turn.checks and number not in checked:
            with trial.scene() as scene:
                yield from evaluate(turn.checks, scene, number)


def _rules(turns: Sequence[Turn], verdicts: Sequence[Verdict]) -> Iterator[CheckResult]:
    """One result for each rule, with the turn of its first breach, or else the last in which it held."""
    for set_at, rule in ((number, rule) for number, turn in enumerate(turns, 1) for rule in turn.rules):
        own = [verdict for verdict in verdicts if verdict.rule == rule.id]
        name, broken = f"rule {rule.id}", [(verdict, verdict.fault) for verdict in own if verdict.fault]
        if not broken:
            detail = f"held in {len(own)} of {len(own)} replies" if own else "not applicable to any reply"
            yield CheckResult(name=name, passed=True, detail=detail, turn=own[-1].turn if own else set_at)
            continue
        first, fault = broken[0]
        detail = f"{FAULTS[fault]} (broken in {len(broken)} of {len(own)} replies): {first.detail}"
        yield CheckResult(name=name, passed=False, detail=detail, turn=first.turn)


def _needle(trial: Trial, built: NeedleRecord) -> None:
    calls = [call for call in trial.meter.calls if call.role == "agent"]
    refusal = (calls[-1].error or "") if calls and calls[-1].fault == "context" else None
    checks = [(check.name, check.passed) for check in trial.checks]
    # A program may read the context in pieces, or not pass it on, and no server has cut it by that.
    served = calls[0].input_tokens if calls and trial.spec.agent.kind == "model" else None
    needle = trial.notes["needle"] = outcome.conclude(built, checks, served_tokens=served, refusal=refusal)
    if needle.outcome == "cut":
        trial.stop(AgentStop("context_limit", needle.detail))
    haystack = trial.spec.task.haystack
    trial.transcript[:] = [
        message.model_copy(update={"content": outcome.without_filler(message.content, haystack)})
        if haystack and message.role == "user"
        else message
        for message in trial.transcript
    ]
