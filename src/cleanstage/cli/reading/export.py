"""`cleanstage export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from cleanstage.cli.options import Json, RunArgument


def command(
    run: RunArgument,
    out: Annotated[Path, typer.Option("--out", "-o", help="A file for csv; a folder for the others.")],
    format: Annotated[
        Literal["csv", "atif", "transcripts"],
        typer.Option(help="csv: a row for each trial. atif: Harbor's trajectories. transcripts: plain JSON."),
    ] = "csv",
    json: Json = False,
) -> None:
    """Write a run's trials in another tool's format."""
    import sys

    from cleanstage.cli.output.document import print_json
    from cleanstage.report.pages.figures import count
    from cleanstage.report.text import visible
    from cleanstage.runs.folder import open_run

    opened = open_run(run)
    if format == "csv":
        from cleanstage.report.csv import write_csv

        written = write_csv(opened, out)
    elif format == "transcripts":
        from cleanstage.report.transcripts import write_transcripts

        written = len(write_transcripts(opened, out))
    else:
        from cleanstage.interop.atif import export_atif

        written = len(export_atif(opened.trials, out, opened.manifest.run_id, opened.manifest.marks))
    for line in (*opened.manifest.marks, *opened.warnings, f"Wrote {count(written, 'trial')} to {out}"):
        print(visible(line), file=sys.stderr)
    if json:
        warnings = [*opened.manifest.marks, *opened.warnings]
        print_json({"ok": True, "out": str(out), "format": format, "trials": written, "warnings": warnings})
