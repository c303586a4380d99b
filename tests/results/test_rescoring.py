"""A run under scoring rules 1 compares with a new one, unless one of its verdicts might be another today."""

import shutil

import pytest

import cleanstage
from cleanstage.api.replay import replay
from cleanstage.errors import InputError
from cleanstage.results import rescoring
from cleanstage.results.compare import compare
from cleanstage.runs.identity import drift
from cleanstage.runs.identity.inputs import Inputs
from cleanstage.runs.identity.provenance import task_digests
from cleanstage.suite.loading.load import load
from tests.support.commands import ROOT, write_files
from tests.support.runs import make_run, record

REFUND = "update orders set status = 'refunded' where id = 'o1'"
TASK = {
    "id": "t",
    "prompt": "Refund o1.",
    "checks": [{"sql": "select status from orders where id = 'o1'", "equals": "refunded"}],
    "may_change": ["sqlite/shop/orders/o1"],
    "reference": [{"sql": {"query": REFUND}}],
}
DERIVED = {"may_change": None}
HELPED = {"checks": [{"python": "check.py:ok"}]}


def played(status="pass", *, say="Done.", query=REFUND, changed=("orders/o1",), ignored=False, **fields):
    call = {"id": "1", "name": "sql", "arguments": {"query": query}}
    changes = [{"path": f"sqlite/shop/{path}", "kind": "changed", "ignored": ignored} for path in changed]
    transcript = [{"role": "assistant", "calls": [call]}, {"role": "assistant", "content": say}]
    return record("t", status, **{"stop_reason": "done"} | fields, transcript=transcript, changes=changes)


def reply(**matchers):
    return {"checks": [{"reply": "last", **matchers}]}


def two_runs(folder, task, old, new=None):
    files = {
        "suite.yaml": {
            "name": "s",
            "world": {"sqlite": {"shop": "seed.sql"}},
            "tools": ["sql"],
            "tasks": [TASK | task],
        },
        "seed.sql": "create table orders (id text primary key, status text);",
        "check.py": "import expected\ndef ok(trial): return True",
        "expected.py": "",
    }
    suite = load(write_files(folder / "suite", files))
    facts = {"name": "s", "path": str(suite.path)}
    sides = {"old": (old, 1, None), "new": ([new or played(say="All done.")], 2, Inputs(suite))}
    return [
        make_run(
            folder / name,
            records,
            suite=facts,
            scoring_rules=rules,
            tasks={"t": {"digests": task_digests(suite, inputs)["t"]}},
        )
        for name, (records, rules, inputs) in sides.items()
    ]


@pytest.mark.parametrize(
    ("task", "old", "reason"),
    [
        ({}, [played(stop_reason="agent_error")], rescoring.CRASH),
        ({}, [played("env_error"), played(attempt=2)], rescoring.RETRY),
        (DERIVED, [played(changed=["orders/o1", "orders/o2"])], rescoring.ALLOWANCE),
        ({}, [played(query="pragma user_version = 7")], rescoring.DIFF),
        ({"checks": [{"changed": "sqlite/*", "exists": False}]}, [played(ignored=True)], rescoring.IGNORED),
        (HELPED, [played()], rescoring.INPUTS),
        (reply(contains=11), [played(say="There are 711.")], rescoring.MATCHING),
        (reply(not_contains="is paid"), [played(say="It is **paid**.")], rescoring.MATCHING),
        (reply(not_contains="I've"), [played(say="I\u2019ve done it.")], rescoring.MATCHING),
        (reply(equals="Done."), [played("fail", say="\n\nDone.")], rescoring.MATCHING),
        ({}, [played("fail", say="All done.")], rescoring.OTHER_VERDICT),
    ],
)
def test_the_rule_that_might_change_a_verdict_is_named(tmp_path, task, old, reason):
    runs = two_runs(tmp_path, task, old)
    for sides in (runs, runs[::-1]):
        with pytest.raises(InputError) as refused:
            compare(*sides)
        assert refused.value.cause.endswith(f"t: {reason}")
        assert f"cleanstage replay {tmp_path}/old" in refused.value.mend


@pytest.mark.parametrize(
    ("task", "old"),
    [
        ({}, played()),
        ({}, played("fail", stop_reason="agent_error", query="drop table orders")),
        (DERIVED, played()),
        (DERIVED, played("fail", changed=["orders/o2"])),
        (HELPED, played(say="All done.")),
        (reply(contains=11), played(say="There are 11 \u2014 in all.")),
    ],
)
def test_a_verdict_that_no_rule_touches_is_compared(tmp_path, task, old):
    assert compare(*two_runs(tmp_path, task, [old])).whole.tasks == 1


def test_without_the_suite_only_the_same_actions_vouch_for_a_verdict(tmp_path):
    same, other = two_runs(tmp_path / "a", {}, [played()], played()), two_runs(tmp_path / "b", {}, [played()])
    for name in "ab":
        shutil.rmtree(tmp_path / name / "suite")
    assert compare(*same).whole.tasks == 1
    with pytest.raises(InputError, match="lacks the task as it ran"):
        compare(*other)


def test_a_run_is_not_resumed_or_merged_under_other_rules(tmp_path):
    old, new = two_runs(tmp_path, {}, [played()])
    assert list(drift.of_setup(old.manifest, new.manifest)) == ["the scoring rules (1 → 2)"]


def test_a_run_of_another_release_is_sent_back_to_that_release(tmp_path):
    stored = shutil.copytree(ROOT / "fixtures" / "format-1", tmp_path / "stored")
    with pytest.raises(InputError, match="the scoring rules") as caught:
        cleanstage.resume(stored / "run", suite=stored / "suite")
    assert caught.value.mend.startswith("Finish it with the release")


@pytest.mark.docker
def test_a_stored_run_compares_with_a_new_run_and_with_its_own_replay(tmp_path):
    stored = ROOT / "fixtures" / "format-1"
    new = cleanstage.run(stored / "suite", "reference", out=tmp_path / "new")
    for agent, improved in (("reference", 0), ("sloppy", 2)):
        found = compare(f"{stored}/run:{agent}", new)
        assert (len(found.improved), found.left_out, found.warnings) == (improved, {}, [])
    again = replay(f"{stored}/run:sloppy", suite=stored / "suite", out=tmp_path / "again")
    assert again.manifest.scoring_rules == new.manifest.scoring_rules
    assert len(compare(again, new).improved) == 2
