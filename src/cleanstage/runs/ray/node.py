"""What runs on each node of a Ray cluster: trials, on that node's own Docker."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from typing import IO, TYPE_CHECKING, Any

from cleanstage.container import images
from cleanstage.container.engine import Engine, describe
from cleanstage.container.janitor import janitor
from cleanstage.models.gateway import Gateway
from cleanstage.models.rate_and_budget import RateAndBudget
from cleanstage.runs.capacity import starts_at_once
from cleanstage.trial.isolation import stages
from cleanstage.trial.life import run_trial
from cleanstage.trial.record import Record
from cleanstage.version import __version__

if TYPE_CHECKING:
    from cleanstage.trial.spec import TrialSpec


def layers(image: str) -> list[str] | None:
    """These tell an image's content. Its id does not: that differs between Docker's image stores."""
    found = images.find(image)
    return found.layers if found else None


class SharedRateAndBudget(RateAndBudget):
    """Stands in for the cluster's one rate limit and budget, which an actor holds."""

    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def _ask(self, method: str, *arguments: Any) -> Any:
        import ray

        return ray.get(getattr(self._actor, method).remote(*arguments))

    def reserve(self, endpoint: str, per_minute: float | None) -> float:
        return float(self._ask("reserve", endpoint, per_minute))

    def hold(self, endpoint: str, seconds: float) -> None:
        self._ask("hold", endpoint, seconds)

    def spend(self, cost: float) -> None:
        self._ask("spend", cost)

    def balance(self) -> tuple[float, float | None]:
        spent, budget = self._ask("balance")
        return spent, budget


class _Batch:
    def __init__(self, run_id: str, rate_and_budget: Any) -> None:
        self.variables: dict[str, str] = {}
        with ExitStack() as opened:
            opened.enter_context(janitor(run_id))
            self.stages = opened.enter_context(stages("container", starts_at_once()))
            gateway = Gateway(rate_and_budget=SharedRateAndBudget(rate_and_budget), environ=self.variables)
            self.gateway = opened.enter_context(gateway)
            self.close = opened.pop_all().close


class Node:
    """A threaded actor. When it dies its containers' streams close, and its janitor takes the rest."""

    def __init__(self) -> None:
        self._batches: dict[str, _Batch] = {}
        self._arriving: dict[str, IO[bytes]] = {}

    def describe(self) -> tuple[str, Engine]:
        return __version__, describe()

    def layers(self, image: str) -> list[str] | None:
        return layers(image)

    def receive(self, image: str, offset: int, chunk: bytes) -> None:
        if offset == 0:
            self._arriving[image] = tempfile.TemporaryFile()  # noqa: SIM115
        self._arriving[image].write(chunk)

    def load(self, image: str) -> list[str] | None:
        with self._arriving.pop(image) as archive:
            archive.seek(0)
            images.load(archive)
        return layers(image)

    def begin(self, batch: str, run_id: str, rate_and_budget: Any) -> None:
        self._batches[batch] = _Batch(run_id, rate_and_budget)

    def run(self, batch: str, spec: TrialSpec, variables: Mapping[str, str]) -> Record:
        current = self._batches[batch]
        current.variables.update(variables)
        return run_trial(spec, current.stages, current.gateway)

    def end(self, batch: str) -> None:
        current = self._batches.pop(batch, None)
        if current:
            current.stages.abort()
            current.close()
