from types import SimpleNamespace

import pytest

from cleanstage.dialogue.assess import assess
from cleanstage.dialogue.measures import measures_of
from cleanstage.dialogue.summary import summarise
from cleanstage.suite.tasks import Task

RULE = {"id": "polite", "contains": "please"}


@pytest.mark.parametrize(
    ("turn", "task", "is_measured"),
    [({}, {}, False), ({"rules": [RULE]}, {}, True), ({}, {"dialogue": {}}, True)],
    ids=["turns alone", "a rule", "asked for"],
)
def test_turns_alone_give_no_dialogue_metrics(turn, task, is_measured):
    written = {
        "id": "t",
        "turns": [{"user": "Hello."} | turn],
        "checks": [{"reply": "last", "contains": "a"}],
    }
    dialogue = assess(Task.model_validate(written | task), [], answered=1, final_success=True)
    trial = SimpleNamespace(
        id="t", task="t", agent="a", status="fail", stop_reason="done", model_calls=[], dialogue=dialogue
    )
    assert bool(measures_of(dialogue, passed=False)) is is_measured
    assert bool(summarise([trial], {}, {})) is is_measured
