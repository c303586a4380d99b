"""`cleanstage swap`."""

from typing import Annotated

import typer

from cleanstage.cli.audit import (
    IsolationOption,
    JsonOption,
    JunitOption,
    MarkdownOption,
    Mode,
    OutOption,
    SuiteArgument,
    TaskOption,
    conclude,
)


def command(
    suite: SuiteArgument,
    agent: Annotated[list[str], typer.Option(metavar="NAME", help="Give it twice: A and B.")],
    task: TaskOption = None,
    permutations: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", show_default="8", help="The most task orders for an agent."),
    ] = None,
    isolation: IsolationOption = Mode.container,
    out: OutOption = None,
    junit: JunitOption = None,
    markdown: MarkdownOption = None,
    json: JsonOption = False,
) -> None:
    """Run A→B and B→A, permute the tasks, and name anything that leaks between trials."""
    from cleanstage.cli.terminal import activity
    from cleanstage.controls.swap import PERMUTATIONS, swap

    with activity() as progress:
        result = swap(
            suite,
            agent,
            tasks=task or (),
            permutations=PERMUTATIONS if permutations is None else permutations,
            isolation=isolation.value,
            out=out,
            progress=progress,
        )
    conclude(result, json, junit, markdown)
