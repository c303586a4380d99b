"""`cleanstage validate`."""

from pathlib import Path
from typing import Annotated

import typer

from cleanstage.cli.options import Json


def command(
    suite: Annotated[Path | None, typer.Argument(help="The suite's folder or file.")] = None,
    schema: Annotated[
        bool, typer.Option("--schema", help="Print the JSON Schema of suite.yaml, for editors.")
    ] = False,
    json: Json = False,
) -> None:
    """Check a suite and read its seeds, without Docker."""
    from cleanstage.cli.output.document import print_json
    from cleanstage.errors import InputError
    from cleanstage.report.pages.figures import count
    from cleanstage.report.text import visible

    if schema:
        from cleanstage.suite.loading.schema import json_schema

        if suite is not None:
            raise InputError("--schema is the same for every suite", mend="Give a suite or --schema.")
        print_json(json_schema())
        return

    from cleanstage.api.validate import validate

    found = validate(suite or Path())
    if json:
        print_json(found.model_dump(mode="json"))
        return
    for warning in found.warnings:
        print(visible(f"Warning: {warning}"))
    parts = {"task": len(found.tasks), "agent": len(found.agents), "seed": len(found.seeds)}
    counts = ", ".join(count(number, noun) for noun, number in parts.items())
    print(visible(f"{found.name} is valid: {counts} read."))
