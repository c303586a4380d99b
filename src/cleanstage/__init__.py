"""Evaluate tool-using agents in a fresh, seeded container for every trial.

Names are imported on first use. That keeps the command line quick, and lets this same file serve
in the container, where only `tool`, `Stores` and `ToolError` exist.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cleanstage.errors import CleanstageError as CleanstageError
    from cleanstage.guest.errors import ToolError as ToolError
    from cleanstage.guest.toolkit import Stores as Stores
    from cleanstage.guest.toolkit import tool as tool
    from cleanstage.launch import resume as resume
    from cleanstage.launch import run as run
    from cleanstage.runs.folder import open_run as open_run
    from cleanstage.suite.load import load as load

_HOMES = {
    "CleanstageError": "errors",
    "Stores": "guest.toolkit",
    "ToolError": "guest.errors",
    "audit": "controls.audit",
    "bake": "sandbox.bake",
    "compare": "runs.compare",
    "import_harbor": "interop.harbor.convert",
    "import_tau2": "interop.tau2.convert",
    "load": "suite.load",
    "merge": "runs.merge",
    "open_run": "runs.folder",
    "resume": "launch",
    "rows": "runs.rows",
    "run": "launch",
    "summarise": "runs.summary",
    "swap": "controls.swap",
    "tool": "guest.toolkit",
    "validate": "validation",
    "write_report": "report.html",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'cleanstage' has no attribute {name!r}")
    return getattr(__import__(f"cleanstage.{_HOMES[name]}", fromlist=[name]), name)
