"""`cleanstage report`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    runs: Annotated[
        list[str], typer.Argument(help="Folders of runs, audits or swaps. RUN:AGENT picks an agent.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The file to write.")] = Path(
        "report.html"
    ),
) -> None:
    """Write one HTML file that works offline: the answer first, then every trial."""
    from cleanstage.report.html import write_report
    from cleanstage.report.text import visible

    print(visible(f"Wrote {write_report(runs, out)}"))
