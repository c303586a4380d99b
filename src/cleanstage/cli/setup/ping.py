"""`cleanstage ping`."""

from pathlib import Path
from typing import Annotated

import typer

from cleanstage.cli.options import Json


def command(
    agent: Annotated[
        str, typer.Argument(help="openai/MODEL, anthropic/MODEL, or one of the suite's agents.")
    ],
    suite: Annotated[
        Path | None, typer.Option(help="The suite that names the agent. By default, this folder's.")
    ] = None,
    json: Json = False,
) -> None:
    """Send one request to an agent's model, and say what is wrong."""
    from cleanstage.cli.output.document import print_json
    from cleanstage.models.ping import ping
    from cleanstage.report.text import visible
    from cleanstage.suite.agents import PROVIDERS, resolve
    from cleanstage.suite.loading.load import load

    if suite is None and agent.partition("/")[0] not in PROVIDERS and Path("suite.yaml").exists():
        suite = Path("suite.yaml")
    found = ping(resolve(load(suite).agents if suite else {}, agent))
    if json:
        print_json({"ok": found.finding == "ok", **found.model_dump(mode="json")})
        raise typer.Exit(found.exit_code)
    lines = [found.detail, f"  URL: {found.url}"]
    if (call := found.call) and not call.error:
        tokens = (
            "" if call.input_tokens is None else f", {call.input_tokens} tokens in, {call.output_tokens} out"
        )
        lines.append(f"  Model: {call.served_model or call.model}, {call.seconds:.2f} s{tokens}")
    lines += [f"  Evidence: {found.evidence}"] if found.evidence else []
    lines += [f"  Note: {note}" for note in found.notes]
    lines += [f"Mend: {found.mend}"] if found.mend else []
    print(visible("\n".join(lines)))
    raise typer.Exit(found.exit_code)
