"""What a trial's facts come to: its status, and whether the agent may be run again.

A certain failure outranks every error, and an error outranks a pass. The agent gets another attempt
only if that cannot be a second chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cleanstage.errors import FatalFailure, Outage, ScorerError, UserOutage, gravest, is_bug
from cleanstage.trial.record import Rerun, Status

Activity = Literal["not_begun", "interrupted", "finished"]
"""How far the agent got. One that met a limit or crashed has finished."""


@dataclass(frozen=True)
class Facts:
    activity: Activity
    verdicts: Sequence[bool] = ()
    """Of the checks that reached a verdict which no error has put in doubt."""
    errors: Sequence[Exception] = ()
    crashed: bool = False
    """The agent's program died while all that it depends on was up."""
    valid_start: bool = True
    awaits_judge: bool = False
    """Only a judge's verdict is missing, and the record is enough to get it later."""


class Decision(NamedTuple):
    status: Status
    rerun: Rerun
    cause: Exception | None = None
    """Why the trial is unscored."""


def decide(facts: Facts) -> Decision:
    if facts.crashed or not all(facts.verdicts):
        return Decision("fail", "never")
    if facts.errors:
        cause = gravest(facts.errors)
        if isinstance(cause, ScorerError):
            return Decision("scorer_error", "never", cause)
        return Decision("env_error", _rerun(facts), cause)
    if not facts.valid_start:
        return Decision("invalid_start", "resume")
    if facts.activity == "finished" and facts.verdicts:
        return Decision("pass", "never")
    return Decision("fail", "never")


def _rerun(facts: Facts) -> Rerun:
    # Another attempt would meet the same bug, or hide it behind a pass.
    if any(map(is_bug, facts.errors)):
        return "never"
    if facts.activity == "not_begun":
        return "retry"
    if facts.activity == "finished":
        return "judge" if facts.awaits_judge else "never"
    # The agent may have caused any other error, or the error may hide what the agent did.
    if not all(isinstance(error, Outage | FatalFailure) for error in facts.errors):
        return "never"
    # The simulated user has had retries of its own, and the agent's work may be all but done.
    if any(isinstance(error, UserOutage) for error in facts.errors):
        return "resume"
    return "retry"
