"""Putting the families together as a suite."""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, get_args

from cleanstage.dialogue.generate import families as short
from cleanstage.dialogue.generate import plan
from cleanstage.dialogue.generate.writer import Data, Draft, Stressor, Writer, wording
from cleanstage.files.writing import Generated, write_suite
from cleanstage.stats.draws import Draws
from cleanstage.suite.haystack import Language
from cleanstage.suite.lint.options import among, whole, wholes

Family = Literal["plan", "reference", "refusal", "tools", "sequence"]
FAMILIES: tuple[Family, ...] = get_args(Family)
STRESSORS: tuple[Stressor, ...] = get_args(Stressor)
_TOOLS = {"tools": "files", "sequence": "memory"}


def generate_dialogues(
    out: str | PathLike[str],
    *,
    seed: int = 0,
    language: Language = "en",
    count: int = 10,
    turns: Sequence[int] = (3, 10, 30),
    families: Sequence[Family] = ("plan", "reference", "refusal"),
    stressors: Sequence[Stressor] = STRESSORS,
) -> Generated:
    """Writes `count` dialogues for each bucket of `turns` and each further family, each with its control.

    Tools are granted to a whole suite, so the two families that need them are written only if asked for.
    """
    whole("seed", seed)
    whole("count", count, 2, 1000)
    lengths = wholes("turns", turns, 3, 500)
    among("language", [language], get_args(Language))
    chosen = among("family", families, FAMILIES)
    stress = among("stressor", stressors, STRESSORS, may_be_empty=True)
    words = wording(language)

    def draft(writer: Writer, family: Family, length: int, index: int) -> Draft:
        if family == "plan":
            return plan.write(writer, length, stress)
        if family == "refusal":
            return short.refusal(writer, by_tool="tools" in chosen and index % 2 == 1)
        return {"reference": short.reference, "tools": short.tools, "sequence": short.sequence}[family](
            writer
        )

    tasks: list[Data] = []
    files: dict[str, str] = {}
    for family in chosen:
        for length in lengths if family == "plan" else [0]:
            bucket = f"turns-{length}" if length else family
            topics = Draws(seed, bucket).shuffled(words.topics)
            for index in range(count):
                name = f"{bucket}-{index + 1:02}"
                writer = Writer(name, words, topics[index % len(topics)], Draws(seed, name))
                written = draft(writer, family, length, index)
                tasks += _tasks(name, bucket, written)
                files |= written.files

    settings: Data = {"name": f"dialogues-{language}", "temperature": 0}
    if tools := [_TOOLS[family] for family in chosen if family in _TOOLS]:
        settings["tools"] = tools
    if "sequence" in chosen:
        settings["world"], files["memory.jsonl"] = {"memory": "memory.jsonl"}, ""
    # The clock covers a whole trial, and a slow model must not look like a forgetful one.
    settings["limits"] = {"seconds": 60 * max(10, *lengths)}
    options = {"seed": seed, "language": language, "count": count, "turns": lengths, "family": chosen}
    return write_suite(out, "dialogues", options | {"stressors": stress or "none"}, settings, tasks, files)


def _tasks(name: str, bucket: str, draft: Draft) -> list[Data]:
    dialogue = {"id": name, "group": name, "tags": [bucket], "dialogue": {"bucket": bucket}}
    marks = {"bucket": bucket, "control_of": name}
    control = {"id": f"control-{name}", "group": name, "tags": ["control"], "dialogue": marks}
    return [
        head | {"may_change": []} | body
        for head, body in ((dialogue, draft.dialogue), (control, draft.control))
    ]
