"""What a task's trials are taken to show, from records that a clock or a coin would make only by chance."""

from types import SimpleNamespace

import pytest

from cleanstage.checks.result import CheckResult
from cleanstage.controls.case import Case
from cleanstage.controls.dump import dump
from cleanstage.controls.mutants import Mutant
from cleanstage.controls.mutation import score
from cleanstage.controls.seed import Seed
from cleanstage.models.messages import Message
from cleanstage.stores.changes import Change
from cleanstage.suite.load import load
from cleanstage.trial.record import Record
from tests.support.desk import SOUND, desk_suite, say


def case_of(folder, play, **task):
    suite = load(desk_suite(folder, SOUND | task))
    return Case(SimpleNamespace(suite=suite, play=play), suite.tasks[0], judge=False)


def ended(second, hours=5):
    seed = {"id": "a", "hours": 0, "at": None}
    change = Change.between("postgres/tickets/a", seed, seed | {"hours": hours, "at": f"09:00:0{second}"})
    return Record(id="trial", task="close", agent="script", status="pass", changes=[change])


@pytest.mark.parametrize(("hours", "survivors"), [(5, 0), (4, 1)])
def test_a_time_that_was_the_same_in_both_runs_of_the_reference_makes_no_survivor(tmp_path, hours, survivors):
    case = case_of(tmp_path, lambda *_: ended(3))
    case.reference = ended(1)
    case.states.learn(ended(1), ended(1))
    score(case, [(Mutant("doubled", "step 1 (sql) doubled", []), ended(2, hours))])
    assert (case.mutants, len(case.result().findings)) == (survivors, survivors)


def test_a_requires_that_fails_only_in_a_late_trial_is_a_start_error_of_its_task(tmp_path):
    coin = CheckResult(name="coin", passed=False, detail="tails")
    case = case_of(tmp_path, lambda *_: ended(1).model_copy(update={"requires": [coin]}))
    case.noop = ended(1)
    case.play("vandal", [])
    case.play("mutant", [])
    [finding] = case.result().findings
    assert (finding.control, finding.task, finding.severity) == ("start", "close", "error")
    assert "coin: tails" in finding.detail


def test_the_dump_pastes_what_an_http_service_answered(tmp_path):
    scripts = []
    question = {"checks": [{"reply": "last", "contains": "printer"}], "reference": [say("The printer.")]}
    case = case_of(tmp_path, lambda _task, _name, script: scripts.append(script) or ended(1), **question)
    answer = Message(role="tool", name="http", call_id="1", content="printer, laptop")
    case.reference = ended(1).model_copy(update={"changes": [], "transcript": [answer]})
    dump(case, Seed({}, True, dict))
    assert [step.say for step in scripts[0]] == ["printer, laptop"]
    assert [finding.control for finding in case.result().findings] == ["dump"]
