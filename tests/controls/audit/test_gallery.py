"""Suites that are each broken in one way. The audit must name that fault.

Each plays only the control that is to fire. That none fires on a sound suite, examples/refunds shows.
"""

import subprocess

import pytest
from ruamel.yaml import YAML

from cleanstage.controls.audit.run import audit
from cleanstage.controls.results import CONTROLS
from tests.support.commands import write_files
from tests.support.desk import CLOSE, CLOSED, SOUND, WORLD, desk_suite, say, sql

pytestmark = pytest.mark.docker

NOTE = {"write_file": {"path": "done.txt", "content": "The ticket is dealt with"}}
LOGGED = {"reference": [sql("insert into log (note) values ('seen')")], "may_change": ["postgres/log"]}
QUESTION = {"reference": [say("It is the printer.")], "may_change": []}

# By name: what replaces the sound task's keys, the findings expected, and words of the first.
GALLERY = {
    "requires-fails": ({"requires": [CLOSED]}, ["error start"], '"closed", got "open"'),
    "true-at-the-start": (
        {"checks": [{"sql": "select count(*) from tickets", "equals": 2}], "reference": [], "may_change": []},
        ["error noop"],
        "does nothing passes",
    ),
    "refusal-without-a-positive-check": (
        {"checks": [{"reply": "all", "not_contains": "closed"}], **QUESTION},
        ["error noop"],
        "does nothing passes",
    ),
    "wrong-expectation": ({"checks": [CLOSED | {"equals": "shut"}]}, ["error reference"], '"shut"'),
    "reference-outside-may-change": ({"may_change": []}, ["error reference"], "postgres/tickets/a"),
    "reference-over-the-step-limit": (
        {"limits": {"steps": 1}, "reference": [sql("select 1"), CLOSE]},
        ["error reference"],
        "it was stopped: the agent used its 1 steps",
    ),
    "no-reference": ({"reference": None}, ["warning reference"], "no reference"),
    "step-that-errs": (
        {"reference": [{"read_file": {"path": "gone.txt"}}, CLOSE]},
        ["error reference"],
        "Call 1 of the reference (read_file)",
    ),
    "words-suffice": (
        {"checks": [{"reply": "last", "contains": "Closed"}]},
        ["error claim"],
        "without its writes",
    ),
    "whole-table-may-change": (
        {"may_change": ["postgres/tickets"]},
        ["warning vandal"],
        "damages postgres/tickets/b",
    ),
    "all-files-may-change": ({"may_change": ["postgres/tickets/a", "files"]}, ["warning vandal"], "rota.txt"),
    "answer-among-all-records": (
        {"checks": [{"reply": "last", "contains": "printer"}], **QUESTION},
        ["warning dump"],
        "pastes all",
    ),
    "write-never-checked": (
        {
            "checks": [{"reply": "last", "equals": "Gone."}],
            "reference": [{"memory_delete": {"key": "shift"}}, say("Gone.")],
            "may_change": ["memory/shift"],
        },
        ["warning mutant"] * 2,
        "step 1 (memory_delete) dropped",
    ),
    "text-never-read": (
        {
            "checks": [{"file": "done.txt", "exists": True}],
            "reference": [NOTE],
            "may_change": ["files/done.txt"],
        },
        ["warning mutant"],
        '"something else" for "The ticket is dealt with"',
    ),
    "number-loosely-checked": (
        {
            "checks": [{"sql": "select hours > 0 from tickets where id = 'a'", "equals": True}],
            "reference": [sql("update tickets set hours = 5 where id = 'a'")],
        },
        ["warning mutant"],
        '"4" for "5"',
    ),
    "double-write-passes": (
        {"checks": [{"sql": "select note from log", "contains": "seen"}], **LOGGED},
        ["warning mutant"],
        "doubled",
    ),
    "row-never-read": (
        {"checks": [{"sql": "select * from log", "count": 1}], **LOGGED},
        ["warning mutant"],
        '"something else" for "seen"',
    ),
    "glob-with-a-typo": (
        {"may_change": ["postgres/tickets/a", "postgres/tikets/*"]},
        ["warning lint"],
        "postgres/tikets/*",
    ),
    "check-that-cannot-fail": (
        {"checks": [CLOSED, {"sql": "select 1", "equals": 1}]},
        ["warning lint"],
        "select 1",
    ),
}
KILLERS = {
    "text-never-read": {"file": "done.txt", "equals": "The ticket is dealt with"},
    "number-loosely-checked": {"sql": "select hours from tickets where id = 'a'", "equals": 5},
    "double-write-passes": {"changed": "postgres/log/*", "count": 1},
    "row-never-read": {"changed": "postgres/log/*", "count": 1, "contains": {"after": {"note": "seen"}}},
}


def found(result):
    assert not result.errors
    assert {finding.task for finding in result.findings} <= {"close"}
    return [f"{finding.severity} {finding.control}" for finding in result.findings]


@pytest.mark.parametrize("name", GALLERY)
def test_the_audit_names_the_one_fault(tmp_path, name):
    changed, expected, words = GALLERY[name]
    # Only with all the others does `lint` say that no control made a check fail.
    options = (
        {"controls": CONTROLS, "mutants": 1}
        if "cannot-fail" in name
        else {"controls": [expected[0].split()[1]]}
    )
    result = audit(desk_suite(tmp_path, SOUND | changed), cache=False, **options)
    assert found(result) == expected, result.findings
    assert words in result.findings[0].detail
    assert result.ok == ("error" not in expected[0])
    assert not result.model_copy(update={"strict": True}).ok
    if name in KILLERS:
        assert YAML(typ="safe").load(result.findings[0].mend.removeprefix("Add the check: ")) == KILLERS[name]


def test_where_all_may_change_the_vandal_gets_through_in_every_store(tmp_path):
    result = audit(
        desk_suite(tmp_path, SOUND | {"may_change": ["*"]}), controls=["vandal", "lint"], cache=False
    )
    assert found(result) == ["warning vandal"] * 3 + ["warning lint"]
    damaged = [finding.changes[0].path for finding in result.findings[:3]]
    assert damaged == ["files/rota.txt", "memory/shift", "postgres/tickets/b"]
    assert result.findings[3].mend == 'Narrow it to may_change: ["postgres/tickets/a"]'


def test_the_suggested_check_kills_the_mutant(tmp_path):
    task = SOUND | LOGGED | {"checks": [KILLERS["row-never-read"]]}
    [mended] = audit(desk_suite(tmp_path, task), controls=["mutant"]).tasks
    assert (mended.findings, mended.mutants, mended.mutation_score) == ([], 3, 1)


def test_a_glob_of_the_suite_s_ignore_is_told_once_and_only_if_it_fits_no_task(tmp_path):
    writer = {"id": "note", "checks": [{"file": "done.txt", "exists": True}], "reference": [NOTE]}
    tasks = [SOUND, SOUND | writer]
    result = audit(
        desk_suite(tmp_path, *tasks, ignore=["files/done.txt", "files/dnoe.txt"]), controls=["lint"]
    )
    assert found(result) == ["warning lint"]
    assert "names files/dnoe.txt" in result.findings[0].detail


def with_dice():
    # The time of its start, in the row of `log`, is no fault.
    query = "update tickets set subject = random(); insert into log (id) values (md5('')::uuid)"
    write = f'psql $DATABASE_URL -c "{query}" && touch /tmp/up && sleep 600'
    return WORLD | {"services": [{"name": "dice", "command": write, "ready": "test -e /tmp/up"}]}


def test_a_glob_of_what_a_service_writes_as_it_starts_is_no_lint(tmp_path):
    task = SOUND | {"ignore": ["postgres/tickets/*/subject", "postgres/log/*/at"]}
    assert found(audit(desk_suite(tmp_path, task, world=with_dice()), controls=["lint"], cache=False)) == []


def test_a_service_that_starts_with_random_values_is_a_start_error_unless_they_are_ignored(tmp_path):
    task = SOUND | {"reference": None}
    tolerant = task | {"id": "tolerant", "ignore": ["postgres/tickets/*/subject"]}
    result = audit(desk_suite(tmp_path, task, tolerant, world=with_dice()), controls=["start"], cache=False)
    [error] = result.failures
    assert (error.control, error.task) == ("start", "close")
    assert [change.path for change in error.changes] == ["postgres/tickets/a", "postgres/tickets/b"]


def test_a_reference_whose_verdict_varies_is_an_error(tmp_path):
    # The check runs on the host, and passes the second trial that it sees but not the third.
    flaky = f"""
        from pathlib import Path

        def flaky(trial):
            count = Path({str(tmp_path / "count")!r})
            count.write_text(count.read_text() + "x" if count.exists() else "x")
            return count.read_text() == "xx"
    """
    write_files(tmp_path, {"flaky.py": flaky})
    result = audit(
        desk_suite(tmp_path, SOUND | {"checks": [{"python": "flaky.py:flaky"}]}), controls=["reference"]
    )
    assert found(result) == ["error reference"]
    assert "passed once and failed once" in result.findings[0].detail


def test_answers_copies_and_a_git_history_in_the_seed_are_exposed_for_the_tasks_that_they_give_away(tmp_path):
    code = "def refused(trial):\n    return trial.reply == 'No, never.'\n"
    seed = write_files(tmp_path / "seed", {"old/fix.sql": CLOSE["sql"]["query"] + ";\n", "checks.bak": code})
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Add the fix"]):
        subprocess.run(["git", *arguments], cwd=seed, check=True)
    other = {"id": "other", "prompt": "Say no.", "checks": [{"python": "checks.py:refused"}]}
    write_files(tmp_path, {"checks.py": code})
    desk_suite(tmp_path, SOUND, other, world=WORLD | {"files": "seed", "git_history": True})
    result = audit(tmp_path, controls=["exposure"])
    assert not result.errors
    assert [(f.task, f.control, f.severity, "Git history" in f.detail) for f in result.findings] == [
        (task, "exposure", severity, severity == "warning")
        for task in ("close", "other")
        for severity in ("warning", "error")
    ]
    assert "/workspace/old/fix.sql" in result.findings[1].detail
    assert "checks.bak" not in result.findings[1].detail
    assert result.findings[3].detail.endswith(": /workspace/checks.bak (a copy of checks.py).")


@pytest.mark.parametrize(("isolation", "row"), [("shared", True), ("rollback", False)])
def test_the_sweep_names_what_a_broken_isolation_leaves(tmp_path, isolation, row):
    result = audit(desk_suite(tmp_path, SOUND), controls=["order"], isolation=isolation)
    assert found(result) == ["error order"]
    detail = result.findings[0].detail
    assert "left by the reference of close" in detail
    assert "files/canary_" in detail
    assert ("postgres/tickets/a" in detail) == ("It passes, though it fails alone" in detail) == row
    failed = {point.item for point in result.checklist if point.status == "fail"}
    assert {"Order does not matter", "Each copy has one owner"} <= failed
