"""How `run`, `resume`, `replay`, `merge` and `show` end: the summary, the JSON and the exit code."""

import os
import shlex
import signal
import sys
import time
from collections.abc import Callable, Iterable
from json import dumps, loads
from pathlib import Path
from typing import Any, NoReturn

import typer

from cleanstage.cli.progress import LiveProgress
from cleanstage.cli.summary import conclude
from cleanstage.cli.terminal import console
from cleanstage.cli.trials import TrialPrinter, trial_line
from cleanstage.errors import ExitCode
from cleanstage.report.output import check_outputs
from cleanstage.report.text import visible
from cleanstage.runs.execute import Interrupted, Watcher
from cleanstage.runs.files import plain
from cleanstage.runs.folder import Run, open_run
from cleanstage.runs.manifest import FORMAT
from cleanstage.runs.policy import RULES
from cleanstage.runs.summary import Summary, summarise
from cleanstage.trial.record import Record

_BULK = {"format", "transcript", "model_calls", "logs"}
_MOST_LINES = 60
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_ECHO_SECONDS = 0.3


def watch(
    work: Callable[[Watcher], Run], *, json: bool, junit: Path | None = None, markdown: Path | None = None
) -> NoReturn:
    """Shows the progress of `work`, then finishes. After Ctrl-C it says how to go on."""
    check_outputs(junit, markdown)
    try:
        with LiveProgress() as progress:
            _take_signals(progress)
            run = work(progress)
    except Interrupted as interrupted:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        run = open_run(interrupted.dir)
        scored, planned = run.counts["pass"] + run.counts["fail"], run.counts["planned"]
        _say(*run.manifest.marks, f"Interrupted, with {scored:,} of {planned:,} trials scored.", _next(run))
        if json:
            print_document(summarise(run), run.trials)
        raise typer.Exit(ExitCode.INTERRUPTED) from None
    finish(run, json=json, junit=junit, markdown=markdown)


def _take_signals(progress: LiveProgress) -> None:
    """The first stops the run in order. A later one quits at once, and leaves the rest to the janitor."""
    first: list[float] = []

    def handle(*_: object) -> None:
        if not first:
            first.append(time.monotonic())
            raise KeyboardInterrupt
        # Wrappers such as `timeout` deliver one signal twice.
        if time.monotonic() - first[0] > _ECHO_SECONDS:
            show_cursor = "\x1b[?25h" * sys.stderr.isatty()
            hint = _resume_hint(progress.resumable) if progress.resumable else "Interrupted."
            os.write(sys.stderr.fileno(), f"{show_cursor}\n{visible(hint)}\n".encode())
            os._exit(ExitCode.INTERRUPTED)

    for number in _SIGNALS:
        signal.signal(number, handle)


def finish(run: Run, *, json: bool, junit: Path | None = None, markdown: Path | None = None) -> NoReturn:
    try:
        summary = conclude(run, json_mode=json, junit=junit, markdown=markdown)
        if json:
            print_document(summary, run.trials)
    finally:
        sys.stdout.flush()
        _say(f"The run stopped early: {run.stopped}" if run.stopped else None, _next(run))
    raise typer.Exit(summary.exit_code)


def _say(*lines: str | None) -> None:
    for line in filter(None, lines):
        print(visible(line), file=sys.stderr)


def _next(run: Run) -> str:
    if run.manifest.resumable and any(rule.resumed and run.counts[status] for status, rule in RULES.items()):
        return _resume_hint(run.dir)
    return f"Read it with: cleanstage show {shlex.quote(str(run.dir))} [TRIAL]"


def _resume_hint(folder: Path) -> str:
    return f"Finish it with: cleanstage resume {shlex.quote(str(folder))}"


def print_document(summary: Summary, trials: Iterable[Record], *, whole: bool = False) -> None:
    """The document of `--json`. It is written a trial at a time, so that a large run is never in memory."""
    run = summary.run
    head = {
        "format": FORMAT,
        "run_dir": str(run.dir),
        "counts": summary.counts,
        "marks": run.manifest.marks,
        "isolation": run.manifest.isolation,
        "start_check": run.manifest.start_check,
        "controls": run.manifest.controls,
        "warnings": run.warnings,
        "stopped": run.stopped and str(run.stopped),
    }
    sys.stdout.flush()
    _write(_encoded(head | summary.document(), indent=2).removesuffix("\n}") + ',\n  "trials": [')
    for number, record in enumerate(trials):
        entry = record.model_dump(exclude=None if whole else _BULK)
        _write(f"{',' * bool(number)}\n    {_encoded(entry)}")
    _write("\n  ]\n}\n")
    sys.stdout.buffer.flush()


def _encoded(value: Any, indent: int | None = None) -> str:
    try:
        return dumps(value, ensure_ascii=False, indent=indent, default=plain, allow_nan=False)
    except ValueError:
        # JSON has no NaN or Infinity, and most readers refuse the whole document for one.
        return _encoded(loads(dumps(value, default=plain), parse_constant=str), indent)


def _write(text: str) -> None:
    sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace"))


def show_run(run: Run, *, json: bool, full: bool) -> None:
    from cleanstage.cli.pages import print_page
    from cleanstage.report.run import run_page

    summary = summarise(run)
    if json:
        print_document(summary, run.trials, whole=full)
        return
    out, planned = console(), len(run.manifest.trials)
    # A long run lists only what needs a look.
    brief = planned > _MOST_LINES and not full
    listed = 0
    for record in run.trials:
        if not brief or (record.status != "pass" and listed < _MOST_LINES):
            out.print(trial_line(record, repeats=run.manifest.repeats > 1), soft_wrap=True)
            listed += 1
    if listed < planned:
        out.print(f"{planned - listed:,} trials are not listed. --full lists them all.", style="dim")
    out.print()
    print_page(run_page(summary), details=full)


def show_trials(run: Run, name: str, *, json: bool, full: bool) -> None:
    found = run.find(name)
    if json:
        print_document(summarise(run), map(run.last, found), whole=True)
        return
    out = console()
    for mark in run.manifest.marks:
        out.print(mark, style="bold red", soft_wrap=True)
    for trial in found:
        TrialPrinter(out, full=full).print(run.last(trial), run.attempts(trial)[:-1])
