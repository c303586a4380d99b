"""Running many trials at once. Specs are taken, and records handed on, one by one, so memory stays flat."""

from __future__ import annotations

import itertools
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol

from cleanstage.container import engine
from cleanstage.errors import InputError
from cleanstage.runs.capacity import Demand, Jobs, default_jobs, starts_at_once
from cleanstage.trial.record import Isolation, Record
from cleanstage.watcher import SILENT, Watcher

if TYPE_CHECKING:
    from cleanstage.models.gateway import Gateway
    from cleanstage.trial.isolation import Stages
    from cleanstage.trial.spec import TrialSpec

_GRACE_SECONDS = 2


class Executor(Protocol):
    """Where trials run: on this Docker, or on a cluster."""

    jobs: Jobs

    def run(self, spec: TrialSpec) -> Record:
        """Blocks, is thread-safe, and never raises for a fault of the trial."""

    def abort(self) -> None:
        """Ends the trials in flight."""


class Local:
    def __init__(self, stages: Stages, gateway: Gateway, jobs: Jobs) -> None:
        self.jobs = jobs
        self._stages = stages
        self._gateway = gateway

    def run(self, spec: TrialSpec) -> Record:
        from cleanstage.trial.life import run_trial

        return run_trial(spec, self._stages, self._gateway)

    def abort(self) -> None:
        self._stages.abort()


def check_options(isolation: Isolation, jobs: int | None, ray: str | None) -> None:
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs is {jobs}", mend="Give 1 or more, or leave it out.")
    if ray is not None and isolation != "container":
        raise InputError(
            f"--isolation {isolation} has one container, on one machine", mend="Leave out --ray."
        )


@contextmanager
def open_executor(
    run_id: str,
    gateway: Gateway,
    demand: Demand,
    *,
    isolation: Isolation = "container",
    jobs: int | None = None,
    ray: str | None = None,
    watcher: Watcher = SILENT,
) -> Iterator[Executor]:
    """No container of the run outlives the block, or this process."""
    check_options(isolation, jobs, ray)
    if ray is not None:
        from cleanstage.runs.ray.cluster import open_cluster

        with open_cluster(ray, run_id, gateway, demand, jobs, watcher) as cluster:
            yield cluster
        return

    from cleanstage.container.janitor import janitor
    from cleanstage.trial.isolation import stages

    if isolation != "container":
        allowed = Jobs(1, f"--isolation {isolation}")
    elif jobs:
        allowed = Jobs(jobs, "--jobs")
    else:
        allowed = default_jobs(engine.describe(), demand)
    with janitor(run_id), stages(isolation, starts_at_once()) as staged:
        yield Local(staged, gateway, allowed)


def run_trials(
    specs: Iterable[TrialSpec],
    *,
    isolation: Isolation = "container",
    jobs: int | None = None,
    gateway: Gateway,
    ray: str | None = None,
) -> Generator[Record]:
    """One record for each spec, as they finish. Closing the iterator ends the trials in flight.

    `shared` and `rollback` run one by one, in the order given, on one container for each call.
    `jobs` defaults to what the daemon allows. `ray` is the address of a cluster to run on.
    """
    waiting = iter(specs)
    first = next(waiting, None)
    if first is None:
        return
    demand = Demand.of([first.world], [first.agent])
    with open_executor(first.run_id, gateway, demand, isolation=isolation, jobs=jobs, ray=ray) as executor:
        yield from run_at(executor, itertools.chain([first], waiting))


def run_at(
    executor: Executor, specs: Iterable[TrialSpec], keep: Callable[[Record], None] | None = None
) -> Generator[Record]:
    """`keep` gets each record on the trial's own thread, so that Ctrl-C cannot come between the two."""
    results: queue.SimpleQueue[Record | BaseException] = queue.SimpleQueue()
    aborted, left = threading.Event(), threading.Event()
    keeping = threading.Lock()

    def attempt(spec: TrialSpec) -> None:
        try:
            record = executor.run(spec)
            with keeping:
                # A trial that we cut short ourselves met no error: it was not run.
                if keep and not left.is_set() and (record.scored or not aborted.is_set()):
                    keep(record)
            results.put(record)
        except BaseException as error:
            results.put(error)

    waiting, running = iter(specs), 0
    try:
        while True:
            for spec in itertools.islice(waiting, executor.jobs.number - running):
                running += 1  # first, as Ctrl-C may come while the thread starts
                # Daemon threads, unlike an executor's: one that waits on a model must not delay the exit.
                threading.Thread(target=attempt, args=(spec,), name="trial", daemon=True).start()
            if not running:
                return
            result = results.get()
            running -= 1
            if isinstance(result, BaseException):
                raise result
            yield result
    except BaseException:
        aborted.set()
        executor.abort()
        _drain(results, running)
        raise
    finally:
        with keeping:
            left.set()


def _drain(results: queue.SimpleQueue[Record | BaseException], running: int) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    for _ in range(running):
        try:
            results.get(timeout=max(0, deadline - time.monotonic()))
        except queue.Empty:
            return
