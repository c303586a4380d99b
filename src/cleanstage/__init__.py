"""Evaluate tool-using agents in a fresh, seeded container for every trial.

Names are imported on first use. That keeps the command line quick, and lets this same file serve
in the container, where only `tool`, `Stores` and `ToolError` exist.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cleanstage.api.bake import Bakes, bake
    from cleanstage.api.replay import replay
    from cleanstage.api.resume import resume
    from cleanstage.api.run import ControlsFailed, run
    from cleanstage.api.validate import Validation, validate
    from cleanstage.controls.audit.run import audit
    from cleanstage.controls.results import Audit, Swap
    from cleanstage.controls.swap.run import swap
    from cleanstage.dialogue.generate.suite import generate_dialogues
    from cleanstage.errors import CleanstageError, EnvironmentFailure, InputError
    from cleanstage.files.writing import Generated
    from cleanstage.guest.errors import ToolError
    from cleanstage.guest.tools.custom.api import Stores, tool
    from cleanstage.interop.harbor.convert import import_harbor
    from cleanstage.interop.output import Imported
    from cleanstage.interop.tau2.convert import import_tau2
    from cleanstage.longcontext.contamination.overlap import Overlap, overlap
    from cleanstage.longcontext.generate import generate_needles
    from cleanstage.report.html import write_report
    from cleanstage.results.compare import Comparison, compare
    from cleanstage.results.rows import rows
    from cleanstage.results.summary import Summary, summarise
    from cleanstage.runs.execute import Interrupted
    from cleanstage.runs.folder import Run, open_run
    from cleanstage.runs.merge import merge
    from cleanstage.starter.create import init
    from cleanstage.stores.changes import Change
    from cleanstage.suite.loading.load import load
    from cleanstage.suite.model import Suite
    from cleanstage.trial.record import Record
    from cleanstage.version import __version__
    from cleanstage.watcher import Attempt, RunStart, Watcher

_HOMES = {
    "Attempt": "watcher",
    "Audit": "controls.results",
    "Bakes": "api.bake",
    "Change": "stores.changes",
    "CleanstageError": "errors",
    "Comparison": "results.compare",
    "ControlsFailed": "api.run",
    "EnvironmentFailure": "errors",
    "Generated": "files.writing",
    "Imported": "interop.output",
    "InputError": "errors",
    "Interrupted": "runs.execute",
    "Overlap": "longcontext.contamination.overlap",
    "Record": "trial.record",
    "Run": "runs.folder",
    "RunStart": "watcher",
    "Stores": "guest.tools.custom.api",
    "Suite": "suite.model",
    "Summary": "results.summary",
    "Swap": "controls.results",
    "ToolError": "guest.errors",
    "Validation": "api.validate",
    "Watcher": "watcher",
    "__version__": "version",
    "audit": "controls.audit.run",
    "bake": "api.bake",
    "compare": "results.compare",
    "generate_dialogues": "dialogue.generate.suite",
    "generate_needles": "longcontext.generate",
    "import_harbor": "interop.harbor.convert",
    "import_tau2": "interop.tau2.convert",
    "init": "starter.create",
    "load": "suite.loading.load",
    "merge": "runs.merge",
    "open_run": "runs.folder",
    "overlap": "longcontext.contamination.overlap",
    "replay": "api.replay",
    "resume": "api.resume",
    "rows": "results.rows",
    "run": "api.run",
    "summarise": "results.summary",
    "swap": "controls.swap.run",
    "tool": "guest.tools.custom.api",
    "validate": "api.validate",
    "write_report": "report.html",
}
__all__ = [
    "Attempt",
    "Audit",
    "Bakes",
    "Change",
    "CleanstageError",
    "Comparison",
    "ControlsFailed",
    "EnvironmentFailure",
    "Generated",
    "Imported",
    "InputError",
    "Interrupted",
    "Overlap",
    "Record",
    "Run",
    "RunStart",
    "Stores",
    "Suite",
    "Summary",
    "Swap",
    "ToolError",
    "Validation",
    "Watcher",
    "__version__",
    "audit",
    "bake",
    "compare",
    "generate_dialogues",
    "generate_needles",
    "import_harbor",
    "import_tau2",
    "init",
    "load",
    "merge",
    "open_run",
    "overlap",
    "replay",
    "resume",
    "rows",
    "run",
    "summarise",
    "swap",
    "tool",
    "validate",
    "write_report",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'cleanstage' has no attribute {name!r}")
    return getattr(__import__(f"cleanstage.{_HOMES[name]}", fromlist=[name]), name)
