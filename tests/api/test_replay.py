import errno
import json

import pytest

import cleanstage
from cleanstage.api.replay import replay
from cleanstage.errors import InputError
from cleanstage.runs import files
from cleanstage.runs.launch.replay import differences, spec_of_trial
from tests.support import commands
from tests.support.model_programs import CLIENT, LOOPING, on
from tests.support.model_server import Http, ModelServer, call, playing
from tests.support.runs import make_run, record
from tests.support.shop import REFUND, REFUNDED, TASK, write_suite

pytestmark = pytest.mark.docker

JUDGED = {"judge": {"rubric": "It is polite.", "model": "judge"}}
WORK = playing([call("shell", command="echo $WORD"), call("sql", **REFUND["sql"])], "Refunded.")


def brain(request):
    if request.model == "judge":
        return json.dumps(
            {"reason": "It is.", "verdict": "fail" if "rude" in request.texts("system")[0] else "pass"}
        )
    return {"down": Http(500), "endless": call("memory_get", key="k")}.get(request.model) or WORK(request)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A run whose server has stopped, and a function that writes its suite anew with changes."""
    folder = tmp_path_factory.mktemp("replay")
    with ModelServer(brain) as server:
        agents = {"model": on(server, stream=True), "program": LOOPING | on(server)}
        agents |= {
            name: on(server, model=f"openai/{name}", retries=0) for name in ("endless", "down", "judge")
        }

        def edited(where, client=CLIENT, judge=None, **task):
            task = TASK | {"checks": [REFUNDED, JUDGED], "vars": {"WORD": "before"}} | task
            listed = agents | ({"judge": judge} if judge else {})
            return write_suite(
                where,
                agents=listed,
                tasks=[task],
                limits={"steps": 2},
                policy={"retries": 0},
                beside={"agent/client.py": client},
            )

        run = cleanstage.run(
            edited(folder / "suite"), list(agents)[:4], out=folder / "run", skip_controls=True
        )
    return run, edited


def test_with_the_server_stopped_a_replay_gives_the_same_verdicts_and_changes(recorded, tmp_path):
    old, _ = recorded
    done = commands.cleanstage("replay", old.dir, "--out", tmp_path / "new", "--json")
    assert "No verdict or tool result differs" in done.stderr
    trials = json.loads(done.stdout)["trials"]
    assert [(t["status"], t["stop_reason"]) for t in trials] == [
        ("pass", "done"),
        ("pass", "done"),
        ("fail", "max_steps"),
        ("not_run", None),
    ]
    for before, after in zip(old.trials[:3], trials, strict=False):
        assert after["changes"] == [change.model_dump() for change in before.changes]
        assert after["container"] != before.container
    assert trials[0]["checks"][1]["detail"] == "model-labelled by judge: It is."
    assert done.returncode == 3


def test_an_edited_check_gives_the_new_verdict_and_a_changed_result_is_named(recorded, tmp_path):
    old, edited = recorded
    suite = edited(tmp_path / "suite", checks=[REFUNDED | {"equals": "paid"}], vars={"WORD": "after"})
    new = replay(f"{old.dir}:model", suite=suite, out=tmp_path / "new")
    moved, result = differences(old, new)
    assert moved == "model/refund: was pass, and is fail"
    assert "call 1 (shell, turn 1)" in result
    assert result.index("before") < result.index("after")


def test_the_first_request_of_a_program_that_diverges_is_named(recorded, tmp_path):
    old, edited = recorded
    client = CLIENT.replace('"content": result', '"content": result.upper()')
    new = replay(old.only("program"), suite=edited(tmp_path / "suite", client), out=tmp_path / "new")
    [line] = differences(old, new)
    assert "request 2 (turn 1) is the first that diverges: `messages[2]` differs" in line


def test_a_program_that_asks_beyond_its_recording_is_not_scored(recorded, tmp_path):
    old, edited = recorded
    client = CLIENT + '    ask([{"role": "user", "content": "More?"}])\n'
    suite = edited(tmp_path / "suite", client, limits={"steps": 9})
    [trial] = replay(old.only("program"), suite=suite, out=tmp_path / "new").trials
    assert trial.status == "env_error"
    assert "no reply to request 3" in trial.detail


def test_a_changed_rubric_never_gets_the_old_verdict(recorded, tmp_path):
    old, edited = recorded
    with ModelServer(brain) as server:
        checks = [{"judge": {"rubric": "It is rude.", "model": "judge"}}]
        suite = edited(tmp_path / "suite", checks=checks, judge=on(server, model="openai/judge"))
        [unasked] = replay(old.only("model"), suite=suite, out=tmp_path / "a").trials
        assert (unasked.status, server.requests) == ("scorer_error", [])
        [asked] = replay(old.only("model"), suite=suite, out=tmp_path / "b", judge=True).trials
    assert (asked.status, len(server.requests)) == ("fail", 1)


def test_a_replay_stops_once_its_records_cannot_be_written(recorded, tmp_path, monkeypatch):
    def refusing(path, content, write=files.write_whole):
        if path.parent.name == "trials":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    monkeypatch.setattr(files, "write_whole", refusing)
    old, _ = recorded
    new = replay(old, out=tmp_path / "new", jobs=1)
    assert f"The result of {old.trials[0].id} is lost" in str(new.stopped)


def test_shell_opens_on_the_end_state_of_a_trial(recorded):
    old, _ = recorded
    done = commands.cleanstage(
        "shell", old.dir, "model/refund", input='psql -Atc "select upper(status) from orders"\n'
    )
    assert "REFUNDED" in done.stdout, done.stderr
    with pytest.raises(InputError, match="names 4 trials"):
        spec_of_trial(old, "refund")


def test_a_run_that_cannot_be_replayed_is_bad_input(recorded, tmp_path):
    old, _ = recorded
    with pytest.raises(InputError, match="no agent finished"):
        replay(old.only("down"))
    with pytest.raises(InputError, match="no task of this run fits"):
        replay(old, tasks="other")
    with pytest.raises(InputError, match="unknown agent 'program'"):
        replay(old, suite=write_suite())
    with pytest.raises(InputError, match="no longer at"):
        replay(make_run(tmp_path / "moved", [record("t1", "pass")]))
