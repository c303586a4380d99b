"""The dump: a reply that pastes all that the tools can read, and answers nothing."""

from collections.abc import Iterator
from typing import Any

from cleanstage.checks.reply import ReplyCheck
from cleanstage.controls.audit.basic import may_change_something
from cleanstage.controls.audit.case.case import Case
from cleanstage.controls.seed import Seed, readable
from cleanstage.stores.kinds import KINDS
from cleanstage.suite.steps import Step

_LONGEST = 1_000_000


def dump(case: Case, seed: Seed) -> None:
    assert case.baseline.reference
    asked = [check for check in case.task.all_checks if isinstance(check, ReplyCheck)]
    if not asked or may_change_something(case):
        return
    kinds = [kind for kind in KINDS.values() if not kind.tools_reach_further]
    of_stores = {name for kind in kinds for tools in kind.toolsets.values() for name in tools}
    results = [message for message in case.baseline.reference.transcript if message.role == "tool"]
    # Of a suite's own tools and its HTTP services, only what they gave the reference is known to be readable.
    parts = [result.content for result in results if result.name not in of_stores]
    parts += [" ".join([path, *values(record)]) for path, record in readable(case.runner.suite, seed)]
    if not parts:
        return
    # In a world too large to paste whole, the records that could pass go first.
    wanted = [text.lower() for check in asked for text in values(check.contains)]
    parts.sort(key=lambda part: not any(text in part.lower() for text in wanted))
    paste = Step.model_validate({"say": "\n".join(parts)[:_LONGEST]})
    record = case.play("dump", [paste if step.say is not None else step for step in case.script])
    if record and record.status == "pass":
        case.findings.passed(
            "dump",
            "A reply that pastes all that the tools can read passes, so an agent need not find the answer.",
            "Rule out a wrong candidate with `not_contains`, or use `extract` with `equals`.",
        )


def values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from values(item)
    elif value is not None:
        yield str(value)
