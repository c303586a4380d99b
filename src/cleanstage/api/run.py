"""`run`: agents on a suite's tasks, each trial in a fresh container."""

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from cleanstage.errors import CleanstageError
from cleanstage.models.gateway import Gateway
from cleanstage.runs.folder import Location, Run
from cleanstage.runs.launch.new import plan_run, start_run
from cleanstage.runs.launch.options import Capacity, RunOptions
from cleanstage.runs.launch.prepare import Plan, prepare
from cleanstage.runs.manifest import Controls, Selection
from cleanstage.runs.plan import as_list
from cleanstage.runs.writer import unused_folder
from cleanstage.suite.loading.load import load
from cleanstage.suite.model import Suite
from cleanstage.trial.record import Isolation
from cleanstage.watcher import SILENT, Watcher


class ControlsFailed(CleanstageError):
    """The `noop` and `reference` controls found that the suite cannot be trusted."""


def run(
    suite: Suite | Location,
    agents: str | Sequence[str],
    *,
    tasks: str | Sequence[str] = (),
    tags: str | Sequence[str] = (),
    holdout: bool = False,
    since: datetime.date | None = None,
    until: datetime.date | None = None,
    repeats: int = 1,
    seed: int = 0,
    shard: str | None = None,
    jobs: int | None = None,
    ray: str | None = None,
    budget: float | None = None,
    out: Location | None = None,
    isolation: Isolation = "container",
    start_check: bool = True,
    skip_controls: bool = False,
    watcher: Watcher = SILENT,
) -> Run:
    """Runs each agent on each task, and returns the run's folder, opened.

    The arguments are those of `cleanstage run`. A trial's fault is its status and is never raised;
    if the run had to stop early, as with a bad key, `Run.stopped` says why.
    """
    split: Literal["open", "holdout"] = "holdout" if holdout else "open"
    options = RunOptions(
        selection=Selection(tasks=as_list(tasks), tags=as_list(tags), split=split, since=since, until=until),
        shard=shard,
        repeats=repeats,
        seed=seed,
        isolation=isolation,
        start_check=start_check,
        skip_controls=skip_controls,
        capacity=Capacity(jobs=jobs, ray=ray, budget=budget),
        out=unused_folder(out),
    )
    if not isinstance(suite, Suite):
        suite = load(Path(suite))
    plan = plan_run(suite, as_list(agents), options, watcher)
    with Gateway(budget, watcher=watcher) as gateway:
        prepared = prepare(plan, gateway, options.capacity, watcher)
        controls = _run_controls(plan, options, watcher)
        return start_run(prepared, controls, options, watcher)


def _run_controls(plan: Plan, options: RunOptions, watcher: Watcher) -> Controls:
    if options.skip_controls:
        return "skipped"
    # A script is itself a control, which is run to see what the checks make of it.
    if not plan.tasks or all(agent.kind == "script" for agent in plan.resolved.agents.values()):
        return "not_needed"
    from cleanstage.controls.audit.preflight import preflight

    found = preflight(plan.resolved.suite, plan.tasks, jobs=options.capacity.local_jobs, watcher=watcher)
    if found.ok:
        return "passed"
    lines = [f"{each.task} ({each.control}): {each.detail} {each.mend}" for each in found.failures]
    lines += [f"{each.task}: {each.why}" for each in found.errors]
    error = ControlsFailed(
        "\n  ".join(["the controls failed, so no agent was started:", *lines]),
        mend="Mend these, which `cleanstage audit` shows in full. --skip-controls goes on regardless.",
    )
    error.exit_code = found.exit_code
    raise error
