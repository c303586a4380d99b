import pytest

from tests.support.shop import play, sql

pytestmark = pytest.mark.docker


@pytest.mark.parametrize(
    ("glob", "meant"), [("postgres/ordres/*", "postgres/orders"), ("sqlite/ledger/entrys", "ledger/entries")]
)
def test_a_ban_on_a_table_that_is_not_there_is_a_scorer_error(glob, meant):
    record = play(checks=[{"changed": glob, "exists": False}])
    assert record.status == "scorer_error"
    assert "has no table" in record.detail and meant in record.detail


def test_tables_that_are_there_and_checks_that_fail_keep_their_verdicts():
    banned = [
        "postgres/orders",
        "postgres/fresh",
        "postgres/old_*",
        "postgres/@schema/x",
        "sqlite/ledger/entries",
    ]
    checks = [{"changed": glob, "count": 0} for glob in banned]
    checks.append({"changed": "postgres/never_made", "count": 1})
    record = play(sql("create table fresh (n int)"), checks=checks, may_change=["*"])
    assert record.status == "fail"
    assert [check.passed for check in record.checks] == [True] * len(banned) + [False]
