"""`cleanstage import`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cleanstage.cli.options import Json

if TYPE_CHECKING:
    from cleanstage.interop.output import Imported

command = typer.Typer(help="Turn another tool's benchmark into a suite.", no_args_is_help=True)

Out = Annotated[Path, typer.Option(help="The new suite's folder.")]


@command.command()
def tau2(
    source: Annotated[Path, typer.Argument(help="The folder with db.json, tasks.json and policy.md.")],
    out: Out,
    user_model: Annotated[str | None, typer.Option(help="PROVIDER/MODEL that plays the user.")] = None,
    judge: Annotated[str | None, typer.Option(help="PROVIDER/MODEL that judges the assertions.")] = None,
    json: Json = False,
) -> None:
    """Import the retail domain of τ²-bench."""
    from cleanstage.interop.tau2.convert import import_tau2

    _print(import_tau2(source, out, user_model=user_model, judge=judge), json)


@command.command()
def harbor(
    source: Annotated[Path, typer.Argument(help="A task's folder, or a folder of tasks.")],
    out: Out,
    root: Annotated[
        bool, typer.Option("--root", help="Give root to the tasks that have it under Harbor.")
    ] = False,
    network: Annotated[
        bool, typer.Option("--network", help="Give the network to the tasks that have it under Harbor.")
    ] = False,
    map_image: Annotated[
        list[str] | None,
        typer.Option(metavar="FROM=TO", help="Use a local image for another. FROM may be a glob."),
    ] = None,
    keep_alive: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="The agent's processes that stay running for the tests."),
    ] = None,
    json: Json = False,
) -> None:
    """Import tasks in the format of Harbor and Terminal-Bench."""
    from cleanstage.errors import InputError
    from cleanstage.interop.harbor.convert import import_harbor

    images = {}
    for pair in map_image or ():
        theirs, _, ours = pair.partition("=")
        if not theirs or not ours:
            raise InputError(f"--map-image {pair} is no pair", mend="Write it like ubuntu:24.04=my-base.")
        images[theirs] = ours
    _print(
        import_harbor(source, out, root=root, network=network, images=images, keep_alive=keep_alive or ()),
        json,
    )


def _print(imported: Imported, json: bool) -> None:
    from cleanstage.cli.output.document import print_json
    from cleanstage.report.pages.figures import count
    from cleanstage.report.text import visible

    if json:
        print_json(imported.model_dump(mode="json"))
        return
    tasks: dict[tuple[str, str], list[str]] = {}
    for note in imported.notes:
        tasks.setdefault((note.feature, note.detail), []).extend([note.task] if note.task else [])
    for (feature, detail), ids in tasks.items():
        print(visible(f"{feature}: {detail}." + (f"\n    Tasks: {', '.join(ids)}" if ids else "")))
    skipped = f", and skipped {len(imported.skipped)}" if imported.skipped else ""
    print(visible(f"Imported {count(len(imported.tasks), 'task')} into {imported.out}{skipped}."))
    print(visible(f"Next: cleanstage audit {shlex.quote(str(imported.out))}"))
