"""How a run is to be made: what `run` takes beside the suite and the agents."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from cleanstage.errors import InputError
from cleanstage.runs.manifest import Selection
from cleanstage.runs.schedule import check_options
from cleanstage.trial.record import Isolation


@dataclass(frozen=True, kw_only=True)
class Capacity:
    """Where the trials run, how many at once, and what they may cost. A resume may choose these anew."""

    jobs: int | None = None
    ray: str | None = None
    budget: float | None = None

    @property
    def local_jobs(self) -> int | None:
        """For references and controls. They run on this machine, which a cluster's `jobs` would swamp."""
        if self.ray:
            return None
        return self.jobs

    def check(self, isolation: Isolation) -> None:
        if self.budget is not None and not 0 < self.budget < math.inf:
            raise InputError(f"--budget is {self.budget}", mend="Give an amount above 0, or leave it out.")
        check_options(isolation, self.jobs, self.ray)


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Checked as it is made. The defaults are those of `cleanstage.run`, and stand only there."""

    selection: Selection
    shard: str | None
    repeats: int
    seed: int
    isolation: Isolation
    start_check: bool
    skip_controls: bool
    capacity: Capacity
    out: Path | None

    def __post_init__(self) -> None:
        isolations = get_args(Isolation)
        if self.isolation not in isolations:
            raise InputError(f"unknown isolation {self.isolation!r}", mend=f"Use {', '.join(isolations)}.")
        if self.repeats < 1:
            raise InputError(f"--repeats is {self.repeats}", mend="Give 1 or more.")
        self.capacity.check(self.isolation)


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    tasks: list[str]
    """Globs. An empty list stands for all of the run's tasks."""
    jobs: int | None
    judge: bool
    out: Path | None

    def __post_init__(self) -> None:
        check_options("container", self.jobs, None)
