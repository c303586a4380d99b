"""Building a task's context from its seed, to the length that the agent's tokenizer counts."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path

from cleanstage.errors import InputError
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.longcontext import filler
from cleanstage.longcontext.record import NeedleRecord
from cleanstage.models import tokens
from cleanstage.stats.draws import Draws
from cleanstage.suite.agents import Agent
from cleanstage.suite.haystack import Haystack
from cleanstage.suite.tasks import Task

_SPREAD = 0.05
"""The share of the context between two lines of evidence."""


def prepare(task: Task, agent: Agent, private_paths: PrivatePaths) -> tuple[Task, NeedleRecord]:
    """The task with its context before its prompt, and what is known of that context so far."""
    haystack, question = task.haystack, task.prompt or ""
    assert haystack is not None
    count = tokens.counter(agent.tokenizer)
    lines = build(haystack, question, count, private_paths)
    prompt = _joined(lines, question)
    built = count(prompt)
    span = None
    if places := [at for at, line in enumerate(lines) if line in haystack.evidence]:
        span = count("\n".join(lines[: places[0]])), count("\n".join(lines[: places[-1] + 1]))
    needle = NeedleRecord(
        family=haystack.family,
        length=haystack.length,
        position=haystack.position,
        tokens=built,
        counted_by="tokenizer" if agent.tokenizer else "estimate",
        # A server's own copy of a tokenizer may differ a little from the file.
        fewest_tokens=int(built * 0.97) if agent.tokenizer else tokens.fewest(prompt),
        evidence_span=span,
        threshold=haystack.threshold,
        latency_budget=haystack.latency_budget,
        claimed_length=agent.context_length,
    )
    return task.model_copy(update={"prompt": prompt}), needle


def check(tasks: Iterable[Task], agent: Agent, private_paths: PrivatePaths) -> None:
    """Finds before the first trial what would stop a run midway: a bad tokenizer, or too little filler."""
    longest: dict[tuple[Path, ...], Task] = {}
    for task in sorted(tasks, key=lambda task: task.haystack.length if task.haystack else 0):
        if task.haystack:
            _room(task.haystack, task.prompt or "", tokens.counter(agent.tokenizer))
            if task.haystack.documents:
                longest[tuple(task.haystack.documents)] = task
            else:
                next(filler.lines(task.haystack, private_paths))
    for task in longest.values():
        prepare(task, agent, private_paths)


def _room(haystack: Haystack, question: str, count: tokens.Counter) -> int:
    """The tokens that are left for filler."""
    fixed = count(_joined(haystack.evidence + haystack.distractors, question))
    if fixed > haystack.length:
        raise InputError(
            f"the evidence, distractors and prompt take {fixed} tokens, and the length is {haystack.length}",
            mend=f"Raise the haystack's `length` in the task that asks {question[:60]!r}.",
        )
    return haystack.length - fixed


def build(haystack: Haystack, question: str, count: tokens.Counter, private_paths: PrivatePaths) -> list[str]:
    """The context's lines. Only filler is trimmed to fit, so the evidence is always whole."""
    lines, room = [], _room(haystack, question, count)
    for line in filler.lines(haystack, private_paths):
        if (room := room - count(f"{line}\n")) < 0:
            break
        lines.append(line)
    else:
        raise InputError(
            f"the documents are {room:,} tokens short of a context of {haystack.length:,}",
            mend="Add documents, or choose a shorter length. Filler is never repeated.",
            file=haystack.documents[0],
        )
    draws = Draws("distractors", haystack.seed)
    for line in haystack.distractors:
        lines.insert(draws.number(0, len(lines)), line)
    return _with_evidence(lines, haystack)


def _with_evidence(lines: list[str], haystack: Haystack) -> list[str]:
    if haystack.position is None:
        return lines
    width = min(_SPREAD * (len(haystack.evidence) - 1), 0.3)
    start = min(max(haystack.position / 100 - width / 2, 0), 1 - width)
    step = width / max(len(haystack.evidence) - 1, 1)
    offsets = [0, *accumulate(map(len, lines))]
    for index, line in reversed(list(enumerate(haystack.evidence))):
        lines.insert(bisect_left(offsets, round((start + index * step) * offsets[-1])), line)
    return lines


def _joined(lines: Sequence[str], question: str) -> str:
    return "\n".join([*lines, "", question])
