"""The families of needles: what is hidden, what is there to mislead, and what is asked."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

from cleanstage.longcontext import filler
from cleanstage.longcontext.outcome import CITATION
from cleanstage.longcontext.wording import WORDING
from cleanstage.stats.draws import CODE, Draws
from cleanstage.suite.haystack import Language

Family = Literal["single", "multikey", "multihop", "aggregation", "paraphrase", "citation"]
_LABEL = r"doc\d{5}"


@dataclass
class Needle:
    question: str
    evidence: list[str]
    distractors: list[str]
    answer: str
    checks: dict[str, dict[str, Any]]
    """Matchers of the reply, by the check's name."""
    avoid: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    wrong: str = CODE
    """What no reply may hold when the evidence is absent."""


class Sample:
    """`shared` draws what all cells of a sample have in common; `fresh`, the value that is asked for."""

    def __init__(self, language: Language, shared: Draws, fresh: Draws) -> None:
        self.words, self.shared, self.fresh = WORDING[language], shared, fresh
        drawn = dict.fromkeys(filler.key(shared, language) for _ in range(24))
        self.keys = list(drawn)[:9]

    def code_line(self, key: str, code: str) -> str:
        return self.shared.pick(self.words.codes).format(key=key, code=code)

    def other_codes(self, keys: list[str]) -> list[str]:
        return [self.code_line(key, self.shared.code()) for key in keys]


def _alone(value: str, form: str = CODE, name: str = "answer") -> dict[str, dict[str, Any]]:
    """The value, and no other of its form: a reply that lists candidates, or echoes the context, fails."""
    return {
        name: {"contains": value},
        f"{name}: no other": {"extract": f"(?!{value}){form}", "exists": False},
    }


def single(sample: Sample) -> Needle:
    (key, *others), code = sample.keys[:4], sample.fresh.code()
    question = sample.shared.pick(sample.words.ask_code).format(key=key)
    evidence, distractors = [sample.code_line(key, code)], sample.other_codes(others)
    return Needle(question, evidence, distractors, code, _alone(code), [key])


def multikey(sample: Sample) -> Needle:
    needle = single(sample)
    needle.options = {"filler": "keys"}
    return needle


def multihop(sample: Sample) -> Needle:
    def chain(keys: list[str], code: str) -> list[str]:
        links = [
            sample.shared.pick(sample.words.links).format(key=key, other=other)
            for key, other in pairwise(keys)
        ]
        return sample.shared.shuffled([*links, sample.code_line(keys[-1], code)])

    keys, code = sample.keys, sample.fresh.code()
    question = sample.shared.pick(sample.words.ask_chain).format(key=keys[0])
    distractors = chain(keys[3:6], sample.shared.code()) + sample.other_codes(keys[6:7])
    return Needle(question, chain(keys[:3], code), distractors, code, _alone(code), keys[:3])


def aggregation(sample: Sample) -> Needle:
    def line(key: str, amount: int) -> str:
        return sample.shared.pick(sample.words.deliveries).format(key=key, n=amount)

    # The three ranges lie apart, so neither a part nor a distractor can pass for the sum.
    key, *others = sample.keys[:4]
    parts = sample.fresh.shuffled(range(101, 200))[:3]
    decoys = sample.shared.shuffled(range(201, 300))[:3]
    total = str(sum(parts))
    question = sample.shared.pick(sample.words.ask_total).format(key=key)
    check = {"matches": rf"(?<!\d){total}(?!\d)", "not_contains": [str(decoy) for decoy in decoys]}
    evidence, distractors = [line(key, part) for part in parts], list(map(line, others, decoys))
    return Needle(question, evidence, distractors, total, {"answer": check}, [key], wrong=r"\d{3}")


def paraphrase(sample: Sample) -> Needle:
    def line(trait: str, code: str) -> str:
        return sample.shared.pick(sample.words.lockers).format(trait=trait, code=code)

    (trait, reworded), *others = sample.shared.shuffled(sample.words.traits)[:4]
    code = sample.fresh.code()
    question = sample.shared.pick(sample.words.ask_locker).format(trait=reworded)
    distractors = [line(other, sample.shared.code()) for other, _ in others]
    return Needle(question, [line(trait, code)], distractors, code, _alone(code))


def citation(sample: Sample) -> Needle:
    needle, label = single(sample), filler.label(sample.fresh)
    needle.question += f"{' ' if sample.words.joint else ''}{sample.words.cite}"
    needle.evidence = [f"[{label}] {line}" for line in needle.evidence]
    needle.distractors = [f"[{filler.label(sample.shared)}] {line}" for line in needle.distractors]
    needle.answer += f" [{label}]"
    needle.checks |= _alone(label, _LABEL, CITATION)
    needle.avoid.append(label)
    needle.options = {"labels": True}
    return needle


FAMILIES: dict[Family, Callable[[Sample], Needle]] = {
    "single": single,
    "multikey": multikey,
    "multihop": multihop,
    "aggregation": aggregation,
    "paraphrase": paraphrase,
    "citation": citation,
}
