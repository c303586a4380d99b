"""Reading and rearranging the steps of a script."""

import re
from collections.abc import Sequence

from cleanstage.guest.toolsets import TOOLSETS
from cleanstage.suite.steps import Step
from cleanstage.trial.record import Record

_READERS = frozenset(
    tool
    for tools in TOOLSETS.values()
    for tool in tools
    if {"read", "list", "get", "search"} & {*tool.split("_")}
)
_QUERY = re.compile(r"[\s(]*(select|with|show|explain|table|values)\b", re.IGNORECASE)
_WRITE = re.compile(r"\b(insert|update|delete|merge|into|call)\b|;\s*\S|\A(?!.*\bfrom\b)", re.I | re.DOTALL)


def may_write(step: Step) -> bool:
    """False only for steps that are known to read. Of a suite's own tools nothing is known."""
    if step.tool == "sql":
        query = str(step.arguments.get("query", ""))
        return not _QUERY.match(query) or bool(_WRITE.search(query))
    if step.tool == "http":
        return str(step.arguments.get("method", "GET")).upper() not in ("GET", "HEAD")
    return step.tool is not None and step.tool not in _READERS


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
