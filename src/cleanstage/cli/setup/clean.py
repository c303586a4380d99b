"""`cleanstage clean`."""

from typing import Annotated

import typer

from cleanstage.cli.options import Json


def command(
    images: Annotated[
        bool, typer.Option("--images", help="Also remove baked worlds and installed packages.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Also remove those and the base image, which takes minutes to make.")
    ] = False,
    run: Annotated[str | None, typer.Option(metavar="ID", help="Only the containers of this run.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
    json: Json = False,
) -> None:
    """Remove the containers that dead runs left. Live runs and run folders are left alone."""
    import dataclasses

    from cleanstage.cli.output.document import print_json
    from cleanstage.container.leftovers import clean
    from cleanstage.errors import InputError
    from cleanstage.report.text import visible

    if run and (images or everything):
        raise InputError("images belong to no one run", mend="Give --run without --images and --all.")
    done = clean(run=run, baked=images, everything=everything, dry_run=dry_run)
    if json:
        return print_json(dataclasses.asdict(done) | {"dry_run": dry_run})
    removed = {"container": done.containers, "image": done.images, "folder": done.folders}
    lines = [
        f"{'Would remove' if dry_run else 'Removed'} {kind} {name}"
        for kind, names in removed.items()
        for name in names
    ]
    print(visible("\n".join([*(lines or ["Nothing to remove."]), *(f"Kept {why}" for why in done.kept)])))
    return None
