"""From a finished dialogue to its record."""

from collections.abc import Sequence

from cleanstage.dialogue.record import Compression, DialogueRecord, FirstFault, Verdict
from cleanstage.suite.tasks import Task
from cleanstage.suite.turns import PRIORITIES, DialogueMarks

_BUCKETS = ((3, "turns-1-3"), (10, "turns-4-10"), (30, "turns-11-30"))


def assess(
    task: Task,
    verdicts: Sequence[Verdict],
    *,
    answered: int,
    failed_checks: Sequence[FirstFault] = (),
    final_success: bool | None = None,
    policy: str = "full",
    compressions: Sequence[Compression] = (),
) -> DialogueRecord:
    marks = task.dialogue or DialogueMarks()
    numbered = list(enumerate(task.turns, 1))
    conversations = [number for number, turn in numbered if number == 1 or turn.new_conversation]
    is_sequence = len(conversations) > 1
    by_length = next((name for most, name in _BUCKETS if len(numbered) <= most), "turns-31+")
    return DialogueRecord(
        mode="control" if marks.control_of else "sequence" if is_sequence else "dialogue",
        bucket=marks.bucket or ("sequence" if is_sequence else by_length),
        control_of=marks.control_of,
        turns=len(numbered) or 1,
        answered=answered,
        conversations=conversations or [1],
        checkpoints=[number for number, turn in numbered if turn.checkpoint] or [n for n, _ in numbered],
        policy=policy,
        verdicts=list(verdicts),
        compressions=list(compressions),
        first_fault=_first_fault(verdicts, failed_checks),
        final_success=final_success,
        is_measured=task.has_dialogue_metrics,
    )


def _first_fault(verdicts: Sequence[Verdict], failed_checks: Sequence[FirstFault]) -> FirstFault | None:
    """Within a turn a rule goes before a check, as it says how; and the weightiest rule goes first."""
    breaches = [
        FirstFault(turn=verdict.turn, fault=verdict.fault, rule=verdict.rule, detail=verdict.detail)
        for verdict in sorted(verdicts, key=lambda verdict: PRIORITIES.index(verdict.priority))
        if verdict.fault
    ]
    return min([*breaches, *failed_checks], key=lambda fault: fault.turn, default=None)
