"""`cleanstage swap`."""

from typing import Annotated

import typer

from cleanstage.cli.auditing.audit import IsolationOption, OutOption, conclude
from cleanstage.cli.options import Isolation, Json, Junit, Markdown, SuiteArgument, Tasks


def command(
    suite: SuiteArgument,
    agent: Annotated[
        list[str], typer.Option("--agent", "-a", metavar="NAME", help="Give it twice: A and B.")
    ],
    task: Tasks = None,
    permutations: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", show_default="8", help="The most task orders for an agent."),
    ] = None,
    isolation: IsolationOption = Isolation.container,
    out: OutOption = None,
    junit: Junit = None,
    markdown: Markdown = None,
    json: Json = False,
) -> None:
    """Run A→B and B→A, permute the tasks, and name anything that leaks between trials."""
    from cleanstage.cli.output.progress import LiveProgress
    from cleanstage.controls.swap.run import PERMUTATIONS, swap
    from cleanstage.report.output import check_outputs

    check_outputs(junit, markdown)
    with LiveProgress() as watcher:
        result = swap(
            suite,
            agent,
            tasks=task or (),
            permutations=PERMUTATIONS if permutations is None else permutations,
            isolation=isolation.value,
            out=out,
            watcher=watcher,
        )
    conclude(result, json, junit, markdown)
