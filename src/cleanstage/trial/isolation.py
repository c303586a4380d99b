"""Where trials get their containers. Only `container` isolates; the others show that the detectors fire."""

import contextlib
import threading
from collections.abc import Iterator

from cleanstage.container.container import Container
from cleanstage.errors import EnvironmentFailure
from cleanstage.trial.record import Isolation
from cleanstage.trial.spec import TrialSpec
from cleanstage.trial.stage import container_for


class Stages:
    """At most `starts` containers are starting at a time.

    Many that start together are all ready late, and then all wait on their model with the cores idle.
    """

    def __init__(self, isolation: Isolation, starts: int | None = None) -> None:
        self.isolation = isolation
        self._turn = threading.Semaphore(starts) if starts else contextlib.nullcontext()
        self._live: set[Container] = set()
        self._shared: dict[str, Container] = {}
        self._lock = threading.Lock()
        self._aborted = False

    @contextlib.contextmanager
    def enter(self, spec: TrialSpec) -> Iterator[Container]:
        """A started container. Its removal goes on in the background."""
        container = self._shared.pop(spec.baked.id, None) or self._start(spec)
        try:
            if self.isolation == "rollback":
                container.guest.trial.roll_back()
            yield container
            if self.isolation != "container":
                self._shared[spec.baked.id] = container
        finally:
            if container not in self._shared.values():
                self._release(container)

    def _start(self, spec: TrialSpec) -> Container:
        with self._turn:
            container = None if self._aborted else container_for(spec).start()
        if container:
            with self._lock:
                if not self._aborted:
                    self._live.add(container)
                    return container
            container.remove()
        raise EnvironmentFailure("the run was stopped")

    def _release(self, container: Container) -> None:
        container.close()
        with self._lock:
            self._live.discard(container)

    def abort(self) -> None:
        """Ends the trials in flight, and any that start later."""
        with self._lock:
            self._aborted = True
            live = list(self._live)
        for container in live:
            container.close("the run was stopped")


@contextlib.contextmanager
def stages(isolation: Isolation = "container", starts: int | None = None) -> Iterator[Stages]:
    """Use it inside the run's janitor, which sees the last containers out."""
    opened = Stages(isolation, starts)
    try:
        yield opened
    finally:
        opened.abort()
