"""Telling a miss from a context that the model never got to read."""

from cleanstage.longcontext.record import NeedleRecord

CITATION = "citation"
"""The name of the check that is scored apart from the answer."""


def conclude(
    needle: NeedleRecord, checks: dict[str, bool], *, served_tokens: int | None, refusal: str | None
) -> NeedleRecord:
    """`served_tokens` is the server's count of the first request; `refusal`, its words if it took none."""
    found: dict[str, object] = {"served_tokens": served_tokens}
    if refusal is not None:
        found |= {"outcome": "refused", "detail": refusal}
    elif served_tokens and served_tokens < needle.fewest_tokens:
        found |= {"outcome": "cut", "detail": _cut(needle, served_tokens)}
    else:
        answered = all(passed for name, passed in checks.items() if name != CITATION)
        found |= {"outcome": "hit" if answered else "miss", "citation": checks.get(CITATION)}
    return needle.model_copy(update=found)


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
