"""The report: one HTML file that needs nothing else, and may load nothing else."""

import base64
import hashlib
from collections.abc import Sequence
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Any

from cleanstage.errors import InputError
from cleanstage.report.contents import gather
from cleanstage.report.output import check_output, output
from cleanstage.report.pages import charts, figures
from cleanstage.report.text import visible
from cleanstage.results.compare import Source
from cleanstage.runs.folder import Run
from cleanstage.version import __version__


def write_report(sources: Source | Sequence[Source], out: str | PathLike[str]) -> Path:
    """Reports on the folders of runs, audits and swaps. Every agent is compared with the first."""
    import jinja2

    listed = [sources] if isinstance(sources, Run | str | PathLike) else sources
    if not listed:
        raise InputError(
            "there is nothing to report on", mend="Name the folder of a run, an audit or a swap."
        )
    check_output(out, "report")
    contents = gather(listed)
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(charts=charts, figures=figures, kind=lambda block: type(block).__name__)
    environment.filters["visible"] = visible
    script = _asset("report.js")
    page = environment.get_template("report.html").render(
        contents=contents,
        index=contents.grid.finish(),
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )
    with output(out, "report") as file:
        file.write(page)
    return Path(out)


def _asset(name: str) -> str:
    return (resources.files("cleanstage.report") / "assets" / name).read_text(encoding="utf-8")


def _shown(value: Any) -> Any:
    return visible(value) if type(value) is str else value
