"""The steps that a new run and a resumed one share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cleanstage.container import engine
from cleanstage.models.gateway import Gateway
from cleanstage.runs.agents import ResolvedAgents, supporting
from cleanstage.runs.capacity import Demand, default_jobs
from cleanstage.runs.execute import Interrupted, SpecFor
from cleanstage.runs.folder import MANIFEST
from cleanstage.runs.identity.provenance import describe_worlds
from cleanstage.runs.launch.options import Capacity
from cleanstage.runs.manifest import Manifest
from cleanstage.suite.tasks import Task
from cleanstage.watcher import Watcher

if TYPE_CHECKING:
    from cleanstage.runs.manifest import Planned
    from cleanstage.trial.spec import TrialSpec


@dataclass(frozen=True)
class Plan:
    """All that can be known of a run without a container."""

    resolved: ResolvedAgents
    tasks: list[Task]
    manifest: Manifest


@dataclass(frozen=True)
class Prepared:
    """A plan whose worlds are baked, and whose trials can start."""

    plan: Plan
    manifest: Manifest
    """The plan's, with its worlds."""
    gateway: Gateway
    demand: Demand
    spec_for: SpecFor


def prepare(plan: Plan, gateway: Gateway, capacity: Capacity, watcher: Watcher) -> Prepared:
    from cleanstage.trial.preparing.preparer import Preparer

    suite, agents = plan.resolved.suite, plan.resolved.agents
    _verify_models(plan, gateway)
    worlds = [suite.world_of(task) for task in plan.tasks]
    preparer = Preparer(suite, plan.manifest.run_id, watcher=watcher, start_check=plan.manifest.start_check)
    jobs = capacity.local_jobs or default_jobs(engine.describe(), Demand.of(worlds, ())).number
    preparer.warm(plan.tasks, agents, jobs)
    baked = describe_worlds(suite, plan.tasks, plan.manifest, preparer.baked)
    tasks = {task.id: task for task in plan.tasks}

    def spec_for(trial: Planned, attempt: int) -> TrialSpec:
        agent = agents[trial.agent]
        return preparer.spec(tasks[trial.task], trial.agent, agent, repeat=trial.repeat, attempt=attempt)

    manifest = plan.manifest.model_copy(update={"worlds": baked})
    return Prepared(plan, manifest, gateway, Demand.of(worlds, agents.values()), spec_for)


def _verify_models(plan: Plan, gateway: Gateway) -> None:
    """A missing key or price is told before anything is baked."""
    suite, agents = plan.resolved.suite, plan.resolved.agents
    capped = next((limits for limits in map(suite.limits_of, plan.tasks) if limits.cost), None)
    for name, agent in agents.items():
        gateway.verify(name, agent, capped)
    for name, agent in supporting(suite, plan.tasks, agents).items():
        gateway.verify(name, agent)


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    """Once the manifest is written, Ctrl-C names the folder to resume."""
    try:
        yield
    except KeyboardInterrupt:
        if (folder / MANIFEST).exists():
            raise Interrupted(folder) from None
        raise
