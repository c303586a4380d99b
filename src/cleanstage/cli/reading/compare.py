"""`cleanstage compare`."""

from typing import Annotated, Literal

import typer

from cleanstage.cli.options import Json, Junit, Markdown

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
    junit: Junit = None,
    markdown: Markdown = None,
    json: Json = False,
) -> None:
    """Compare two runs, or two agents of one run, task by task, and judge the gate."""
    from cleanstage.cli.output.document import print_json
    from cleanstage.cli.output.pages import print_page
    from cleanstage.report.junit import write_junit
    from cleanstage.report.markdown import write_markdown
    from cleanstage.report.output import check_outputs
    from cleanstage.report.pages.comparison import comparison_cases, comparison_page
    from cleanstage.results.compare import compare

    check_outputs(junit, markdown)
    found = compare(old, new, common=common, metric=metric, interval=interval, gated=not no_gate)
    page, lenient = comparison_page(found), inconclusive == "warn"
    if json:
        print_json(found.document())
    else:
        print_page(page)
    if junit:
        write_junit(junit, page.title, comparison_cases(found, warn_if_inconclusive=lenient), found.marks)
    write_markdown(page, markdown)
    raise typer.Exit(found.exit_code(warn_if_inconclusive=lenient))
