"""After a task's own checks: what its dialogue, or its long context, adds to the verdict and the record."""

from collections.abc import Iterator, Sequence

from cleanstage.checks.evaluate import evaluate
from cleanstage.checks.result import CheckResult
from cleanstage.dialogue.assess import assess
from cleanstage.dialogue.judge import judge
from cleanstage.dialogue.record import FAULTS, Fault, FirstFault, Verdict
from cleanstage.dialogue.replies import last_answered
from cleanstage.errors import AgentStop
from cleanstage.longcontext import outcome
from cleanstage.longcontext.record import NeedleRecord
from cleanstage.suite.tasks import Task
from cleanstage.suite.turns import Turn
from cleanstage.trial.scoring.implied import IMPLIED
from cleanstage.trial.trial import Trial


def check_turn(trial: Trial, turn: Turn) -> None:
    """Makes the checks of the present turn, on the stores as they are now."""
    results: list[CheckResult] = []
    with trial.noting_errors(), trial.context() as check_context:
        results.extend(evaluate(turn.checks, check_context, trial.meter.turn))
    # A check may have failed for want of an external service.
    if not trial.outages:
        trial.checks += results
    trial.checked_turn = trial.meter.turn


def broke_a_rule(trial: Trial) -> bool:
    """Whether a reply did, in the turns that no error touched."""
    verdicts = judge(trial.spec.task.turns, trial.transcript, trial.sound_turns)
    return any(
        verdict.fault not in (None, "not_reached") and verdict.turn <= trial.sound_turns
        for verdict in verdicts
    )


def conclude(trial: Trial) -> None:
    task = trial.spec.task
    if task.turns or task.dialogue:
        _dialogue(trial)
    if trial.spec.needle:
        _needle(trial, trial.spec.needle)


def _dialogue(trial: Trial) -> None:
    task = trial.spec.task
    now, answered = trial.meter.turn, last_answered(trial.transcript)
    # The turn in which the agent was stopped is scored on the state that it left.
    if task.turns and now > trial.checked_turn and task.turns[now - 1].checks and not trial.disturbed:
        check_turn(trial, task.turns[now - 1])
    at_end = [check for check in trial.checks if check.turn is None]
    final_success = _final_success(task, at_end)
    on_turns = [check for check in trial.checks if check.turn] + list(_not_reached(task.turns, now))
    verdicts: list[Verdict] = []
    rules: list[CheckResult] = []
    with trial.noting_errors():
        verdicts = judge(task.turns, trial.transcript, answered)
        rules = list(_rules(task.turns, verdicts))
    if not (on_turns or verdicts or task.checks or trial.errors):
        detail = "no rule was applicable to any reply, so nothing shows that the task was done"
        at_end.append(CheckResult(name="rules", passed=False, detail=detail))
    if now < len(task.turns):
        detail = f"the agent was stopped, and {len(task.turns) - now} of {len(task.turns)} turns never came"
        at_end.append(CheckResult(name="turns", passed=False, detail=detail))
    trial.checks = on_turns + rules + at_end
    if trial.errors and all(check.passed for check in trial.checks):
        return  # an unscored dialogue has no measures

    def fault(check: CheckResult) -> FirstFault:
        turn = check.turn or min(answered + 1, len(task.turns) or 1)
        kind: Fault = "not_reached" if turn > answered else "check_failed"
        return FirstFault(turn=turn, fault=kind, rule=check.name, detail=check.detail)

    trial.draft.dialogue = assess(
        task,
        verdicts,
        answered=answered,
        failed_checks=[fault(check) for check in on_turns + at_end if not check.passed],
        final_success=final_success,
        policy=trial.spec.agent.context.policy,
        compressions=trial.compressions,
    )


def _final_success(task: Task, at_end: Sequence[CheckResult]) -> bool | None:
    """None also where one of the task's checks reached no verdict, and no other failed."""
    own = [check for check in at_end if check.name not in IMPLIED]
    if not all(check.passed for check in own):
        return False
    if own and len(own) == len(task.checks):
        return True
    return None


def _not_reached(turns: Sequence[Turn], last: int) -> Iterator[CheckResult]:
    for number, turn in enumerate(turns[last:], last + 1):
        for check in turn.checks:
            yield CheckResult(name=check.title, passed=False, detail="not reached", turn=number)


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
    if trial.errors and all(check.passed for check in trial.checks):
        return  # an unscored trial has no measures
    calls = [call for call in trial.meter.calls if call.role == "agent"]
    is_model = trial.spec.agent.kind == "model"
    # The loop sends the whole context first. If a later request overflows, the model had read it.
    deciding = calls[:1] if is_model else calls[-1:]
    refusal = next((call.error or "" for call in deciding if call.fault == "context"), None)
    checks = [(check.name, check.passed) for check in trial.checks]
    # A program may read the context in pieces, or not pass it on, and no server has cut it by that.
    served = calls[0].input_tokens if calls and is_model else None
    replies = (each for each in trial.transcript if each.role == "assistant" and not each.internal)
    said = "\n".join(reply.content for reply in replies)
    needle = outcome.conclude(built, checks, served_tokens=served, refusal=refusal, reply=said)
    trial.draft.needle = needle
    if needle.outcome == "cut":
        trial.stop(AgentStop("context_limit", needle.detail))
    haystack = trial.spec.task.haystack
    for index, message in enumerate(trial.transcript):
        if haystack and message.role == "user":
            content = outcome.without_filler(message.content, haystack)
            trial.transcript[index] = message.model_copy(update={"content": content})
