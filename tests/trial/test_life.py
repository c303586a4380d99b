import pickle

import pytest

from cleanstage.container.engine import client
from cleanstage.suite.loading.load import load
from cleanstage.trial.preparing.preparer import Preparer
from cleanstage.trial.spec import trial_id
from tests.support.shop import (
    BRIEF,
    REFUND,
    REFUNDED,
    TASK,
    play,
    results,
    run_suite,
    shell,
    sql,
    write_suite,
)

pytestmark = pytest.mark.docker

RECEIPT = {"write_file": {"path": "receipts/o1.txt", "content": "Refunded o1"}}
LEDGER = sql("insert into entries values (3, 'o1', -130)", db="ledger")
NOTE = {"memory_put": {"key": "last", "value": "o1"}}
PAID = REFUNDED | {"equals": "paid"}


def story(isolation, start_check=True, **task):
    folder = write_suite(tasks=[TASK | {"reference": [REFUND, RECEIPT, LEDGER, NOTE]} | task])
    return run_suite(folder, ["reference", "noop"], isolation=isolation, start_check=start_check)


def test_noop_fails_after_a_refund_in_the_trial_before():
    refund, noop = story("container", requires=[PAID])
    assert (refund.status, noop.status, noop.stop_reason) == ("pass", "fail", "done")
    assert refund.container != noop.container
    assert (
        refund.start_fingerprint == noop.start_fingerprint == noop.end_fingerprint != refund.end_fingerprint
    )
    assert [(change.path, change.kind) for change in refund.changes] == [
        ("files/receipts/o1.txt", "added"),
        ("memory/last", "added"),
        ("postgres/orders/o1", "changed"),
        ("sqlite/ledger/entries/3", "added"),
    ]
    row = {"id": "o1", "customer": 1, "status": "paid", "total": 130, "updated_at": "2025-01-01 09:00:00+00"}
    assert (refund.changes[2].before, refund.changes[2].after) == (row, row | {"status": "refunded"})
    assert noop.checks[0].detail == 'expected "refunded", got "paid"'
    assert not client().api.containers(all=True, filters={"id": [refund.container, noop.container]})


def test_on_shared_state_noop_passes_unless_the_start_is_checked():
    refund, noop = story("shared", start_check=False)
    assert (noop.status, noop.changes, noop.container) == ("pass", [], refund.container)
    _, noop = story("shared")
    assert (noop.status, noop.stop_reason, noop.transcript) == ("invalid_start", None, [])
    assert noop.start_fingerprint == refund.end_fingerprint
    assert 'postgres/orders/o1: status "paid" → "refunded"' in noop.detail


def test_a_rollback_restores_the_databases_and_leaves_the_rest():
    _, noop = story("rollback")
    assert [change.path for change in noop.inherited] == ["files/receipts/o1.txt", "memory/last"]


def test_the_agent_does_not_run_if_what_the_task_requires_is_false():
    record = play(REFUND, requires=[REFUNDED])
    assert (record.status, record.transcript) == ("invalid_start", [])
    assert 'expected "refunded", got "paid"' in record.detail


def test_an_agent_at_its_limit_of_steps_is_scored_on_what_it_left():
    record = play(REFUND, RECEIPT, NOTE, limits={"steps": 2})
    assert (record.status, record.stop_reason, len(record.changes)) == ("pass", "max_steps", 2)


def test_an_agent_out_of_time_is_scored_on_what_it_left():
    record = play(REFUND, shell("sleep 600"), NOTE, limits={"seconds": BRIEF})
    assert (record.status, record.stop_reason, len(record.changes)) == ("pass", "timeout", 1)


def test_only_a_reference_may_use_a_tool_that_is_not_granted():
    task = TASK | {"reference": [REFUND]}
    folder = write_suite(tools=["shell"], tasks=[task], agents={"script": {"script": [REFUND]}})
    reference, script = run_suite(folder, ["reference", "script"])
    assert (reference.status, script.status) == ("pass", "fail")
    assert results(script) == ["Error: There is no tool 'sql'. There are: shell"]


def test_a_forgotten_where_fails_on_may_change_with_the_rows_named():
    steps = sql(
        "update orders set status = 'refunded', updated_at = now(); insert into audit_log values ('x')"
    )
    ignore = ["postgres/audit_log", "postgres/orders/*/updated_at"]
    record = play(steps, may_change=["postgres/orders/o1"], ignore=ignore)
    assert [(check.name, check.passed) for check in record.checks[1:]] == [("may_change", False)]
    assert record.checks[1].detail.splitlines() == [
        "2 changes outside may_change:",
        'postgres/orders/o2: status "paid" → "refunded"',
        'postgres/orders/o3: status "shipped" → "refunded"',
    ]
    assert [change.ignored for change in record.changes] == [True, False, False, False]


def test_a_huge_diff_is_judged_in_full_and_says_that_it_is_stored_in_part():
    many = sql("insert into customers (email) select n from generate_series(1, 12000) n")
    checks = [{"changed": "postgres/customers", "count": 12000}]
    record = play(many, NOTE, checks=checks, may_change=["postgres/customers"])
    assert (record.change_count, len(record.changes)) == (12001, 2000)
    assert [check.passed for check in record.checks] == [True, False]
    assert "only 2,000 are stored" in record.warnings[0]


def test_a_spec_can_be_sent_to_another_machine():
    suite = load(write_suite())
    spec = Preparer(suite, "test").spec(suite.tasks[0], "noop", repeat=2)
    assert pickle.loads(pickle.dumps(spec)) == spec
    assert spec.id == "noop.refund.2"


def test_trial_ids_stay_apart_as_file_names():
    names = [
        ("a/b", "t"),
        ("a_b", "t"),
        ("A_b", "t"),
        ("a", "b.t"),
        ("a.b", "t"),
        ("a", "退款"),
        ("a", "订单"),
    ]
    ids = {trial_id(agent, task, 1).lower() for agent, task in names}
    assert len(ids) == len(names)
    assert not any("/" in name for name in ids)
