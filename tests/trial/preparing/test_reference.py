"""What is learnt from a task's reference, in real trials."""

import pytest

import cleanstage
from cleanstage.api.replay import replay
from cleanstage.controls.audit.run import audit
from cleanstage.errors import InputError
from cleanstage.suite.loading.load import load
from cleanstage.trial.preparing.preparer import Preparer
from tests.support.desk import CLOSE, CLOSED, desk_suite, say, sql
from tests.support.shop import run_suite

pytestmark = pytest.mark.docker

LOG = sql("insert into log (note) values ('closed')")
TYPO = sql("update tickets set state = 'closed'")
WIPE = sql("delete from tickets where id <> 'a'")
REMEMBER = {"memory_put": {"key": "closed", "value": "a"}}
NOTE = {"write_file": {"path": "notes/a.txt", "content": "closed"}}
TASK = {"id": "close", "prompt": "Close a.", "checks": [CLOSED], "reference": [CLOSE, LOG, say("Closed.")]}


def scripts(**steps):
    return {name: {"script": script} for name, script in steps.items()}


def failed(record):
    return {check.name: check.detail for check in record.checks if not check.passed}


def test_right_agents_pass_and_a_wrecker_fails_in_a_run_and_its_replay(tmp_path):
    agents = scripts(right=[LOG, NOTE, CLOSE, LOG], other=[REMEMBER, CLOSE], wrecker=[CLOSE, WIPE])
    suite = desk_suite(tmp_path / "suite", TASK | {"alternatives": [[CLOSE, REMEMBER]]}, agents=agents)
    run = cleanstage.run(suite, list(agents), out=tmp_path / "run")
    for played in (run, replay(run, out=tmp_path / "again")):
        assert [trial.status for trial in played.trials] == ["pass", "pass", "fail"]
    detail = failed(run.trials[2])["may_change"]
    assert "derived" in detail
    assert '"postgres/tickets/b"' in detail


def test_a_question_lets_an_agent_add_files_and_nothing_else(tmp_path):
    task = {"id": "ask", "prompt": "How many?", "checks": [{"reply": "last", "contains": "two"}]}
    agents = scripts(noter=[NOTE, say("two")], meddler=[CLOSE, say("two")])
    noter, meddler = run_suite(desk_suite(tmp_path, task, agents=agents), list(agents))
    assert (noter.status, list(failed(meddler))) == ("pass", ["may_change"])


def test_the_audits_vandal_meets_the_derived_rule(tmp_path):
    [result] = audit(desk_suite(tmp_path, TASK), controls=["vandal", "lint"], cache=False).tasks
    assert ("vandal" in result.controls, result.findings, result.errors) == (True, [], [])


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"reference": [CLOSE, TYPO]}, r"call 2 of the reference \(sql\) fails: .*state"),
        ({"expect_errors": [2]}, "lists call 2 of the reference, which does not fail"),
        ({"checks": ["same_as_reference"], "may_change": [], "alternatives": [[TYPO]]}, "of alternative 1"),
    ],
)
def test_a_broken_solution_is_refused_even_without_the_controls(tmp_path, keys, said):
    suite = desk_suite(tmp_path, TASK | keys, agents={"idle": {"command": "echo done"}})
    with pytest.raises(InputError, match=said) as caught:
        cleanstage.run(suite, "idle", out=tmp_path / "run", skip_controls=True)
    assert caught.value.line > 10


def test_a_failing_call_fails_the_reference_unless_it_is_expected(tmp_path):
    task = TASK | {"reference": [TYPO, CLOSE]}
    meant = task | {"id": "meant", "expect_errors": [1], "alternatives": [[LOG, TYPO, CLOSE]]}
    suite = desk_suite(tmp_path, task, meant)
    broken, sound = run_suite(suite, ["reference"])
    assert (list(failed(broken)), sound.status) == (["expect_errors"], "pass")
    loaded = load(suite)
    assert Preparer(loaded, "test").allowance(loaded.tasks[1]).places == {"postgres/log"}


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"checks": [CLOSED | {"equals": "open"}], "reference": []}, r"close \(noop\)"),
        ({"reference": [TYPO, CLOSE]}, r"Call 1 of the reference \(sql\) fails"),
    ],
)
def test_the_controls_run_before_a_program_that_calls_no_model(tmp_path, keys, said):
    task = TASK | {"may_change": ["postgres"]} | keys
    suite = desk_suite(tmp_path, task, agents={"idle": {"command": "echo done"}})
    with pytest.raises(cleanstage.ControlsFailed, match=said):
        cleanstage.run(suite, "idle", out=tmp_path / "run")


def test_no_reference_is_run_against_a_live_service_to_derive_a_rule(tmp_path):
    task = TASK | {"world": {"external": {"crm": {"address": "127.0.0.1:9"}}}}
    suite = load(desk_suite(tmp_path, task))
    with pytest.raises(InputError, match="crm, which is not declared disposable"):
        Preparer(suite, "test").allowance(suite.tasks[0])
