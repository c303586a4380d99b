"""`cleanstage generate`: write a seeded suite."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cleanstage.cli.options import Json

command = typer.Typer(help="Write a seeded suite of dialogues or long contexts.", no_args_is_help=True)

Out = Annotated[Path, typer.Option(help="A new or empty folder for the suite.", show_default=False)]
Seed = Annotated[int, typer.Option(help="The same seed and options give the same bytes.")]
Language = Annotated[str, typer.Option("--language", "--lang", help="en or zh.")]


def _several(*names: str, about: str, default: str) -> Any:
    return typer.Option(
        *names, help=f"{about} Repeat it, or use commas.", metavar="LIST", show_default=default
    )


@command.command()
def dialogues(
    out: Out,
    seed: Seed = 0,
    language: Language = "en",
    count: Annotated[int, typer.Option(help="Dialogues in each bucket and further family.")] = 10,
    turns: Annotated[
        list[str] | None, _several(about="The buckets of the plan family.", default="3,10,30")
    ] = None,
    family: Annotated[
        list[str] | None,
        _several(
            "--family",
            "--families",
            about="plan, reference, refusal, tools, sequence, or all.",
            default="plan,reference,refusal",
        ),
    ] = None,
    stressors: Annotated[
        list[str] | None,
        _several(
            about="irrelevant, correction, changed-constraint, vague-reference, or none.", default="all"
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Dialogues that test retention, corrections, references, refusals, tool use and memory."""
    from cleanstage.dialogue.generate.suite import FAMILIES, STRESSORS, generate_dialogues
    from cleanstage.errors import InputError

    options = _given(
        language=language,
        turns=_numbers("--turns", turns),
        families=_names(family, FAMILIES),
        stressors=_names(stressors, STRESSORS),
    )
    if (turns or stressors) and "plan" not in options.get("families", ["plan"]):
        mend = "Add it to --family, or leave them out."
        raise InputError("--turns and --stressors shape the plan family alone", mend=mend)
    _announce(*generate_dialogues(out, seed=seed, count=count, **options), json=json)


@command.command()
def needles(
    out: Out,
    seed: Seed = 0,
    language: Language = "en",
    count: Annotated[int, typer.Option("--count", "--samples", help="Samples in each cell.")] = 3,
    lengths: Annotated[
        list[str] | None, _several(about="In tokens; 8k is 8000.", default="1000,4000,16000")
    ] = None,
    positions: Annotated[
        list[str] | None, _several(about="In percent of the context.", default="0,25,50,75,100")
    ] = None,
    family: Annotated[
        list[str] | None,
        _several(
            "--family",
            "--families",
            about="single, multikey, multihop, aggregation, paraphrase, citation.",
            default="all",
        ),
    ] = None,
    documents: Annotated[
        Path | None, typer.Option(help="A text file, or a folder of them, in place of generated filler.")
    ] = None,
    threshold: Annotated[float, typer.Option(help="The accuracy at which quality counts as kept.")] = 0.8,
    latency_budget: Annotated[
        float | None, typer.Option(help="Seconds that the median successful reply may take.")
    ] = None,
    json: Json = False,
) -> None:
    """A grid of context length, position and family, with evidence-absent controls."""
    from cleanstage.longcontext.families import FAMILIES
    from cleanstage.longcontext.generate import generate_needles

    options = _given(
        language=language,
        lengths=_numbers("--lengths", lengths),
        positions=_numbers("--positions", positions),
        families=_names(family, tuple(FAMILIES)),
        documents=documents,
        latency_budget=latency_budget,
    )
    _announce(*generate_needles(out, seed=seed, count=count, threshold=threshold, **options), json=json)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _split(written: list[str]) -> list[str]:
    return [part.lower() for each in written for part in each.replace(",", " ").split()]


def _names(written: list[str] | None, known: tuple[str, ...]) -> list[str] | None:
    if not written:
        return None
    names = _split(written)
    return list(known) if names == ["all"] else [] if names == ["none"] else names


def _numbers(option: str, written: list[str] | None) -> list[int] | None:
    import re

    from cleanstage.errors import InputError

    if not written:
        return None
    numbers = []
    for part in _split(written):
        # A leading zero is what is left of a number such as 16,000.
        found = re.fullmatch(r"(-?(?:0|[1-9][0-9]{0,17}))(k?)", part)
        if not found:
            mend = "Write whole numbers with commas between them, and none within: 10,50,90."
            raise InputError(f"{option} has {part!r}, which is no whole number", mend=mend)
        numbers.append(int(found[1]) * (1000 if found[2] else 1))
    return numbers


def _announce(path: Path, tasks: int, *, json: bool) -> None:
    import shlex

    from cleanstage.cli.output.document import print_json
    from cleanstage.files.writing import NOT_AN_EVALUATION
    from cleanstage.report.text import visible

    if json:
        print_json({"suite": str(path), "tasks": tasks, "note": NOT_AN_EVALUATION})
        return
    where = visible(shlex.quote(str(path)))
    print(f"Wrote {tasks:,} tasks to {where}. {NOT_AN_EVALUATION}")
    print(f"Next: cleanstage run {where} --agent openai/MODEL")
