"""`cleanstage audit`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cleanstage.cli.options import Isolation, Jobs, Json, Junit, Markdown, Ray, SuiteArgument, Tasks

if TYPE_CHECKING:
    from cleanstage.controls.results import Audit, Swap


IsolationOption = Annotated[
    Isolation,
    typer.Option(help="`shared` and `rollback` are broken on purpose, to show that leaks are found."),
]
OutOption = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", metavar="DIR", help="Keep the result and every trial, for `cleanstage report`."
    ),
]


def command(
    suite: SuiteArgument,
    task: Tasks = None,
    control: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Only these controls, and those that they rest on: start, noop, reference, claim, order, "
            "exposure, vandal, dump, mutant, lint.",
        ),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Let warnings fail the audit.")] = False,
    mutants: Annotated[
        int | None, typer.Option(min=1, metavar="N", show_default="16", help="The most to try for a task.")
    ] = None,
    judge: Annotated[
        bool, typer.Option("--judge", help="Call the judges too, at their model's cost.")
    ] = False,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Audit unchanged tasks again.")] = False,
    isolation: IsolationOption = Isolation.container,
    jobs: Jobs = None,
    ray: Ray = None,
    out: OutOption = None,
    junit: Junit = None,
    markdown: Markdown = None,
    json: Json = False,
) -> None:
    """Test the suite's checks and isolation with scripted controls, at no model cost."""
    from cleanstage.cli.output.progress import LiveProgress
    from cleanstage.controls.audit.run import MUTANTS, audit
    from cleanstage.report.output import check_outputs

    check_outputs(junit, markdown)
    with LiveProgress() as watcher:
        result = audit(
            suite,
            tasks=task or (),
            controls=control or (),
            mutants=mutants or MUTANTS,
            strict=strict,
            judge=judge,
            isolation=isolation.value,
            cache=not no_cache,
            jobs=jobs,
            ray=ray,
            out=out,
            watcher=watcher,
        )
    conclude(result, json, junit, markdown)


def conclude(result: Audit | Swap, json: bool, junit: Path | None, markdown: Path | None) -> None:
    """Prints first, so that a file that cannot be written loses no result."""
    from cleanstage.cli.output.document import print_json
    from cleanstage.cli.output.pages import print_page
    from cleanstage.controls.results import Audit
    from cleanstage.report.junit import write_junit
    from cleanstage.report.markdown import write_markdown
    from cleanstage.report.pages import controls

    if isinstance(result, Audit):
        page, cases = controls.audit_page(result), controls.audit_cases(result)
    else:
        page, cases = controls.swap_page(result), controls.swap_cases(result)
    if json:
        print_json(result.document() | {"marks": controls.marks(result)})
    else:
        print_page(page)
    if junit:
        write_junit(junit, result.suite, cases, controls.marks(result))
    write_markdown(page, markdown)
    raise typer.Exit(result.exit_code)
