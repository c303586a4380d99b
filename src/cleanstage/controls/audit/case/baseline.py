"""What the first rounds of an audit learn of a task. The later controls are measured against it."""

from dataclasses import dataclass, field

from cleanstage.checks.changes.allowance import Allowance
from cleanstage.controls.seed import Records
from cleanstage.controls.states import States
from cleanstage.trial.record import Record


@dataclass
class Baseline:
    states: States
    allowance: Allowance | None
    """Without `may_change`, it is derived once the reference is known to pass."""
    noop: Record | None = None
    """The first trial, if its start was valid."""
    no_start: str = "the no-op's trial was not scored"
    """Why there is no `noop`, if there is none."""
    reference: Record | None = None
    """The reference's first trial, if it passed."""
    alternatives: list[Record] = field(default_factory=list)
    """The trials of the task's other right solutions."""
    written_at_start: Records = field(default_factory=dict)
    """The records that the world's services write before the agent acts."""
    spoilt: bool = False
    """An external service is known to hold what a trial left, so later verdicts mean nothing."""

    @property
    def solutions(self) -> list[Record]:
        """The trials of the reference, if it passed, and of its alternatives."""
        return [self.reference, *self.alternatives] if self.reference else []
