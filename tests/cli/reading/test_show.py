import json
from typing import get_args

import pytest

from cleanstage.cli.reading.views import show_run, show_trials
from cleanstage.dialogue.record import Fault
from cleanstage.errors import InputError
from tests.support.commands import cleanstage
from tests.support.runs import make_run, record

HOSTILE = "\x1b[2J[bold]x[/bold]\udcff\nChecks"


@pytest.fixture
def run(tmp_path):
    failed = record(
        "refund",
        "fail",
        attempt=2,
        transcript=[
            {"role": "user", "content": "Refund o1."},
            {"role": "assistant", "calls": [{"id": "1", "name": "sql", "arguments": {"query": "update it"}}]},
            {"role": "tool", "name": "sql", "content": "y" * 5000 + "END"},
            {"role": "assistant", "content": HOSTILE},
        ],
        checks=[{"name": "status", "passed": False, "detail": 'expected "refunded", got "lost"'}],
        changes=[
            {
                "path": "postgres/orders/o1",
                "kind": "changed",
                "before": {"status": "paid", "total": 130},
                "after": {"status": "lost", "total": 130},
            }
        ],
    )
    earlier = record("refund", "env_error", detail="the endpoint was down")
    return make_run(tmp_path, [earlier, failed, record("refund", agent="openai/m")], start_check=False)


def test_a_trial_shows_its_transcript_checks_and_changed_fields(run):
    shown = cleanstage("show", run.dir, "a/refund").stdout
    for part in (
        "START NOT CHECKED",
        "1. env_error: the endpoint was down",
        "→ sql\n      query: update it",
        'FAIL  status\n        expected "refunded", got "lost"',
        '~ postgres/orders/o1\n      status: "paid" → "lost"\n',
        "(3,503 characters left out)",
    ):
        assert part in shown
    assert "total" not in shown


def test_text_from_an_agent_stays_text(run, capsys):
    show_trials(run, "a/refund", json=False, full=True)
    shown = capsys.readouterr().out
    assert "\\x1b[2J[bold]x[/bold]\\udcff\n      Checks" in shown
    assert shown.count("y") > 5000


def test_json_of_a_trial_is_its_whole_record_and_of_a_run_leaves_transcripts_out(run, capsysbinary):
    show_trials(run, "a-refund-1", json=True, full=False)
    [trial] = json.loads(capsysbinary.readouterr().out)["trials"]
    assert trial["transcript"][-1]["content"] == HOSTILE
    show_run(run, json=True, full=False)
    trials = json.loads(capsysbinary.readouterr().out)["trials"]
    assert [(trial["status"], "transcript" in trial) for trial in trials] == [
        ("fail", False),
        ("pass", False),
    ]


def test_a_dialogue_shows_its_turns_and_where_it_went_wrong(tmp_path, capsys):
    fault = {"turn": 2, "fault": get_args(Fault)[0], "rule": "tabs"}
    dialogue = {"bucket": "short", "turns": 2, "answered": 2, "conversations": [1, 2], "first_fault": fault}
    asked = [{"role": "user", "content": "Hi.", "turn": turn} for turn in (1, 2)]
    run = make_run(tmp_path, [record("t", "fail", transcript=asked, dialogue=dialogue)])
    show_trials(run, "t", json=False, full=False)
    shown = capsys.readouterr().out
    for part in ("user, turn 2", "sequence of 2 chats", f"went wrong {run.trials[0].dialogue.first_fault}"):
        assert part in shown


def test_a_run_lists_its_trials_and_marks(run, capsys):
    show_run(run, json=False, full=False)
    shown = capsys.readouterr().out
    assert "pass          openai/m/refund" in shown
    assert "START NOT CHECKED" in shown


def test_a_trial_is_found_by_any_of_its_names(run):
    assert [len(run.find(name)) for name in ("refund", "openai/m/refund", "a/refund/1", "*/ref*")] == [
        2,
        1,
        1,
        2,
    ]
    with pytest.raises(InputError, match="Did you mean `a/refund`"):
        run.find("a/refnd")


def test_json_holds_no_number_that_json_lacks(tmp_path, capsysbinary):
    change = {"path": "memory/k", "kind": "added", "after": {"value": [float("nan"), float("-inf"), 1.5]}}
    show_run(make_run(tmp_path, [record("t", changes=[change])]), json=True, full=False)
    [trial] = json.loads(capsysbinary.readouterr().out, parse_constant=pytest.fail)["trials"]
    assert trial["changes"][0]["after"] == {"value": ["NaN", "-Infinity", 1.5]}


def test_a_long_run_lists_only_what_did_not_pass(tmp_path, capsys):
    run = make_run(tmp_path, [record(f"t{n}", "fail" if n == 7 else "pass") for n in range(70)])
    show_run(run, json=False, full=False)
    assert capsys.readouterr().out.splitlines()[:2] == [
        "fail          a/t7",
        "69 trials are not listed. --full lists them all.",
    ]


def test_a_trials_spending_is_unknown_where_one_reply_did_not_say(tmp_path, capsys):
    calls = [
        {"model": "m", "input_tokens": 1000, "output_tokens": 5, "cost": 0.5},
        {"model": "m", "input_tokens": 200, "cost": 0.25},
        {"model": "m", "error": "429", "waited_seconds": 3},
    ]
    show_trials(make_run(tmp_path, [record("t", model_calls=calls)]), "t", json=False, full=False)
    told = "m: 2 replies to 3 requests; tokens in 1,200, out unknown; cost 0.7500; waited 3.0 s"
    assert told in capsys.readouterr().out
