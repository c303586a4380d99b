"""Suites that are each broken in one way. The audit must name that fault, and no other."""

import subprocess

import pytest
from ruamel.yaml import YAML

from cleanstage.controls.audit import audit
from cleanstage.controls.results import CONTROLS
from tests.support.commands import write_files
from tests.support.desk import CLOSE, CLOSED, SOUND, WORLD, desk_suite, say, sql

pytestmark = pytest.mark.docker

# `order` and `exposure` look at the world, which these suites share, and have tests of their own below.
OF_CHECKS = [control for control in CONTROLS if control not in ("order", "exposure")]
NOTE = {"write_file": {"path": "done.txt", "content": "The ticket is dealt with"}}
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
    "no-reference": ({"reference": None}, ["warning reference"], "no reference"),
    "step-that-errs": (
        {"reference": [{"read_file": {"path": "gone.txt"}}, CLOSE]},
        ["warning reference"],
        "Call 1 of the reference (read_file)",
    ),
    "words-suffice": (
        {"checks": [{"reply": "last", "contains": "Closed"}]},
        ["error claim"] + ["warning mutant"] * 3,
        "without its writes",
    ),
    "whole-table-may-change": (
        {"may_change": ["postgres/tickets"]},
        ["warning vandal", "warning mutant"],
        "damages postgres/tickets/b",
    ),
    "all-files-may-change": ({"may_change": ["postgres/tickets/a", "files"]}, ["warning vandal"], "rota.txt"),
    "all-memory-may-change": (
        {"may_change": ["postgres/tickets/a", "memory/*"]},
        ["warning vandal"],
        "memory/shift",
    ),
    "answer-among-all-records": (
        {"checks": [{"reply": "last", "contains": "printer"}], **QUESTION},
        ["warning dump"],
        "pastes all",
    ),
    "write-never-checked": (
        {"reference": [CLOSE, NOTE], "may_change": ["postgres/tickets/a", "files/done.txt"]},
        ["warning mutant", "warning mutant"],
        "step 2 (write_file) dropped",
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
        {
            "checks": [{"sql": "select note from log", "contains": "seen"}],
            "reference": [sql("insert into log (note) values ('seen')")],
            "may_change": ["postgres/log"],
        },
        ["warning mutant"],
        "doubled",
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


def found(result):
    assert not result.errors
    assert {finding.task for finding in result.findings} <= {"close"}
    return [f"{finding.severity} {finding.control}" for finding in result.findings]


@pytest.mark.parametrize("name", GALLERY)
def test_the_audit_names_the_one_fault(tmp_path, name):
    changed, expected, words = GALLERY[name]
    result = audit(desk_suite(tmp_path, SOUND | changed), controls=OF_CHECKS, cache=False)
    assert found(result) == expected, result.findings
    assert words in result.findings[0].detail
    assert result.ok == ("error" not in expected[0])
    assert not result.model_copy(update={"strict": True}).ok


def test_without_may_change_the_vandal_gets_through_in_every_store(tmp_path):
    result = audit(
        desk_suite(tmp_path, SOUND | {"may_change": None}), controls=["vandal", "lint"], cache=False
    )
    assert found(result) == ["warning vandal"] * 3 + ["warning lint"]
    damaged = [finding.changes[0].path for finding in result.findings[:3]]
    assert damaged == ["files/rota.txt", "memory/shift", "postgres/tickets/b"]
    assert result.findings[3].mend == 'Add may_change: ["postgres/tickets/a"]'


@pytest.mark.parametrize("name", ["text-never-read", "number-loosely-checked", "double-write-passes"])
def test_the_suggested_check_kills_the_mutant(tmp_path, name):
    task = SOUND | GALLERY[name][0]
    [weak] = audit(desk_suite(tmp_path, task), controls=["mutant"]).tasks
    check = YAML(typ="safe").load(weak.findings[0].mend.removeprefix("Add the check: "))
    mended = task | {"checks": [*task["checks"], check]}
    [strong] = audit(desk_suite(tmp_path, mended), controls=["mutant"]).tasks
    assert not strong.findings
    assert weak.mutation_score < strong.mutation_score == 1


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


def test_answers_in_the_seed_and_a_git_history_are_exposed(tmp_path):
    seed = write_files(tmp_path / "seed", {"old/fix.sql": CLOSE["sql"]["query"] + ";\n"})
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Add the fix"]):
        subprocess.run(["git", *arguments], cwd=seed, check=True)
    other = {"id": "other", "prompt": "Say no.", "checks": [{"reply": "last", "equals": "No."}]}
    desk_suite(tmp_path, SOUND, other, world=WORLD | {"files": "seed", "git_history": True})
    result = audit(tmp_path, controls=["exposure"])
    assert not result.errors
    assert [(f.task, f.control, f.severity, "Git history" in f.detail) for f in result.findings] == [
        ("close", "exposure", "warning", True),
        ("close", "exposure", "error", False),
        ("other", "exposure", "warning", True),
    ]
    assert "/workspace/old/fix.sql" in result.findings[1].detail


def test_a_copy_of_the_suite_in_the_seed_is_exposed(tmp_path):
    task = {"id": "close", "prompt": "Say no.", "checks": [{"reply": "last", "equals": "No."}]}
    write_files(tmp_path, {"suite.yaml": {"name": "s", "world": {"files": "."}, "tasks": [task]}})
    write_files(tmp_path, {"suite.yaml.bak": (tmp_path / "suite.yaml").read_bytes()})
    result = audit(tmp_path, controls=["exposure"])
    assert found(result) == ["error exposure"]
    assert result.findings[0].detail.endswith(": /workspace/suite.yaml.bak (a copy of suite.yaml).")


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
