"""Which calls of a task's right solutions are meant to fail."""

from collections.abc import Sequence

from cleanstage.suite.steps import Step
from cleanstage.suite.tasks import Task


def calls_of(steps: Sequence[Step]) -> list[Step]:
    return [step for step in steps if step.tool]


def meant_to_fail(task: Task, steps: Sequence[Step]) -> set[int]:
    """Their numbers, from 1. In an alternative they are the calls that repeat one of `expect_errors`."""
    if steps == task.reference:
        return set(task.expect_errors)
    own = calls_of(task.reference or ())
    listed = [own[number - 1] for number in task.expect_errors]
    return {number for number, call in enumerate(calls_of(steps), 1) if call in listed}
