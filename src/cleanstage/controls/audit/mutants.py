"""Mutants of a reference: each differs from it by one slip that an agent could make."""

import itertools
import random
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from cleanstage.controls.scripts import may_write
from cleanstage.stores.brief import brief
from cleanstage.stores.kinds import TOOLS
from cleanstage.suite.steps import Step

Kind = Literal["dropped", "doubled", "number", "id", "text", "where"]
OTHER_TEXT = "something else"

_SQL = re.compile(
    r"""(?P<skip>--[^\n]*|/\*.*?\*/|"[^"]*"|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$)"""
    r"|'(?P<string>(?:[^']|'')*)'|(?P<number>(?<![\w.$])\d+(?:\.\d+)?(?![\w.]))|(?P<word>\w+)|[();]",
    re.DOTALL,
)
_SHELL = re.compile(
    r"""(?P<skip>\d*[<>]&\d|\d>|\$\{?\w+)|(?P<quote>["'])(?P<string>[^"'$`\\]+)(?P=quote)"""
    r"|(?P<number>(?<![\w.-])\d+(?:\.\d+)?(?![\w.]))|(?P<id>(?<=[ /=])[A-Za-z_-]+\d+\b)"
)
_LOOK_UP = re.compile(r"(get|find|list|search|read|look_?up|fetch|calculate)(?![a-z])")
_AFTER_WHERE = frozenset({"returning", "group", "order", "limit", "union", "having", "on", "do"})


class Mutant(NamedTuple):
    kind: Kind
    what: str
    script: list[Step]
    of_look_up: bool = False
    """The step's tool is named as if it only read, so the mutant is drawn last."""


def mutants(reference: Sequence[Step]) -> list[Mutant]:
    found = []
    for at, step in enumerate(reference):
        if step.tool is None or not may_write(step):
            continue
        look_up = bool(_LOOK_UP.match(step.tool))
        edits: list[tuple[Kind, str, list[Step]]] = [
            ("dropped", "dropped", []),
            ("doubled", "doubled", [step, step]),
        ]
        for name, value in step.arguments.items():
            for kind, what, other in _arguments(step.tool, name, value):
                edits.append((kind, what, [Step.call(step.tool, **step.arguments | {name: other})]))
        for kind, what, steps in edits:
            script = [*reference[:at], *steps, *reference[at + 1 :]]
            found.append(Mutant(kind, f"step {at + 1} ({step.tool}) {what}", script, look_up))
    return found


def sample(found: Sequence[Mutant], most: int | None, seed: str) -> list[Mutant]:
    """At most `most`, the same ones each time, with every kind drawn before any is drawn again."""
    if most is None or len(found) <= most:
        return list(found)
    kinds: dict[Kind, list[int]] = {mutant.kind: [] for mutant in found}
    for at in random.Random(seed).sample(range(len(found)), len(found)):
        kinds[found[at].kind].append(at)
    rounds = itertools.zip_longest(*kinds.values())
    drawn = sorted(
        (at for each in rounds for at in each if at is not None), key=lambda at: found[at].of_look_up
    )
    return [found[at] for at in sorted(drawn[:most])]


def _arguments(tool: str, name: str, value: Any) -> Iterator[tuple[Kind, str, Any]]:
    if (tool, name) == ("sql", "query") and isinstance(value, str):
        yield from _in_code(_SQL, value)
        yield from _without_where(value)
    elif (tool, name) == ("shell", "command") and isinstance(value, str):
        yield from _in_code(_SHELL, value)
    elif tool not in TOOLS or name not in TOOLS[tool].routing:
        # Another value for where a call goes would give an error, and test nothing.
        for kind, old, new, whole in _in_value(value):
            yield kind, f"with {brief(new, 60)} for {brief(old, 60)} in `{name}`", whole


def _in_value(value: Any) -> Iterator[tuple[Kind, Any, Any, Any]]:
    """The kind, the old and the new part, and the whole new value."""
    if isinstance(value, dict):
        for key, item in value.items():
            for kind, old, new, whole in _in_value(item):
                yield kind, old, new, value | {key: whole}
    elif isinstance(value, list):
        for at, item in enumerate(value):
            for kind, old, new, whole in _in_value(item):
                yield kind, old, new, [*value[:at], whole, *value[at + 1 :]]
    elif isinstance(value, bool):
        yield "number", value, not value, not value
    elif isinstance(value, int | float):
        number = round(_nearby(value), 10)
        yield "number", value, number, number
    elif isinstance(value, str):
        kind, text = _other_text(value)
        yield kind, value, text, text


def _nearby(number: float) -> float:
    # Downwards, as a tool often refuses more than the right amount and takes less.
    return number - 1 if number >= 2 else number + 1


def _other_text(text: str) -> tuple[Kind, str]:
    digits = list(re.finditer(r"[0-9]{1,18}", text))
    if digits and text.isascii() and not re.search(r"\s", text.strip()):
        last = digits[-1]
        return "id", f"{text[: last.start()]}{int(last[0]) + 1:0{len(last[0])}}{text[last.end() :]}"
    return "text", OTHER_TEXT if text != OTHER_TEXT else "another text"


def _in_code(tokens: re.Pattern[str], code: str) -> Iterator[tuple[Kind, str, str]]:
    for token in tokens.finditer(code):
        group = next((name for name in ("number", "string", "id") if token.groupdict().get(name)), None)
        if group is None:
            continue
        old = token[group]
        kind: Kind
        if group == "number":
            whole, point, fraction = old.partition(".")
            kind, new = "number", f"{_nearby(int(whole))}{point}{fraction}"
        else:
            kind, new = _other_text(old)
        start, end = token.span(group)
        yield kind, f"with {brief(new, 60)} for {brief(old, 60)}", code[:start] + new + code[end:]


def _without_where(query: str) -> Iterator[tuple[Kind, str, str]]:
    tokens = [token for token in _SQL.finditer(query) if not token["skip"]]
    for at, token in enumerate(tokens):
        if token[0].lower() != "where":
            continue
        depth, end = 0, len(query)
        for later in tokens[at + 1 :]:
            depth += {"(": 1, ")": -1}.get(later[0], 0)
            if depth < 0 or (depth == 0 and (later[0] == ";" or later[0].lower() in _AFTER_WHERE)):
                end = later.start()
                break
        clause = " ".join(query[token.start() : end].split())
        yield "where", f"without `{clause[:80]}`", (query[: token.start()] + query[end:]).rstrip()
