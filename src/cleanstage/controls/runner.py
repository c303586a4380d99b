"""Plays controls, each as a real trial."""

from __future__ import annotations

import secrets
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, TypeVar

from cleanstage.errors import FatalFailure, InputError
from cleanstage.suite.agents import Agent
from cleanstage.suite.model import Suite
from cleanstage.suite.steps import Step
from cleanstage.suite.tasks import Task
from cleanstage.trial.record import Isolation, Record
from cleanstage.watcher import SILENT, Watcher

if TYPE_CHECKING:
    from cleanstage.checks.changes.allowance import Allowance
    from cleanstage.models.gateway import Gateway
    from cleanstage.runs.schedule import Executor
    from cleanstage.suite.limits import Limits
    from cleanstage.trial.preparing.preparer import Preparer

Item = TypeVar("Item")
Result = TypeVar("Result")


def discard(_: Record) -> None:
    pass


@dataclass(frozen=True)
class ControlRunner:
    suite: Suite
    run_id: str
    preparer: Preparer
    gateway: Gateway
    executor: Executor
    keep: Callable[[Record], None]
    watcher: Watcher
    _played: Counter[tuple[str, str]] = field(default_factory=Counter)
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _ended: threading.Event = field(default_factory=threading.Event)

    @property
    def trials(self) -> int:
        with self._lock:
            return self._played.total()

    def play(
        self,
        task: Task,
        name: str,
        agent: Agent | Sequence[Step],
        *,
        privileged: bool | None = None,
        limits: Limits | None = None,
        allowance: Allowance | Literal["task"] | None = "task",
    ) -> Record:
        """One trial. It runs even from a bad start, which its record shows, so the effect can be seen.

        Steps are `privileged` by default, as a reference is.
        """
        if self._ended.is_set():
            raise KeyboardInterrupt
        if not isinstance(agent, Agent):
            if privileged is None:
                privileged = True
            if limits is None:
                # A control is the reference with steps added, and must not fail for their number.
                own = self.suite.limits_of(task)
                limits = own.model_copy(update={"steps": max(own.steps, len(agent) + 1)})
            # Under a glob, since a bare empty script named "reference" stands for the task's own.
            agent = Agent(script={"*": list(agent)})
        with self._lock:
            self._played[name, task.id] += 1
            repeat = self._played[name, task.id]
            spec = self.preparer.spec(
                task, name, agent, repeat=repeat, privileged=privileged, limits=limits, allowance=allowance
            )
        record = self.executor.run(spec)
        if self._ended.is_set():
            raise KeyboardInterrupt
        self.keep(record)
        if record.fatal:
            raise FatalFailure(record.detail or "the environment failed")
        return record

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        with ThreadPoolExecutor(self.executor.jobs.number, thread_name_prefix="control") as threads:
            try:
                return list(threads.map(work, items))
            except BaseException:
                self._ended.set()
                self.executor.abort()
                raise

    @contextmanager
    def staged(self, isolation: Isolation) -> Iterator[ControlRunner]:
        """A runner whose trials, played one at a time, meet under that isolation. It starts from the seed."""
        if isolation == "container":
            yield self
            return
        from cleanstage.runs.capacity import Jobs
        from cleanstage.runs.schedule import Local
        from cleanstage.trial.isolation import stages

        with stages(isolation) as staged:
            yield replace(self, executor=Local(staged, self.gateway, Jobs(1, f"--isolation {isolation}")))


@contextmanager
def open_runner(
    suite: Suite,
    tasks: Sequence[Task],
    agents: dict[str, Agent],
    *,
    jobs: int | None = None,
    ray: str | None = None,
    keep: Callable[[Record], None] = discard,
    watcher: Watcher = SILENT,
) -> Iterator[ControlRunner]:
    from cleanstage.models.gateway import Gateway
    from cleanstage.runs.capacity import Demand
    from cleanstage.runs.schedule import open_executor
    from cleanstage.trial.preparing.preparer import Preparer

    run_id = f"controls-{secrets.token_hex(6)}"
    with Gateway(watcher=watcher) as gateway:
        for name, agent in agents.items():
            gateway.verify(name, agent, suite.limits)
        demand = Demand.of(map(suite.world_of, tasks), ())
        with open_executor(run_id, gateway, demand, jobs=jobs, ray=ray, watcher=watcher) as executor:
            preparer = Preparer(suite, run_id, watcher=watcher, start_check=False)
            preparer.warm(tasks, agents or ["noop"])
            if not agents:
                preparer.warm([task for task in tasks if task.reference], ["reference"])
            yield ControlRunner(suite, run_id, preparer, gateway, executor, keep, watcher)


def refuse_live_services(suite: Suite, tasks: Iterable[Task], otherwise: str = "") -> None:
    for task in tasks:
        for name, service in suite.world_of(task).external.items():
            if not service.disposable:
                raise InputError(
                    f"controls do damage on purpose, and the external service {name} at {service.address} "
                    "is not declared disposable",
                    file=suite.path,
                    mend=f"Point it at a copy that may be spoilt, and add `disposable: true`.{otherwise}",
                )
