"""`cleanstage doctor`."""

import typer

from cleanstage.cli.options import Json

_STYLES = {"ok": "green", "warning": "yellow", "error": "bold red"}


def command(
    json: Json = False,
) -> None:
    """Check that this machine can run trials."""
    from rich.text import Text

    from cleanstage.api.doctor import examine
    from cleanstage.cli.output.document import print_json
    from cleanstage.cli.output.terminal import console
    from cleanstage.errors import ExitCode
    from cleanstage.report.text import visible

    findings = examine()
    ok = all(finding.status != "error" for finding in findings)
    if json:
        print_json({"ok": ok, "findings": [finding.model_dump() for finding in findings]})
    else:
        out = console()
        for finding in findings:
            status = (f"{finding.status:9}", _STYLES[finding.status])
            out.print(Text.assemble(status, f"{finding.item:12}", visible(finding.detail)), soft_wrap=True)
            if finding.mend:
                out.print(f"{'':21}Mend: {finding.mend}", soft_wrap=True)
    raise typer.Exit(ExitCode.OK if ok else ExitCode.ENVIRONMENT)
