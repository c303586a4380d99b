"""Playing the recorded trials of an earlier run again, in the suite as it is today."""

from collections.abc import Sequence
from contextlib import closing
from itertools import takewhile

from cleanstage.errors import InputError
from cleanstage.models.gateway import Gateway
from cleanstage.models.playback import NoJudge
from cleanstage.models.recording import DIFFERS
from cleanstage.runs.agents import ResolvedAgents, as_written, resolve_agents, suite_of
from cleanstage.runs.capacity import Demand, hardware
from cleanstage.runs.folder import Location, Run, as_run
from cleanstage.runs.gate_plan import matches, missing_tasks
from cleanstage.runs.identity.provenance import describe, describe_worlds, new_run_id
from cleanstage.runs.launch.options import ReplayOptions
from cleanstage.runs.manifest import Planned, Selection
from cleanstage.runs.progress import attempt_of, start_of
from cleanstage.runs.schedule import open_executor, run_at
from cleanstage.runs.writer import writing
from cleanstage.suite.agents import Agent
from cleanstage.suite.model import Suite
from cleanstage.suite.tasks import Task
from cleanstage.trial.preparing.preparer import Preparer
from cleanstage.trial.record import Record
from cleanstage.trial.spec import TrialSpec
from cleanstage.watcher import SILENT, Watcher

_PROGRAMS = ("command", "python")


def replay_run(old: Run, suite: Suite | Location | None, options: ReplayOptions, watcher: Watcher) -> Run:
    resolved = _resolve_again(old, suite)
    tasks = _tasks(old, resolved.suite, options.tasks, watcher)
    planned = [trial for trial in old.manifest.trials if trial.task in tasks]
    playable = [trial for trial in planned if _was_played(_recording(old, trial))]
    if not playable:
        raise InputError("no agent finished a trial of this run", file=old.dir, mend="Resume it first.")
    left = len(planned) - len(playable)
    if left:
        watcher.note(f"{left} of {len(planned)} trials have no whole recording, and stay not run.")
    selection = old.manifest.selection
    if options.tasks:
        selection = selection.model_copy(update={"tasks": options.tasks})
    manifest = describe(
        resolved.suite,
        list(tasks.values()),
        resolved.agents,
        repeats=old.manifest.repeats,
        borrowed=resolved.borrowed,
        kind="replay",
        sources=[str(old.dir)],
        arguments=list(watcher.arguments),
        selection=selection,
        missing_tasks=_missing(old, resolved.suite, selection, tasks),
        shard=old.manifest.shard,
        trials=planned,
        warnings=[f"A replay of {old.dir}: the models' replies, tokens and costs are that run's."],
    )
    # The replies are those of the models and scripts as they were then. Only programs run as they are today.
    programs = {name: facts for name, facts in manifest.agents.items() if facts.kind in _PROGRAMS}
    agents = old.manifest.agents | programs
    preparer = Preparer(resolved.suite, manifest.run_id, watcher=watcher)
    preparer.warm(tasks.values(), resolved.agents)
    worlds = describe_worlds(resolved.suite, list(tasks.values()), manifest, preparer.baked)
    folder = (options.out or old.dir.with_name(f"replay-{manifest.run_id}")).absolute()
    demand = Demand.of(map(resolved.suite.world_of, tasks.values()), [Agent(script=[])])
    with (
        Gateway(watcher=watcher) if options.judge else NoJudge() as gateway,
        open_executor(manifest.run_id, gateway, demand, jobs=options.jobs) as executor,
        writing(folder, new=True) as writer,
    ):
        found = {"agents": agents, "worlds": worlds, "hardware": hardware(), "jobs": executor.jobs.number}
        manifest = manifest.model_copy(update=found)
        writer.begin(manifest)
        watcher.began(start_of(folder, manifest, len(playable), *executor.jobs))
        waiting = takewhile(lambda _: not writer.failure, playable)
        specs = (_spec(preparer, resolved, tasks[trial.task], _recording(old, trial)) for trial in waiting)
        with closing(run_at(executor, specs, writer.keep)) as records:
            for record in records:
                watcher.finished(attempt_of(record))
        new = Run(folder, manifest)
        new.stopped = writer.failure
    return new


def spec_of_trial(run: Run | Location, name: str, *, watcher: Watcher = SILENT) -> TrialSpec:
    """The spec that plays one trial again, as far as it was recorded, in the suite as it is today."""
    run = as_run(run)
    trial, *others = run.find(name)
    if others:
        cause = f"{name!r} names {len(others) + 1} trials"
        raise InputError(cause, file=run.dir, mend=f"Name one, such as {trial.id}.")
    resolved = _resolve_again(run.only(trial.agent), None)
    recording = run.last(trial)
    if not recording.transcript:
        cause = f"{trial.id} has nothing to replay: it is {recording.status}"
        raise InputError(cause, file=run.dir, mend="`cleanstage shell SUITE` opens a fresh world.")
    task = next((task for task in resolved.suite.tasks if task.id == trial.task), None)
    if task is None:
        raise InputError(f"the suite no longer has the task {trial.task}", file=resolved.suite.path)
    if recording.stop_reason is None:
        recording = recording.model_copy(update={"stop_reason": "agent_error"})
    return _spec(Preparer(resolved.suite, new_run_id(), watcher=watcher), resolved, task, recording)


def differences(old: Run, new: Run) -> list[str]:
    """A line for each verdict that moved, and for each place at which a trial left its recording."""
    lines = []
    for trial in new.manifest.trials:
        before, after = old.last(trial), new.last(trial)
        found = [w.removeprefix(DIFFERS).strip() for w in after.warnings if w.startswith(DIFFERS)]
        if after.status not in (before.status, "not_run"):
            found.insert(0, f"was {before.status}, and is {after.status}")
        name = f"{trial.agent}/{trial.task}" + (f"/{trial.repeat}" if new.manifest.repeats > 1 else "")
        lines += [f"{name}: {line}" for line in found]
    return lines


def _missing(old: Run, suite: Suite, selection: Selection, chosen: dict[str, Task]) -> list[str]:
    if old.manifest.shard:
        # What a shard lacks may be in another.
        return old.manifest.missing_tasks
    return missing_tasks(suite, selection, list(chosen.values()))


def _recording(run: Run, trial: Planned) -> Record:
    """The attempt that counts. Scoring rules 1 gave an agent that had finished a second chance."""
    if run.manifest.scoring_rules == 1:
        for attempt in run.attempts(trial):
            if _was_played(attempt):
                return attempt
    return run.last(trial)


def _was_played(record: Record) -> bool:
    # One that had failed for certain before an outage has no stop reason.
    return record.stop_reason is not None or record.scored


def _spec(preparer: Preparer, resolved: ResolvedAgents, task: Task, recording: Record) -> TrialSpec:
    # The old diff and logs may be large, and nothing here reads them.
    recording = recording.model_copy(update={"changes": [], "logs": {}})
    name = recording.agent
    return preparer.spec(task, name, resolved.agents[name], repeat=recording.repeat, recording=recording)


def _resolve_again(run: Run, suite: Suite | Location | None) -> ResolvedAgents:
    """Today's suite, and the run's agents. A model or a script need no longer be in it."""
    loaded = suite_of(run, suite)
    agents: dict[str, Agent] = {}
    borrowed: dict[str, str] = {}
    for name, facts in run.manifest.agents.items():
        is_program = facts.kind in _PROGRAMS
        agents[name] = Agent(model=facts.model) if facts.kind == "model" else Agent(script=[])
        try:
            found = resolve_agents(loaded, [as_written(name, facts)])
        except InputError:
            if is_program:
                raise
            continue
        loaded, today = found.suite, found.agents[name]
        borrowed |= found.borrowed
        if is_program and today.kind not in _PROGRAMS:
            raise InputError(f"the agent {name} was a program, and is a {today.kind} now", file=loaded.path)
        if is_program or today.kind == facts.kind == "model":
            agents[name] = today
    return ResolvedAgents(loaded, agents, borrowed)


def _tasks(run: Run, suite: Suite, globs: Sequence[str], watcher: Watcher) -> dict[str, Task]:
    today = {task.id: task for task in suite.tasks}
    for glob in globs:
        if not any(matches(id_, glob) for id_ in run.manifest.tasks):
            raise InputError(
                f"no task of this run fits {glob!r}", file=run.dir, mend="`cleanstage show` lists them."
            )
    asked = [id_ for id_ in run.manifest.tasks if not globs or any(matches(id_, glob) for glob in globs)]
    gone = [id_ for id_ in asked if id_ not in today]
    if gone:
        if gone == asked:
            raise InputError("the suite has none of the run's tasks", file=suite.path, mend="Check --suite.")
        watcher.note(f"The suite no longer has {len(gone)} of the run's tasks, such as {gone[0]}.")
    return {id_: today[id_] for id_ in asked if id_ in today}
