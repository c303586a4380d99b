"""`replay`: an earlier run's replies, in fresh containers, against today's checks."""

from collections.abc import Sequence

from cleanstage.runs.folder import Location, Run, as_run
from cleanstage.runs.launch.options import ReplayOptions
from cleanstage.runs.launch.replay import replay_run
from cleanstage.runs.plan import as_list
from cleanstage.runs.writer import unused_folder
from cleanstage.suite.model import Suite
from cleanstage.watcher import SILENT, Watcher


def replay(
    run: Run | Location,
    *,
    suite: Suite | Location | None = None,
    tasks: str | Sequence[str] = (),
    out: Location | None = None,
    jobs: int | None = None,
    judge: bool = False,
    watcher: Watcher = SILENT,
) -> Run:
    """Plays a run again with no model, into a new run. What the old one did not finish stays `not_run`.

    `judge` lets a `judge` check ask its model where no recorded verdict answers the same question.
    """
    old = as_run(run)
    options = ReplayOptions(tasks=as_list(tasks), jobs=jobs, judge=judge, out=unused_folder(out))
    return replay_run(old, suite, options, watcher)
