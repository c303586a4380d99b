"""`cleanstage overlap`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from cleanstage.cli.options import Json, SuiteArgument


def command(
    suite: SuiteArgument,
    corpus: Annotated[
        list[Path] | None,
        typer.Argument(help="Text or JSONL files, plain or compressed, or folders of them."),
    ] = None,
    cutoff: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], help="A model's stated training cutoff. Warns of older tasks."),
    ] = None,
    json: Json = False,
) -> None:
    """Look for the tasks in a corpus, and in the suite's own prompts. Exits 1 on a match."""
    from cleanstage.cli.output.document import print_json
    from cleanstage.cli.output.progress import LiveProgress
    from cleanstage.errors import ExitCode
    from cleanstage.longcontext.contamination.overlap import overlap
    from cleanstage.report.pages.figures import count
    from cleanstage.report.text import visible

    with LiveProgress() as watcher:
        found = overlap(suite, corpus or [], cutoff=cutoff.date() if cutoff else None, watcher=watcher)
    if json:
        print_json(found.document())
    else:
        for match in found.matches:
            how = f"{match.method}, {match.containment:.0%} of its 3-grams"
            print(visible(f"{match.task}: {match.source}, line {match.line} ({how})\n    {match.passage}"))
        for warning in found.warnings:
            print(visible(f"Warning: {warning}"))
        files = count(found.files, "corpus file")
        scope = f"{count(found.tasks, 'task')} against the suite's own text and {files}"
        if found.ok:
            print(f"No overlap found in these files: {scope}. A paraphrase would not be found.")
        elif not found.matches:
            print(f"Inconclusive: {count(len(found.unsearched), 'file')} could not be searched whole.")
        else:
            passages = f"{count(sum(found.counts.values()), 'passage')}, {len(found.matches)} shown"
            print(f"{count(len(found.counts), 'task')} found, in {passages}: {scope}.")
    if found.matches:
        raise typer.Exit(ExitCode.FAILED)
    raise typer.Exit(ExitCode.OK if found.ok else ExitCode.INCONCLUSIVE)
