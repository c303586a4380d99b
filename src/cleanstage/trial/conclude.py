"""After a task's own checks: what its dialogue, or its long context, adds to the verdict and the record."""

from collections.abc import Iterator, Sequence

from cleanstage.checks.evaluate import evaluate, name_of
from cleanstage.checks.result import CheckResult
from cleanstage.dialogue.assess import assess
from cleanstage.dialogue.judge import judge
from cleanstage.dialogue.record import FAULTS, Fault, FirstFault, Verdict
from cleanstage.dialogue.replies import last_answered
from cleanstage.errors import AgentStop, CutShort
from cleanstage.longcontext import outcome
from cleanstage.longcontext.record import NeedleRecord
from cleanstage.suite.tasks import Task
from cleanstage.suite.turns import Turn
from cleanstage.trial.trial import Trial


class _Undecided(CheckResult):
    """Stands for checks that were cut short, until it is known whether the trial fails without them."""

    mend: str | None = None


def check_turn(trial: Trial, turn: Turn) -> None:
    """Makes the checks of the present turn, on the stores as they are now."""
    with trial.scene() as scene:
        try:
            trial.checks.extend(evaluate(turn.checks, scene, trial.meter.turn))
        except CutShort as error:
            trial.checks.append(_undecided(error, trial.meter.turn))


def _undecided(error: CutShort, turn: int | None = None) -> _Undecided:
    return _Undecided(name="no verdict", passed=False, detail=error.cause, mend=error.mend, turn=turn)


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
    if task.turns and now and task.turns[now - 1].checks and all(check.turn != now for check in trial.checks):
        check_turn(trial, task.turns[now - 1])
    undecided = [check for check in trial.checks if isinstance(check, _Undecided)]
    decided = [check for check in trial.checks if not isinstance(check, _Undecided)]
    at_end = [check for check in decided if check.turn is None]
    final_success = _final_success(task, at_end)
    on_turns = [check for check in decided if check.turn] + list(_not_reached(task.turns, now))
    try:
        verdicts = judge(task.turns, trial.transcript, answered)
        rules = list(_rules(task.turns, verdicts))
    except CutShort as error:
        verdicts, rules = [], []
        undecided.append(_undecided(error))
    if not (on_turns or verdicts or task.checks or undecided):
        detail = "no rule was applicable to any reply, so nothing shows that the task was done"
        at_end.append(CheckResult(name="rules", passed=False, detail=detail))
    if now < len(task.turns):
        detail = f"the agent was stopped, and {len(task.turns) - now} of {len(task.turns)} turns never came"
        at_end.append(CheckResult(name="turns", passed=False, detail=detail))
    trial.checks = on_turns + rules + at_end
    for each in undecided:
        # An agent that has failed for certain can't escape that by making another check unreadable.
        if all(check.passed for check in trial.checks):
            raise CutShort(each.detail, mend=each.mend)
        trial.meter.warn(f"The trial failed anyway, but this reached no verdict: {each.detail}")

    def fault(check: CheckResult) -> FirstFault:
        turn = check.turn or min(answered + 1, len(task.turns) or 1)
        kind: Fault = "not_reached" if turn > answered else "check_failed"
        return FirstFault(turn=turn, fault=kind, rule=check.name, detail=check.detail)

    trial.notes["dialogue"] = assess(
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
    own = at_end if task.may_change is None else at_end[:-1]
    if not all(check.passed for check in own):
        return False
    return True if own and len(own) == len(task.checks) else None


def _not_reached(turns: Sequence[Turn], last: int) -> Iterator[CheckResult]:
    for number, turn in enumerate(turns[last:], last + 1):
        for check in turn.checks:
            yield CheckResult(name=name_of(check), passed=False, detail="not reached", turn=number)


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
    is_model = trial.spec.agent.kind == "model"
    # The loop sends the whole context first. If a later request overflows, the model had read it.
    deciding = calls[:1] if is_model else calls[-1:]
    refusal = next((call.error or "" for call in deciding if call.fault == "context"), None)
    checks = [(check.name, check.passed) for check in trial.checks]
    # A program may read the context in pieces, or not pass it on, and no server has cut it by that.
    served = calls[0].input_tokens if calls and is_model else None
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
