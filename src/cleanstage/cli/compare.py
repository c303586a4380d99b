"""`cleanstage compare`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Method = Literal["bonett-price", "cluster-t"]


def command(
    old: Annotated[str, typer.Argument(help="The baseline: RUN, or RUN:AGENT.")],
    new: Annotated[
        str | None, typer.Argument(help="The candidate. Leave it out if OLD has just two agents.")
    ] = None,
    common: Annotated[
        bool, typer.Option("--common", help="Compare the unchanged tasks, and list the rest.")
    ] = False,
    inconclusive: Annotated[
        Literal["fail", "warn"], typer.Option(help="With warn, an inconclusive gate exits 0, not 4.")
    ] = "fail",
    metric: Annotated[str | None, typer.Option(help="Another metric than the pass rate.")] = None,
    interval: Annotated[
        Method | None, typer.Option(help="cluster-t is narrower, and less safe on few tasks.")
    ] = None,
    no_gate: Annotated[
        bool, typer.Option("--no-gate", help="Only ask whether NEW is better or worse.")
    ] = False,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML to this file.")] = None,
    markdown: Annotated[
        Path | None, typer.Option(help="Write a summary for a pull request to this file.")
    ] = None,
    json_mode: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Compare two runs, or two agents of one run, task by task, and judge the gate."""
    from cleanstage.cli.pages import print_page
    from cleanstage.cli.terminal import print_json
    from cleanstage.report.comparison import comparison_cases, comparison_page
    from cleanstage.report.junit import write_junit
    from cleanstage.report.markdown import write_markdown
    from cleanstage.runs.compare import compare

    found = compare(old, new, common=common, metric=metric, interval=interval, gated=not no_gate)
    page, lenient = comparison_page(found), inconclusive == "warn"
    if json_mode:
        print_json(found.document())
    else:
        print_page(page)
    if junit:
        write_junit(junit, page.title, comparison_cases(found, warn_if_inconclusive=lenient), found.marks)
    write_markdown(page, markdown)
    raise typer.Exit(found.exit_code(warn_if_inconclusive=lenient))
