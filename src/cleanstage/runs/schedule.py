"""Running many trials at once. Specs are taken, and records handed on, one by one, so memory stays flat."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Protocol

from cleanstage.runs.manifest import Isolation
from cleanstage.trial.record import Record

if TYPE_CHECKING:
    from cleanstage.models.gateway import Gateway
    from cleanstage.trial.spec import TrialSpec


class Place(Protocol):
    """Where trials run: on this Docker, or on a cluster."""

    def run(self, spec: TrialSpec) -> Record:
        """Blocks, is thread-safe, and never raises for a fault of the trial."""

    def abort(self) -> None:
        """Ends the trials in flight."""


class Local:
    def __init__(self, run: Callable[[TrialSpec], Record], abort: Callable[[], None]) -> None:
        self.run = run
        self.abort = abort


@contextmanager
def local(run_id: str, isolation: Isolation, gateway: Gateway) -> Generator[Local]:
    from cleanstage.sandbox.janitor import janitor
    from cleanstage.trial.isolation import stages
    from cleanstage.trial.life import run_trial

    with janitor(run_id), stages(isolation) as staged:
        yield Local(lambda spec: run_trial(spec, staged, gateway), staged.abort)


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
    if (first := next(waiting, None)) is None:
        return
    if isolation != "container":
        jobs = 1
    elif jobs is None:
        jobs = 4
    opened: AbstractContextManager[Place] = local(first.run_id, isolation, gateway)
    with opened as place:
        yield from run_at(place, itertools.chain([first], waiting), jobs)


def run_at(
    place: Place, specs: Iterable[TrialSpec], jobs: int, keep: Callable[[Record], None] | None = None
) -> Generator[Record]:
    """`keep` gets each record on the trial's own thread, so Ctrl-C cannot come between the two."""
    aborted = threading.Event()

    def attempt(spec: TrialSpec) -> Record:
        record = place.run(spec)
        # A trial that we cut short ourselves was not run; it met no error.
        if keep and (record.scored or not aborted.is_set()):
            keep(record)
        return record

    waiting = iter(specs)
    running: set[Future[Record]] = set()
    with ThreadPoolExecutor(jobs, thread_name_prefix="trial") as threads:
        try:
            while True:
                for spec in itertools.islice(waiting, jobs - len(running)):
                    running.add(threads.submit(attempt, spec))
                if not running:
                    return
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for future in done:
                    yield future.result()
        except BaseException:
            aborted.set()
            place.abort()
            raise
