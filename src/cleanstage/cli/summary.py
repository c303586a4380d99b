"""The end of a command that made or read a run."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cleanstage.runs.folder import Run
    from cleanstage.runs.summary import Summary


def conclude(
    run: Run, *, json_mode: bool, junit: Path | None = None, markdown: Path | None = None
) -> Summary:
    """Prints the summary, on stderr under `--json`, and writes the files that CI reads."""
    from cleanstage.cli.pages import print_page
    from cleanstage.report.junit import write_junit
    from cleanstage.report.markdown import write_markdown
    from cleanstage.report.run import run_cases, run_page
    from cleanstage.runs.summary import summarise

    summary = summarise(run)
    page = run_page(summary)
    print_page(page, stderr=json_mode)
    if junit:
        write_junit(junit, run.manifest.suite.name, run_cases(summary), run.manifest.marks)
    write_markdown(page, markdown)
    return summary
