"""`cleanstage show`."""

from typing import Annotated

import typer

from cleanstage.cli.options import Json, RunArgument


def command(
    run: RunArgument,
    trial: Annotated[
        str | None,
        typer.Argument(metavar="TRIAL", help="An id, TASK, AGENT/TASK, AGENT/TASK/REPEAT, or a glob."),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Cut no text and no list short.")] = False,
    json: Json = False,
) -> None:
    """Read a run, or a trial's transcript, checks and changes."""
    from cleanstage.cli.reading.views import show_run, show_trials
    from cleanstage.runs.folder import open_run

    if trial is None:
        show_run(open_run(run), json=json, full=full)
    else:
        show_trials(open_run(run), trial, json=json, full=full)
