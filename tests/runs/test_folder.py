import json

import pytest

from cleanstage.errors import InputError
from cleanstage.runs.folder import open_run
from tests.support.runs import make_run, record


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_every_planned_trial_has_one_status_and_every_attempt_is_kept(tmp_path):
    outages = [record("t1", "env_error", attempt=n) for n in range(1, 10)]
    run = make_run(tmp_path, [*outages, record("t1", attempt=10), record("t2", "not_run")])
    assert [(r.task, r.status) for r in run.trials] == [("t1", "pass"), ("t2", "not_run")]
    assert [r.attempt for r in run.attempts(run.trials[0])] == list(range(1, 11))
    assert {name: n for name, n in run.counts.items() if n} == {"planned": 2, "pass": 1, "not_run": 1}


def test_any_text_survives_the_round_trip(tmp_path):
    text = "\x00 \udcff \\\udc80 退款 \x1b[2J \u2028"
    change = {"path": f"files/{text}", "kind": "added", "after": {text: text, "n": 10**30}}
    written = record("t1", detail=text, logs={text: text}, changes=[change])
    assert make_run(tmp_path, [written]).trials[0] == written


@pytest.mark.parametrize(
    "content", [b"", b'{"format": 1, "id": "a-t', b"\xff\x00\x00", b"[]", b'{"format": 1, "status": "pass"}']
)
def test_a_damaged_record_is_named_and_unscored_and_the_rest_opens(tmp_path, content):
    make_run(tmp_path, [record("t1"), record("t2")])
    (tmp_path / "trials/a-t1-1.1.json").write_bytes(content)
    damaged, whole = open_run(tmp_path).trials
    assert (damaged.status, whole.status) == ("env_error", "pass")
    assert "damaged record: trials/a-t1-1.1.json" in damaged.detail


def test_a_pass_copied_over_another_trial_is_no_pass(tmp_path):
    make_run(tmp_path, [record("t1"), record("t2", "fail")])
    (tmp_path / "trials/a-t1-1.1.json").rename(tmp_path / "trials/a-t2-1.1.json")
    assert open_run(tmp_path).counts["pass"] == 0


@pytest.mark.parametrize("name", ["manifest.json", "trials/a-t1-1.1.json"])
def test_a_newer_format_says_so_but_an_added_key_is_passed_over(tmp_path, name):
    make_run(tmp_path, [record("t1")])
    edit(tmp_path / name, added_later={"x": 1})
    assert open_run(tmp_path).counts["pass"] == 1
    edit(tmp_path / name, format=2)
    with pytest.raises(InputError, match=r"newer format 2(.|\n)*Upgrade"):
        list(open_run(tmp_path).trials)


def test_an_agent_is_picked_although_folder_and_model_hold_colons(tmp_path):
    folder = tmp_path / "12:30"
    make_run(folder, [record("t1", agent="openai/llama3:8b"), record("t1", "fail", agent="noop")])
    run = open_run(f"{folder}:openai/llama3:8b")
    assert [r.agent for r in run.trials] == list(run.manifest.agents) == ["openai/llama3:8b"]
    with pytest.raises(InputError, match="Use one of: openai/llama3:8b, noop"):
        open_run(f"{folder}:nobody")


def test_what_is_no_run_is_told_apart(tmp_path):
    make_run(tmp_path / "one", [record("t1")])
    with pytest.raises(InputError, match="no such run"):
        open_run(tmp_path / "two")
    with pytest.raises(InputError, match="no such run"):
        open_run("~no-such-user/two")
    with pytest.raises(InputError, match=r"newest run in it is .*one"):
        open_run(tmp_path)
    edit(tmp_path / "one/manifest.json", tasks={})
    with pytest.raises(InputError, match="lacks its task"):
        open_run(tmp_path / "one")
    (tmp_path / "one/manifest.json").write_text("{")
    with pytest.raises(InputError, match="the manifest is not whole JSON"):
        open_run(tmp_path / "one")


@pytest.mark.parametrize(
    "damage",
    [
        {"started": "2025-01-01T00:00:00"},
        {"id": "../elsewhere"},
        {"checks": [{"name": "order", "passed": False, "detail": ""}]},
    ],
)
def test_a_record_that_cannot_be_what_was_written_is_damaged(tmp_path, damage):
    make_run(tmp_path, [record("t1"), record("t2", started="2025-01-01T00:00:00Z")])
    edit(tmp_path / "trials/a-t1-1.1.json", **damage)
    run = open_run(tmp_path)
    assert [(r.id, r.status) for r in run.trials] == [("a-t1-1", "env_error"), ("a-t2-1", "pass")]
    assert run.warnings[0].startswith("A damaged record: trials/a-t1-1.1.json")


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        (lambda one, two: [one, two, one], "plans the trial a-t1-1 twice"),
        (lambda one, two: [one, two, one | {"id": "again"}], "plans the trial a-t1-1 twice"),
        (lambda one, two: [one], "does not plan the trial a-t2-1"),
    ],
)
def test_a_plan_that_doubles_or_loses_a_trial_is_a_damaged_manifest(tmp_path, plan, cause):
    planned = make_run(tmp_path, [record("t1"), record("t2", "fail")]).manifest.model_dump()["trials"]
    edit(tmp_path / "manifest.json", trials=plan(*planned))
    with pytest.raises(InputError, match=f"the manifest {cause}"):
        open_run(tmp_path)


def test_a_file_managers_copy_of_a_record_is_passed_over(tmp_path):
    make_run(tmp_path, [record("t1")])
    (tmp_path / "trials/Copy of a-t1-1.1.json").write_bytes((tmp_path / "trials/a-t1-1.1.json").read_bytes())
    (tmp_path / "trials/._a-t1-1.1.json").write_bytes(b"\0\5")
    assert open_run(tmp_path).counts["pass"] == 1
