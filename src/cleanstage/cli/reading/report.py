"""`cleanstage report`."""

from pathlib import Path
from typing import Annotated

import typer

from cleanstage.cli.options import Json


def command(
    runs: Annotated[
        list[str], typer.Argument(help="Folders of runs, audits or swaps. RUN:AGENT picks an agent.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The file to write.")] = Path(
        "report.html"
    ),
    json: Json = False,
) -> None:
    """Write one HTML file that works offline: the answer first, then every trial."""
    from cleanstage.cli.output.document import print_json
    from cleanstage.report.html import write_report
    from cleanstage.report.text import visible

    written = write_report(runs, out)
    if json:
        print_json({"ok": True, "out": str(written)})
    else:
        print(visible(f"Wrote {written}"))
