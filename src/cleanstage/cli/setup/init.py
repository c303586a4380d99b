"""`cleanstage init`."""

from pathlib import Path
from typing import Annotated

import typer

from cleanstage.cli.options import Json


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the suite.")],
    from_postgres: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Seed it with a dump of this database, which is only read."),
    ] = None,
    json: Json = False,
) -> None:
    """Start a suite that runs, and passes its audit, as it is written."""
    import shlex

    from cleanstage.cli.output.document import print_json
    from cleanstage.cli.output.progress import LiveProgress
    from cleanstage.report.text import visible
    from cleanstage.starter.create import init

    with LiveProgress() as watcher:
        written = init(folder, from_postgres=from_postgres, watcher=watcher)
    if json:
        print_json({"ok": True, "out": str(folder), "files": [str(path) for path in written]})
        return
    for path in written:
        print(visible(f"Wrote {path}"))
    if from_postgres is not None:
        print("\nCredentials in seed.sql are replaced. Its other data is real, so Git ignores it.")
    name = visible(shlex.quote(str(folder)))
    print(f"\nNext:\n  cleanstage run {name} --agent reference --agent noop\n  cleanstage audit {name}")
    print(f"  cleanstage run {name} --agent openai/MODEL")
