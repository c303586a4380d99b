"""Writing a grid of needles: length by position by family, with evidence-absent controls."""

import itertools
import math
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from cleanstage.errors import InputError
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.files.writing import Generated, write_suite
from cleanstage.longcontext import filler
from cleanstage.longcontext.families import FAMILIES, Family, Needle, Sample
from cleanstage.longcontext.outcome import NO_GUESS
from cleanstage.longcontext.wording import WORDING
from cleanstage.models.tokens import estimate
from cleanstage.stats.draws import Draws
from cleanstage.suite.haystack import MAX_LENGTH, MIN_LENGTH, Language
from cleanstage.suite.lint.options import among, whole, wholes

_KEYS_AMONG_DOCUMENTS = 8


def generate_needles(
    out: str | PathLike[str],
    *,
    seed: int = 0,
    language: Language = "en",
    count: int = 3,
    lengths: Sequence[int] = (1000, 4000, 16000),
    positions: Sequence[int] = (0, 25, 50, 75, 100),
    families: Sequence[Family] = tuple(FAMILIES),
    documents: str | PathLike[str] | None = None,
    threshold: float = 0.8,
    latency_budget: float | None = None,
) -> Generated:
    """Writes `count` samples for each cell, and as many controls for each family and length."""
    whole("seed", seed)
    whole("count", count, 2, 1000)
    sizes = wholes("length", lengths, MIN_LENGTH, MAX_LENGTH)
    places = wholes("position", positions, 0, 100)
    among("language", [language], get_args(Language))
    chosen = among("family", families, list(FAMILIES))
    _positive("threshold", threshold, 1, "Give a share above 0 and up to 1, such as 0.8.")
    common: dict[str, Any] = {"language": language, "threshold": threshold}
    if latency_budget is not None:
        _positive("the latency budget", latency_budget, math.inf, "Give seconds above 0.")
        common["latency_budget"] = latency_budget
    files = {} if documents is None else _documents(Path(documents).expanduser(), sizes[-1])

    tasks = []
    for family, length, position, index in itertools.product(chosen, sizes, [*places, None], range(count)):
        group = f"{family}-{index + 1}"
        name = f"{family}-{length}-{'absent' if position is None else f'at{position}'}-{index + 1}"
        sample = Sample(language, Draws(seed, group), Draws(seed, name))
        needle = FAMILIES[family](sample)
        filler_seed = Draws(seed, group, "filler").number(0, 2**31)
        haystack = {"family": family, "length": length, "seed": filler_seed} | common
        haystack |= needle.options | {"distractors": needle.distractors, "avoid": needle.avoid}
        if files:
            haystack["documents"] = ["documents"]
            if haystack.pop("filler", None):
                keys = [filler.key(sample.shared, language) for _ in range(_KEYS_AMONG_DOCUMENTS)]
                needle.distractors += sample.other_codes([key for key in keys if key not in needle.avoid])
        tags = [family, f"length-{length}", "absent" if position is None else f"position-{position}"]
        tasks.append({"id": name, "group": group, "tags": tags} | _task(needle, haystack, position, language))

    settings = {"name": f"needles-{language}", "temperature": 0, "limits": {"seconds": 900}}
    options: dict[str, Any] = {"seed": seed, "language": language, "count": count}
    options |= {"lengths": sizes, "positions": places}
    options |= {"family": chosen, "documents": "documents" if files else None, "threshold": threshold}
    return write_suite(out, "needles", options | {"latency-budget": latency_budget}, settings, tasks, files)


def _positive(name: str, value: object, most: float, mend: str) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or not 0 < value <= most
        or math.isinf(value)
    ):
        raise InputError(f"{name} cannot be {value!r}", mend=mend)


def _documents(root: Path, longest: int) -> dict[str, Path]:
    """They are copied, so that the suite stays the same wherever it is moved."""
    no_suite_yet = PrivatePaths([])
    found = filler.document_files(root, no_suite_yet)
    tokens = sum(estimate(f"{line}\n") for line in filler.read_documents([root], no_suite_yet))
    if tokens < longest:
        raise InputError(
            f"the documents hold about {tokens:,} tokens, and the longest context takes {longest:,}",
            mend="Add documents, or choose shorter --lengths. Filler is never repeated.",
            file=root,
        )
    return {
        f"documents/{name}{'' if path.suffix.lower() in filler.TEXT_SUFFIXES else '.txt'}": path
        for name, path in found
    }


def _task(
    needle: Needle, haystack: dict[str, Any], position: int | None, language: Language
) -> dict[str, Any]:
    words = WORDING[language]
    if position is None:
        # The prompt itself says "none", so an echo of it must fail as well.
        abstains = {"matches": words.none_pattern, "not_contains": words.or_none, "ignore_case": True}
        checks: dict[str, Any] = {
            "answer": abstains,
            NO_GUESS: {"extract": needle.wrong, "exists": False},
        }
    else:
        checks = needle.checks
        haystack |= {"position": position, "evidence": needle.evidence}
    return {
        "prompt": "\n".join([needle.question, words.brief, words.or_none]),
        "haystack": haystack,
        "checks": [{"name": name, "reply": "last", **matchers} for name, matchers in checks.items()],
        "may_change": [],
        "reference": [{"say": words.none if position is None else needle.answer}],
    }
