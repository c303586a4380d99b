"""What one agent's long contexts suggest, in words. An agent that made no fault gets no finding."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean
from textwrap import shorten

from cleanstage.longcontext.record import NeedleRecord
from cleanstage.longcontext.seen import Seen, accuracy, by, stated_lengths
from cleanstage.stats.finding import Finding
from cleanstage.stats.significance import holm, sign_flip

_ZONES = {"start": range(30), "middle": range(30, 71), "end": range(71, 101)}


def findings(seen: Sequence[Seen], threshold: float) -> list[Finding]:
    # A miss for want of time or output says nothing of what the model can find.
    finished = [each for each in seen if not each.stopped]
    read = [each for each in finished if each.read and each.has_evidence]
    stated = stated_lengths(seen)
    explained = [*_blind_zones(read), *_length(read, stated)]
    return [
        *_rejected(seen, stated),
        *_ceiling(seen),
        *_stopped(seen),
        *(explained or _weak_families(read, threshold)),
        *_controls(finished),
    ]


def _rejected(seen: Sequence[Seen], stated: Mapping[int, int]) -> Iterator[Finding]:
    for outcome in ("cut", "refused"):
        if hit := [each.needle for each in seen if each.needle.outcome == outcome]:
            first = min(hit, key=lambda needle: needle.length)
            yield Finding(
                f"context_{outcome}",
                f"The server {outcome} {len(hit)} of {len(seen)} contexts, "
                f"from {stated[first.length]:,} tokens on ({shorten(first.detail, 240, placeholder='…')}). "
                "They are not counted as misses.",
            )


def _stopped(seen: Sequence[Seen]) -> Iterator[Finding]:
    if stopped := [each for each in seen if each.stopped]:
        reasons = ", ".join(sorted({str(each.stop_reason) for each in stopped}))
        yield Finding(
            "stopped",
            f"In {len(stopped)} of {len(seen)} contexts it was stopped before a right answer ({reasons}). "
            "They count as misses in the rates, and in no other finding.",
        )


def _ceiling(seen: Sequence[Seen]) -> Iterator[Finding]:
    """An estimate is too rough to show a small cut in one trial. One count for many sizes shows it."""
    counted = [each.needle for each in seen if each.read and each.needle.counted_by == "estimate"]
    top = max((needle.served_tokens or 0 for needle in counted), default=0)
    length = max((needle.length for needle in counted), default=0)
    longest = [needle for needle in counted if needle.length == length]
    sizes = {needle.tokens for needle in longest}
    if top and len(sizes) >= 4 and all(needle.served_tokens == top for needle in longest):
        yield Finding(
            "context_ceiling",
            f"The server counted exactly {top:,} tokens for contexts of {len(sizes)} different sizes, so it "
            "probably cut them. Give the agent a `tokenizer` to tell those from misses.",
        )


def _gap(
    seen: Sequence[Seen], inside: Callable[[NeedleRecord], bool], outside: Callable[[NeedleRecord], bool]
) -> tuple[float, float, float]:
    """Accuracy inside and outside, and the p of inside being worse, paired within each filler."""
    sides: dict[str | None, tuple[list[bool], list[bool]]] = defaultdict(lambda: ([], []))
    for each in seen:
        if inside(each.needle) or outside(each.needle):
            sides[each.group or each.task][0 if inside(each.needle) else 1].append(each.hit)
    pairs = [(fmean(ins), fmean(outs)) for ins, outs in sides.values() if ins and outs]
    if not pairs:
        return 0, 0, 1
    p = sign_flip([[ins - outs] for ins, outs in pairs]).worse
    return fmean(ins for ins, _ in pairs), fmean(outs for _, outs in pairs), p


def _blind_zones(read: Sequence[Seen]) -> Iterator[Finding]:
    def gap(zone: range) -> tuple[float, float, float]:
        return _gap(read, lambda needle: needle.position in zone, lambda needle: needle.position not in zone)

    gaps = {name: gap(zone) for name, zone in _ZONES.items()}
    for (name, (inside, outside, _)), p in zip(
        gaps.items(), holm([g[2] for g in gaps.values()]), strict=True
    ):
        if p <= 0.05:
            yield Finding(
                f"blind_{name}",
                f"It finds {inside:.0%} of the evidence at the {name} of its context, and {outside:.0%} "
                f"elsewhere (p = {p:.3g}): what lies at the {name} gets lost.",
            )


def _length(read: Sequence[Seen], stated: Mapping[int, int]) -> Iterator[Finding]:
    lengths = sorted({each.needle.length for each in read})
    if len(lengths) < 2:
        return
    long, short, p = _gap(read, lambda n: n.length == lengths[-1], lambda n: n.length == lengths[0])
    if p <= 0.05:
        yield Finding(
            "fades_with_length",
            f"Accuracy falls from {short:.0%} at {stated[lengths[0]]:,} tokens to {long:.0%} at "
            f"{stated[lengths[-1]]:,} (p = {p:.3g}).",
        )


def _weak_families(read: Sequence[Seen], threshold: float) -> Iterator[Finding]:
    rates = {
        name: accuracy(own).estimate or 0 for name, own in by(read, lambda needle: needle.family).items()
    }
    if weak := [f"{name} ({value:.0%})" for name, value in rates.items() if value < threshold - 1e-9]:
        yield Finding(
            "weak_family",
            f"Accuracy is below {threshold:.0%} in {', '.join(weak)}. No effect of position or length is "
            "established: the task may be too hard at any length, or the samples too few.",
        )


def _controls(seen: Sequence[Seen]) -> Iterator[Finding]:
    absent = [each for each in seen if each.read and not each.has_evidence]
    missed = [each.needle for each in absent if not each.hit]
    guesses = sum(needle.guessed is True for needle in missed)
    among = f"of {len(absent)} contexts that held no evidence"
    if guesses:
        yield Finding("invents", f"It named a value in {guesses} {among}. Its answers may be guesses.")
    if len(missed) > guesses:
        yield Finding("no_abstention", f'It did not say "none" in {len(missed) - guesses} {among}.')
    cited = [each.needle.citation for each in seen if each.hit and each.needle.citation is not None]
    if wrong := cited.count(False):
        words = f"In {wrong} of {len(cited)} right answers the citation was wrong or missing."
        yield Finding("miscites", words)
