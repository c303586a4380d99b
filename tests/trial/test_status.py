"""A trial's status, from its facts alone."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cleanstage.errors import CutShort, EnvironmentFailure, FatalFailure, Outage, ScorerError, UserOutage
from cleanstage.runs.policy import is_resumed, is_retried
from cleanstage.trial.record import Record
from cleanstage.trial.status import Facts, decide

KINDS = [EnvironmentFailure, Outage, UserOutage, FatalFailure, ScorerError, CutShort, KeyError]
ERROR = st.sampled_from(KINDS).map(lambda kind: kind("it broke"))
FACTS = st.builds(
    Facts,
    activity=st.sampled_from(["not_begun", "interrupted", "finished"]),
    verdicts=st.lists(st.booleans(), max_size=4),
    errors=st.lists(ERROR, max_size=4),
    crashed=st.booleans(),
    valid_start=st.booleans(),
    awaits_judge=st.booleans(),
)


def record_of(facts):
    status, rerun, _ = decide(facts)
    return Record(id="a.t.1", task="t", agent="a", status=status, rerun=rerun)


@given(FACTS, st.integers(0, 4), st.booleans())
def test_no_mix_of_errors_turns_a_certain_failure_into_a_pass_an_unscored_trial_or_a_retry(facts, at, crash):
    failed = replace(facts, verdicts=[*facts.verdicts[:at], False, *facts.verdicts[at:]])
    record = record_of(replace(facts, crashed=True) if crash else failed)
    assert (record.status, is_retried(record), is_resumed(record)) == ("fail", False, False)


@given(FACTS, ERROR)
def test_an_error_beside_no_failure_leaves_the_trial_unscored_with_its_cause(facts, error):
    facts = replace(facts, verdicts=[True], crashed=False, errors=[*facts.errors, error])
    assert not record_of(facts).scored
    assert decide(facts).cause in facts.errors


@given(FACTS)
def test_an_agent_that_finished_is_never_run_again(facts):
    assert decide(replace(facts, activity="finished", valid_start=True)).rerun in ("never", "judge")


@given(FACTS)
def test_a_bug_of_ours_is_never_retried_or_resumed(facts):
    record = record_of(replace(facts, errors=[*facts.errors, TypeError("ours")]))
    assert (is_retried(record), is_resumed(record)) == (False, False)


@given(FACTS, st.data())
def test_the_order_of_errors_decides_nothing(facts, data):
    shuffled = replace(facts, errors=data.draw(st.permutations(facts.errors)))
    assert decide(shuffled)[:2] == decide(facts)[:2]


@pytest.mark.parametrize(
    ("activity", "kinds", "status", "retried", "resumed"),
    [
        ("finished", [], "pass", False, False),
        ("not_begun", [EnvironmentFailure], "env_error", True, True),
        ("interrupted", [Outage], "env_error", True, True),
        ("interrupted", [UserOutage], "env_error", False, True),
        ("interrupted", [EnvironmentFailure], "env_error", False, False),
        ("interrupted", [Outage, CutShort], "env_error", False, False),
        ("interrupted", [KeyError], "env_error", False, False),
        ("not_begun", [KeyError], "env_error", False, False),
        ("not_begun", [Outage, KeyError], "env_error", False, False),
        ("not_begun", [OSError], "env_error", True, True),
        ("finished", [Outage], "env_error", False, False),
        ("finished", [CutShort], "scorer_error", False, False),
    ],
)
def test_only_an_error_that_the_agent_cannot_have_caused_earns_another_attempt(
    activity, kinds, status, retried, resumed
):
    record = record_of(Facts(activity, [True], [kind("it broke") for kind in kinds]))
    assert (record.status, is_retried(record), is_resumed(record)) == (status, retried, resumed)
