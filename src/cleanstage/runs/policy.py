"""The error policy: what each status means for the rate, the retries, `resume` and the exit code."""

from typing import NamedTuple

from cleanstage.errors import ExitCode
from cleanstage.trial.record import Record, Status


class Rule(NamedTuple):
    """The most that a status allows. A record's `rerun` may allow less."""

    scored: bool
    retried: bool
    """In the same run, as often as the suite's `policy.retries` allows."""
    resumed: bool
    exit_code: ExitCode


RULES: dict[Status, Rule] = {
    "pass": Rule(scored=True, retried=False, resumed=False, exit_code=ExitCode.OK),
    "fail": Rule(scored=True, retried=False, resumed=False, exit_code=ExitCode.OK),
    # The agent never ran, so it gains nothing by a later attempt, once the start has been mended.
    "invalid_start": Rule(scored=False, retried=False, resumed=True, exit_code=ExitCode.ENVIRONMENT),
    "env_error": Rule(scored=False, retried=True, resumed=True, exit_code=ExitCode.ENVIRONMENT),
    # The agent had its chance, and may have caused the error. `replay` scores the same calls again.
    "scorer_error": Rule(scored=False, retried=False, resumed=False, exit_code=ExitCode.ENVIRONMENT),
    "not_run": Rule(scored=False, retried=False, resumed=True, exit_code=ExitCode.ENVIRONMENT),
}


def is_retried(record: Record) -> bool:
    return RULES[record.status].retried and record.rerun in (None, "retry")


def is_resumed(record: Record) -> bool:
    return RULES[record.status].resumed and record.rerun != "never"


SCORING = {
    "limit": "An agent that meets a limit is scored on the state that it left.",
    "invalid_output": "A malformed tool call gets an error as its result. An empty reply is scored as it is.",
    "refusal": "A refusal is a reply like any other. A provider's filter stops the agent, as a limit does.",
    "outage": "An endpoint that fails, after its retries, leaves the trial unscored.",
    "independence": "Each trial starts from the seed. That does not make trials statistically independent.",
}
"""The rest of the policy, in words, for the manifest."""

OPERATIONAL = frozenset({"key_env", "key_header", "requests_per_minute", "retries", "timeout"})
"""An agent's settings that decide whether its model answers, not what. They may change before a resume."""
