"""Evaluate tool-using agents in a fresh, seeded container for every trial.

Names are imported on first use. That keeps the command line quick, and lets this same file serve
in the container, where only `tool`, `Stores` and `ToolError` exist.
"""

from __future__ import annotations

__version__ = "0.1.0"

_HOMES = {
    "Stores": "guest.toolkit",
    "ToolError": "guest.errors",
    "tool": "guest.toolkit",
    "CleanstageError": "errors",
    "load": "suite.load",
    "run": "launch",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'cleanstage' has no attribute {name!r}")
    return getattr(__import__(f"cleanstage.{_HOMES[name]}", fromlist=[name]), name)
