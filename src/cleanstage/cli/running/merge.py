"""`cleanstage merge`."""

from pathlib import Path
from typing import Annotated

import typer

from cleanstage.cli.options import Json, Junit, Markdown


def command(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="The folder of each shard.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The joined run's folder.")],
    json: Json = False,
    junit: Junit = None,
    markdown: Markdown = None,
) -> None:
    """Join the runs of --shard I/N into one, and apply the gate to it."""
    from cleanstage.cli.running.outcome import finish
    from cleanstage.report.output import check_outputs
    from cleanstage.runs.merge import merge

    check_outputs(junit, markdown)
    finish(merge(runs, out), json=json, junit=junit, markdown=markdown)
