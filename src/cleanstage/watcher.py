"""The one way in which long work tells of its progress."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cleanstage.runs.capacity import Jobs
    from cleanstage.runs.manifest import Manifest
    from cleanstage.trial.record import Record


class Watcher:
    """Is told how a run goes, from several threads. This one does nothing: override what you need."""

    arguments: Sequence[str] = ()
    """The command line that started the run, for the manifest."""

    def waiting(self, why: str) -> None:
        """A trial waits for a rate limit or a retry."""

    def doing(self, what: str) -> None:
        """A slow step of the set-up has begun."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def began(self, folder: Path, manifest: Manifest, waiting: int, jobs: Jobs) -> None:
        """The trials are about to start. `waiting` is less than the plan in a resumed run."""

    def finished(self, record: Record, retry: bool) -> None:
        """An attempt has been recorded. `retry` tells whether another will follow."""


SILENT = Watcher()
