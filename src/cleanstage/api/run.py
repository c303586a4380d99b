"""Starting and resuming runs: all that `cleanstage run` and `cleanstage resume` do."""

from __future__ import annotations

import datetime
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from cleanstage.api.validate import as_warnings, parse_python_files, passed_over
from cleanstage.errors import CleanstageError, InputError
from cleanstage.models.gateway import Gateway
from cleanstage.results.gate import check_plan, missing_tasks, not_judged
from cleanstage.runs import plan
from cleanstage.runs.agents import ResolvedAgents, as_written, resolve_agents, suite_of, supporting
from cleanstage.runs.capacity import Demand, default_jobs, hardware
from cleanstage.runs.execute import Interrupted, SpecFor, execute, spent, unfinished
from cleanstage.runs.folder import MANIFEST, MARK, Location, Run, as_run, open_run
from cleanstage.runs.holdout import log_use
from cleanstage.runs.identity import drift
from cleanstage.runs.identity.provenance import describe, describe_worlds, moving_names
from cleanstage.runs.manifest import Manifest, Selection
from cleanstage.runs.plan import as_list
from cleanstage.runs.schedule import check_options, open_executor
from cleanstage.runs.writer import check_unused, writing
from cleanstage.suite.lint.refusals import refuse_unsound
from cleanstage.suite.loading import private_paths
from cleanstage.suite.loading.load import load
from cleanstage.suite.model import Suite
from cleanstage.suite.tasks import Task
from cleanstage.trial.record import Isolation
from cleanstage.watcher import Watcher

if TYPE_CHECKING:
    from cleanstage.trial.preparing.preparer import Preparer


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
    watcher: Watcher | None = None,
) -> Run:
    """Runs each agent on each task, and returns the run's folder, opened.

    The arguments are those of `cleanstage run`. A trial's fault is its status and is never raised;
    if the run had to stop early, as with a bad key, `Run.stopped` says why.
    """
    watcher = watcher or Watcher()
    _check_numbers(isolation, repeats, budget)
    check_options(isolation, jobs, ray)
    if out is not None:
        out = os.path.expanduser(out)
        check_unused(Path(out))
    players = resolve_agents(suite if isinstance(suite, Suite) else load(Path(suite)), as_list(agents))
    suite, split = players.suite, "holdout" if holdout else "open"
    selection = Selection.model_validate(
        {"tasks": as_list(tasks), "tags": as_list(tags), "split": split, "since": since, "until": until}
    )
    chosen, notes = plan.select(suite, selection)
    parse_python_files(suite, chosen)
    refuse_unsound(suite, chosen, players.agents)
    # None is a reason to stop the run, so only its summary tells of them.
    warnings = [
        *not_judged(suite.gate, chosen),
        *check_plan(suite.gate, chosen, suite.tasks),
        *moving_names(suite, chosen, players.agents),
        *as_warnings(list(passed_over(suite))),
    ]
    missing = missing_tasks(suite, selection, chosen)
    chosen, part = (chosen, None) if shard is None else plan.deal(chosen, shard)
    for note in notes:
        watcher.note(note)
    for warning in private_paths.left_out(suite, chosen):
        watcher.note(" ".join(filter(None, [warning.cause, warning.mend])))
    manifest = _describe(players, chosen, repeats).model_copy(
        update={
            "arguments": list(watcher.arguments),
            "selection": selection,
            "shard": part,
            "order_seed": seed,
            "isolation": isolation,
            "start_check": start_check,
            "budget": budget,
            "warnings": warnings,
            "missing_tasks": missing,
        }
    )

    with Gateway(budget, watcher=watcher) as gateway:
        # References and controls run on this machine, which a cluster's --jobs would swamp.
        local_jobs = None if ray else jobs
        preparer = _prepare(players, chosen, manifest, gateway, local_jobs, watcher)
        worlds = describe_worlds(suite, chosen, manifest, preparer.baked)
        controls = _controls(players, chosen, skip_controls, local_jobs, watcher)
        folder = Path(_default_folder(manifest) if out is None else out).absolute()
        _keep_out_of_seeds(folder, players)
        demand = Demand.of(map(suite.world_of, chosen), players.agents.values())
        with (
            _resumable(folder),
            open_executor(
                manifest.run_id, gateway, demand, isolation=isolation, jobs=jobs, ray=ray, watcher=watcher
            ) as place,
            writing(folder, new=True) as writer,
        ):
            found = {
                "worlds": worlds,
                "controls": controls,
                "hardware": hardware(),
                "jobs": place.jobs.number,
            }
            manifest = manifest.model_copy(update=found)
            if holdout:
                watcher.note(log_use(manifest, folder))
            writer.begin(manifest)
            return execute(writer, manifest, _spec_for(preparer, players), place, watcher)


def resume(
    run: Run | Location,
    *,
    suite: Suite | Location | None = None,
    jobs: int | None = None,
    ray: str | None = None,
    budget: float | None = None,
    watcher: Watcher | None = None,
) -> Run:
    """Runs what a run lacks: trials that never ran, met an environment error or had an invalid start.

    `RUN:AGENT` finishes one agent alone.
    `suite` is needed only if it has moved, or was made in Python. `budget` replaces the run's, for good.
    """
    watcher = watcher or Watcher()
    asked = as_run(run)
    folder = asked.dir
    with writing(folder) as writer:
        opened = open_run(folder)
        part = Run(folder, asked.manifest)
        manifest = opened.manifest
        _check_numbers(manifest.isolation, manifest.repeats, budget)
        check_options(manifest.isolation, jobs, ray)
        if not unfinished(part):
            if manifest.resumable and (suite or Path(manifest.suite.path).exists()):
                # Or the old verdicts would pass for those of an edited suite.
                _recast(opened, suite, watcher)
            watcher.note("Nothing is left to run.")
            return part
        _check_resumable(opened)
        players, chosen, now = _recast(opened, suite, watcher)
        players = players._replace(agents={name: players.agents[name] for name in part.manifest.agents})
        budget = manifest.budget if budget is None else budget
        with _resumable(folder), Gateway(budget, spent(opened), watcher=watcher) as gateway:
            preparer = _prepare(players, chosen, manifest, gateway, None if ray else jobs, watcher)
            worlds = describe_worlds(players.suite, chosen, now, preparer.baked)
            _refuse(opened, list(drift.of_images(manifest, now.model_copy(update={"worlds": worlds}))))
            demand = Demand.of(map(players.suite.world_of, chosen), players.agents.values())
            with open_executor(
                manifest.run_id, gateway, demand, jobs=jobs, ray=ray, watcher=watcher
            ) as place:
                if budget != manifest.budget:
                    writer.begin(manifest.model_copy(update={"budget": budget}))
                planned = part.manifest.model_copy(update={"budget": budget})
                return execute(writer, planned, _spec_for(preparer, players), place, watcher)


class ControlsFailed(CleanstageError):
    """The `noop` and `reference` controls found that the suite cannot be trusted."""


def _check_numbers(isolation: str, repeats: int, budget: float | None) -> None:
    if isolation not in get_args(Isolation):
        raise InputError(f"unknown isolation {isolation!r}", mend=f"Use {', '.join(get_args(Isolation))}.")
    if repeats < 1:
        raise InputError(f"--repeats is {repeats}", mend="Give 1 or more.")
    if budget is not None and not 0 < budget < math.inf:
        raise InputError(f"--budget is {budget}", mend="Give an amount above 0, or leave it out.")


def _describe(players: ResolvedAgents, tasks: Sequence[Task], repeats: int) -> Manifest:
    return describe(players.suite, tasks, players.agents, repeats=repeats, borrowed=players.borrowed)


def _prepare(
    players: ResolvedAgents,
    tasks: Sequence[Task],
    manifest: Manifest,
    gateway: Gateway,
    jobs: int | None,
    watcher: Watcher,
) -> Preparer:
    from cleanstage.trial.preparing.preparer import Preparer

    suite = players.suite
    capped = next((limits for task in tasks if (limits := suite.limits_of(task)).cost), None)
    for name, agent in players.agents.items():
        gateway.verify(name, agent, capped)
    for name, agent in supporting(suite, tasks, players.agents).items():
        gateway.verify(name, agent)
    preparer = Preparer(suite, manifest.run_id, watcher=watcher, start_check=manifest.start_check)
    jobs = jobs or default_jobs(hardware(), Demand.of(map(suite.world_of, tasks), ())).number
    preparer.warm(tasks, players.agents, jobs)
    return preparer


def _spec_for(preparer: Preparer, players: ResolvedAgents) -> SpecFor:
    tasks = {task.id: task for task in players.suite.tasks}
    return lambda trial, attempt: preparer.spec(
        tasks[trial.task], trial.agent, players.agents[trial.agent], repeat=trial.repeat, attempt=attempt
    )


def _controls(
    players: ResolvedAgents, tasks: Sequence[Task], skip: bool, jobs: int | None, watcher: Watcher
) -> Literal["passed", "skipped", "not_needed"]:
    if skip:
        return "skipped"
    # A script is itself a control, which is run to see what the checks make of it.
    if not tasks or all(agent.kind == "script" for agent in players.agents.values()):
        return "not_needed"
    from cleanstage.controls.audit.preflight import preflight

    found = preflight(players.suite, tasks, jobs=jobs, watcher=watcher)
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


def _default_folder(manifest: Manifest) -> Path:
    name = re.sub(r"[^\w.]+", "-", manifest.suite.name)[:40].strip("-.")
    return Path("runs", f"{name or 'run'}-{manifest.run_id}")


def _keep_out_of_seeds(folder: Path, players: ResolvedAgents) -> None:
    """Marks a parent that has to be made inside a seed, which even an empty folder would change."""
    seeds = [
        players.suite.path.parent,
        *players.suite.world.files,
        *(a.files for a in players.agents.values()),
    ]
    top = next((parent for parent in reversed(folder.resolve().parents) if not parent.exists()), None)
    if top and any(top.is_relative_to(seed.resolve()) for seed in seeds if seed):
        with suppress(OSError):  # The writer meets it too, and words it.
            top.mkdir()
            (top / MARK).touch()


@contextmanager
def _resumable(folder: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if (folder / MANIFEST).exists():
            raise Interrupted(folder) from None
        raise


def _check_resumable(run: Run) -> None:
    if run.manifest.kind != "run":
        raise InputError(
            f"only `run` can be resumed, and this is a {run.manifest.kind}",
            file=run.dir,
            mend=f"Run `cleanstage {run.manifest.kind}` again.",
        )
    if run.manifest.isolation != "container":
        raise InputError(
            f"this run had --isolation {run.manifest.isolation}, and the container that it shared is gone",
            file=run.dir,
            mend="Start a new run.",
        )


def _recast(
    run: Run, suite: Suite | Location | None, watcher: Watcher
) -> tuple[ResolvedAgents, list[Task], Manifest]:
    """The run's agents and tasks as the suite has them today, unless they have changed."""
    manifest = run.manifest
    loaded = suite_of(run, suite)
    players = resolve_agents(loaded, [as_written(name, agent) for name, agent in manifest.agents.items()])
    tasks = [task for task in loaded.tasks if task.id in manifest.tasks]
    now = _describe(players, tasks, manifest.repeats).model_copy(update={"start_check": manifest.start_check})
    _refuse(run, [*drift.of_setup(manifest, now), *drift.of_tasks(manifest, now)])
    for name, agent in now.agents.items():
        if (before := manifest.agents[name].about.get("endpoint")) != agent.about.get("endpoint"):
            watcher.note(f"{name} began at {before}, and goes on at {agent.about.get('endpoint')}.")
    return players, tasks, now


def _refuse(run: Run, changes: list[str]) -> None:
    if changes:
        raise InputError(
            "\n  ".join(["this run cannot be resumed, as these have changed since it began:", *changes]),
            file=run.dir,
            mend="Undo the changes, or start a new run.",
        )
