"""Telling a miss from a context that the model never got to read."""

import hashlib
from collections.abc import Sequence
from itertools import groupby

from cleanstage.checks.matching import find_all
from cleanstage.checks.matching.text import has_part
from cleanstage.longcontext.record import NeedleRecord
from cleanstage.longcontext.wording import WORDING
from cleanstage.suite.haystack import Haystack

CITATION = "citation"
"""How the names of the checks begin that are scored apart from the answer."""
NO_GUESS = "answer: no guess"
"""The check of an evidence-absent control that fails if the reply names a value."""
_KEPT_WHOLE = 10_000


def conclude(
    needle: NeedleRecord,
    checks: Sequence[tuple[str, bool]],
    *,
    served_tokens: int | None,
    refusal: str | None,
    reply: str = "",
) -> NeedleRecord:
    """`served_tokens` is the server's count of the first request; `refusal`, its words if it took none."""
    found: dict[str, object] = {"served_tokens": served_tokens}
    if refusal is not None:
        found |= {"outcome": "refused", "detail": refusal}
    elif served_tokens and served_tokens < needle.fewest_tokens:
        found |= {"outcome": "cut", "detail": _cut(needle, served_tokens)}
    else:
        answered = all(passed for name, passed in checks if not name.startswith(CITATION))
        named_no_value = dict(checks).get(NO_GUESS)
        if named_no_value is not None:
            found["guessed"] = not named_no_value
            answered = answered or (named_no_value and _declines(reply))
        cited = [passed for name, passed in checks if name.startswith(CITATION)]
        found |= {"outcome": "hit" if answered else "miss", "citation": all(cited) if cited else None}
    return needle.model_copy(update=found)


def _declines(reply: str) -> bool:
    """Whether it says in any words that there is no answer, and does not just echo the prompt."""
    if any(has_part(reply, words.or_none, ignore_case=True) for words in WORDING.values()):
        return False
    return any(
        find_all(words.none_pattern, reply, ignore_case=True, first=True) for words in WORDING.values()
    )


def _cut(needle: NeedleRecord, served: int) -> str:
    about = "" if needle.counted_by == "tokenizer" else "about "
    cut = f"the server read {served:,} of {about}{needle.tokens:,} tokens"
    if needle.evidence_span is None:
        return cut
    start, end = needle.evidence_span
    ends = [name for name, needs in (("start", end), ("end", needle.tokens - start)) if needs <= served]
    if not ends:
        return f"{cut}; the evidence is gone whichever end it kept"
    return f"{cut}; the evidence is whole if it kept the {' or the '.join(ends)}"


def without_filler(prompt: str, haystack: Haystack) -> str:
    """A long prompt as the record keeps it. Whole, a grid of them would take gigabytes."""
    if len(prompt) <= _KEPT_WHOLE:
        return prompt
    context, _, question = prompt.partition("\n\n")
    planted = {line for text in haystack.evidence + haystack.distractors for line in text.split("\n")}
    lines: list[str] = []
    for is_planted, run in groupby(context.split("\n"), planted.__contains__):
        stretch = list(run)
        digest = hashlib.sha256(ascii(stretch).encode()).hexdigest()[:8]
        lines += stretch if is_planted else [f"[{len(stretch):,} lines of filler left out, digest {digest}]"]
    return "\n".join([*lines, "", question])
