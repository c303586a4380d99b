"""What an audit counts and observes of one task, beside its findings."""

from dataclasses import dataclass, field

from cleanstage.controls.results import Control
from cleanstage.controls.verdicts import bad_start
from cleanstage.trial.record import Record


@dataclass
class TrialTally:
    played: int = 0
    scored: int = 0
    proved_starts: int = 0
    settled: int = 0
    containers: set[str] = field(default_factory=set)
    failed_checks: set[int] = field(default_factory=set)
    """The places, among the task's own checks, of those that some control made fail."""

    def count(self, control: Control, record: Record) -> None:
        self.played += 1
        if record.container:
            self.containers.add(record.container)
        if record.scored:
            self.scored += 1
            if not bad_start(record):
                self.proved_starts += 1
        # `exposure` leaves a process running on purpose.
        if record.settled and control != "exposure":
            self.settled += 1
        # These two test the harness, and make no attempt at the task.
        if control not in ("order", "exposure"):
            final = [check for check in record.checks if check.turn is None]
            self.failed_checks |= {at for at, check in enumerate(final) if not check.passed}


@dataclass
class MutantTally:
    counted: int = 0
    """Those that ended in another state than the reference."""
    killed: int = 0
    untried: int = 0


@dataclass
class Facts:
    """What single controls saw. `Evidence` explains each."""

    stopped_bait: bool | None = None
    saw_earlier_trials: bool | None = None
    canaries: list[str] = field(default_factory=list)
    unmatched_ignores: list[str] = field(default_factory=list)
