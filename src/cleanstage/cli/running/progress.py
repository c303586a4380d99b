"""A run's progress, on stderr: a live bar in a terminal, else a line for each trial."""

from __future__ import annotations

import gc
import sys
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Self

from cleanstage.cli.output.terminal import console
from cleanstage.cli.reading.trials import trial_line
from cleanstage.report.text import visible
from cleanstage.runs.capacity import Jobs
from cleanstage.runs.manifest import Manifest
from cleanstage.trial.record import Record
from cleanstage.watcher import Watcher

if TYPE_CHECKING:
    from rich.progress import Progress


class LiveProgress(Watcher):
    def __init__(self) -> None:
        self._out = console(stderr=True)
        self._bar = self._make_bar() if sys.stderr.isatty() else None
        self._counts: Counter[str] = Counter()
        self._waiting = 0
        self._repeats = False
        self._quiet_until = 0.0
        self.resumable: Path | None = None
        self.arguments = sys.argv[1:]

    def _make_bar(self) -> Progress:
        from rich import progress

        bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(bar_width=24),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.TimeRemainingColumn(compact=True),
            console=self._out,
            transient=True,
            refresh_per_second=4,
        )
        bar.add_task("Starting", total=None)
        return bar

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def doing(self, what: str) -> None:
        if self._bar:
            self._bar.update(self._bar.task_ids[0], description=visible(what))
        else:
            self.note(what)

    def note(self, text: str) -> None:
        self._out.print(visible(text), soft_wrap=True)

    def waiting(self, why: str) -> None:
        # Under a rate limit every trial waits, all the time.
        if (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + 10
            self._out.print(visible(why), style="dim", soft_wrap=True)

    def began(self, folder: Path, manifest: Manifest, waiting: int, jobs: Jobs) -> None:
        # `main` made collections rare for the imports. From here on each trial leaves cycles to collect.
        gc.freeze()
        gc.set_threshold(2000)
        self._waiting, self._repeats = waiting, manifest.repeats > 1
        self.resumable = folder if manifest.resumable else None
        for mark in manifest.marks:
            self._out.print(mark, style="bold red", soft_wrap=True)
        planned = len(manifest.trials)
        share = f"{waiting:,}" if waiting == planned else f"{waiting:,} of {planned:,}"
        self.note(f"Running {share} trial{'s' * (planned != 1)} into {folder}")
        self.note(f"At most {jobs.number} at once, limited by {jobs.limit}")
        if self._bar:
            self._bar.reset(self._bar.task_ids[0], total=waiting, description=f"0/{waiting}")

    def finished(self, record: Record, retry: bool) -> None:
        if not retry:
            self._counts[record.status] += 1
        done = self._counts.total()
        line = trial_line(record, repeats=self._repeats)
        if retry:
            line.append(" (to be retried)", "yellow")
        if not self._bar:
            width = len(str(self._waiting))
            print(f"[{done:{width}}/{self._waiting}] {line.plain}", file=sys.stderr, flush=True)
            return
        if record.status != "pass":
            self._out.print(line, no_wrap=True, overflow="ellipsis")
        tally = ", ".join(f"{count} {status}" for status, count in self._counts.items())
        self._bar.update(
            self._bar.task_ids[0], completed=done, description=f"{done}/{self._waiting}  {tally}"
        )
