"""Reading and rearranging the steps of a script."""

from collections.abc import Sequence

from cleanstage.stores.kinds import TOOLS
from cleanstage.suite.steps import Step
from cleanstage.trial.record import Record


def may_write(step: Step) -> bool:
    """False only for steps that are known to read. Of a suite's own tools nothing is known."""
    if step.tool is None:
        return False
    return step.tool not in TOOLS or TOOLS[step.tool].may_write(step.arguments)


def with_extra(script: Sequence[Step], extra: Sequence[Step]) -> list[Step]:
    """Adds steps at the end, but before the last words, which end the trial."""
    end = len(script) - bool(script and script[-1].say is not None)
    return [*script[:end], *extra, *script[end:]]


def played(record: Record) -> list[Step]:
    """The calls and replies of a trial, as a script that does the same again."""
    steps: list[Step] = []
    answered = {message.call_id for message in record.transcript if message.role == "tool"}
    for message in record.transcript:
        if message.role == "assistant" and not message.internal:
            ran = [call for call in message.calls if call.malformed is None and call.id in answered]
            steps += [Step.call(call.name, **call.arguments) for call in ran]
            if not message.calls:
                steps.append(Step.model_validate({"say": message.content}))
    return steps
