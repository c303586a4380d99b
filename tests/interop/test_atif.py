import json

import pytest

from cleanstage.errors import InputError
from cleanstage.interop.atif import export_atif, trajectory
from cleanstage.messages import Message, ToolCall
from cleanstage.models.meter import ModelCall
from cleanstage.trial.record import Record

CALLS = [
    ToolCall(id="a", name="sql", arguments={"query": "select 1"}),
    ToolCall(id="b", name="x", malformed="{"),
]
TRANSCRIPT = [
    Message(role="system", content="Policy."),
    Message(role="user", content="Refund o1.", turn=1),
    Message(role="assistant", calls=CALLS, turn=1),
    Message(role="tool", content="1", call_id="a", turn=1),
    Message(role="tool", content="bad", call_id="b", is_error=True, turn=1),
    Message(role="assistant", content="Done \ud800.", turn=1),
]


def record(**fields):
    return Record(
        **{"id": "t", "task": "o1", "agent": "a", "status": "pass", "transcript": TRANSCRIPT} | fields
    )


def call(tokens, **fields):
    return ModelCall(**{"model": "m", "turn": 1, "input_tokens": tokens, "output_tokens": 1} | fields)


def test_results_stand_in_the_step_that_called_for_them():
    steps = trajectory(record(), "run")["steps"]
    assert [(step["step_id"], step["source"]) for step in steps] == [
        (1, "system"),
        (2, "user"),
        (3, "agent"),
        (4, "agent"),
    ]
    assert [made["tool_call_id"] for made in steps[2]["tool_calls"]] == ["a", "b"]
    assert steps[2]["observation"]["results"] == [
        {"source_call_id": "a", "content": "1"},
        {"source_call_id": "b", "content": "bad", "extra": {"is_error": True}},
    ]


def test_only_the_agents_answered_calls_are_its_metrics():
    calls = [call(500, role="user"), call(None, error="503"), call(10), call(20), call(500, role="judge")]
    made = trajectory(record(model_calls=calls), "run")
    assert [step["metrics"]["prompt_tokens"] for step in made["steps"][2:]] == [10, 20]
    assert made["final_metrics"] == {
        "total_prompt_tokens": 30,
        "total_completion_tokens": 2,
        "total_steps": 4,
    }


def test_a_programs_own_reply_has_no_metrics():
    transcript = [TRANSCRIPT[1], TRANSCRIPT[2].model_copy(update={"internal": True}), *TRANSCRIPT[3:]]
    steps = trajectory(record(transcript=transcript, model_calls=[call(10)]), "run")["steps"]
    assert ["metrics" in step for step in steps] == [False, True, False]


def test_a_trial_in_which_no_agent_ran_gets_no_file_and_an_unscored_one_no_reward(tmp_path):
    records = [record(status="env_error"), record(id="u", status="not_run", transcript=[])]
    [file] = export_atif(records, tmp_path / "out", "run")
    assert json.loads(file.read_text())["extra"]["reward"] is None


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(InputError, match="cannot write"):
        export_atif([record()], tmp_path / "out", "run")


def test_every_file_carries_the_marks_of_its_run(tmp_path):
    [file] = export_atif([record()], tmp_path, "run", ["NOT ISOLATED", "START NOT CHECKED"])
    made = json.loads(file.read_text())
    assert made["extra"]["marks"] == made["notes"].splitlines() == ["NOT ISOLATED", "START NOT CHECKED"]
    assert "notes" not in trajectory(record(), "run")
