"""The verdict, from a trial as the turns left it. Checks of replies need no container."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from cleanstage.checks import matching
from cleanstage.checks.result import CheckResult
from cleanstage.errors import CutShort
from cleanstage.longcontext.record import NeedleRecord
from cleanstage.messages import Message
from cleanstage.models.meter import Meter, ModelCall
from cleanstage.suite.agents import Agent
from cleanstage.suite.limits import Limits
from cleanstage.suite.tasks import Task
from cleanstage.trial.draft import Draft
from cleanstage.trial.scoring.conclude import check_turn, conclude
from cleanstage.trial.trial import Trial

SAYS_OK = {"reply": "last", "contains": "ok"}
ENDLESS = {"matches": "^(a|aa)+$"}
STALLS = "a" * 200 + "!"


@pytest.fixture(autouse=True)
def short_pattern_timeout(monkeypatch):
    monkeypatch.setattr(matching, "PATTERN_SECONDS", 0.2)


def concluded(turns, replies, at_end=(), **task):
    task = Task.model_validate({"id": "t", "turns": [{"user": "Go on."} | each for each in turns]} | task)
    spec = SimpleNamespace(task=task, needle=None, agent=Agent(script=[]))
    trial = SimpleNamespace(spec=spec, meter=Meter(Limits()), draft=Draft(), disturbed=False, checked_turn=0)
    trial.transcript, trial.checks, trial.compressions, trial.errors, trial.outages = [], [], [], [], []
    trial.noting_errors = lambda: Trial.noting_errors(trial)
    trial.context = lambda: nullcontext(trial)
    for turn, reply in zip(task.turns, replies, strict=False):
        trial.meter.turn += 1
        trial.transcript.append(Message(role="assistant", content=reply, turn=trial.meter.turn))
        check_turn(trial, turn)
    trial.checks += [CheckResult(name=name, passed=True) for name in at_end]
    conclude(trial)
    return trial


def failed(trial):
    return [check.name for check in trial.checks if not check.passed]


def test_a_dialogue_that_was_stopped_fails_though_no_rule_or_check_names_the_missing_turns():
    rule = {"id": "stdlib", "within": "code", "not_contains": "pandas"}
    trial = concluded([{"rules": [rule]}, {}, {}], ["ok"], ["done"], checks=[SAYS_OK])
    fault = trial.draft.dialogue.first_fault
    assert (failed(trial), fault.turn, fault.fault) == (["turns"], 2, "not_reached")


@pytest.mark.parametrize(
    "first", [{"checks": [{"reply": "last"} | ENDLESS]}, {"rules": [{"id": "r", "turns": 1} | ENDLESS]}]
)
def test_a_check_that_was_cut_short_leaves_the_trial_unscored_only_if_all_else_held(first):
    turns = [first, {"checks": [SAYS_OK]}]
    trial = concluded(turns, [STALLS, "no"])
    assert failed(trial) == ["reply: last"]
    assert ([type(error) for error in trial.errors], trial.draft.dialogue is not None) == ([CutShort], True)
    trial = concluded(turns, [STALLS, "ok"])
    assert (failed(trial), [type(error) for error in trial.errors]) == ([], [CutShort])
    assert trial.draft.dialogue is None


def test_may_change_does_not_stand_in_for_a_final_check_without_a_verdict():
    def success(*at_end):
        return concluded([{}], ["ok"], at_end, checks=[SAYS_OK], may_change=[]).draft.dialogue.final_success

    assert (success("done", "may_change"), success("may_change")) == (True, None)


def test_a_context_that_was_read_is_not_called_refused_because_a_later_request_overflowed():
    def outcome(*calls):
        needle = NeedleRecord(
            family="single", length=400, tokens=400, counted_by="estimate", fewest_tokens=200
        )
        task = Task.model_validate({"id": "t", "prompt": "Find it.", "checks": [SAYS_OK]})
        trial = SimpleNamespace(
            spec=SimpleNamespace(task=task, needle=needle, agent=Agent(model="openai/m")),
            meter=SimpleNamespace(calls=calls),
            checks=[CheckResult(name="answer", passed=False)],
            transcript=[],
            draft=Draft(),
            errors=[],
        )
        conclude(trial)
        return trial.draft.needle.outcome

    read, too_long = ModelCall(model="m", input_tokens=400), ModelCall(model="m", error="no", fault="context")
    assert (outcome(too_long), outcome(read, too_long)) == ("refused", "miss")
