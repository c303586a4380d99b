"""The suite under pytest: `pytest examples/refunds`."""

import pytest

from cleanstage import ToolError
from cleanstage.pytest_plugin import audit_tests

test_audit = audit_tests(".", strict=True)


def test_an_order_is_refunded_only_once(fresh_world):
    shop = fresh_world(".")
    shop.call("refund_order", order_id="o2", amount=10)
    with pytest.raises(ToolError, match="already has a refund"):
        shop.call("refund_order", order_id="o2", amount=10)
    shop.check(sql="select amount from refunds where order_id = 'o2'", equals=10)
    assert [change.path for change in shop.changes] == ["postgres/refunds/o2"]


def test_a_refund_needs_its_receipt(fresh_world):
    shop = fresh_world(".", task="refund-o1")
    shop.call("refund_order", order_id="o1", amount=42.5)
    with pytest.raises(AssertionError, match=r"receipts/o1\.txt"):
        shop.check_task()
    shop.call("write_file", path="receipts/o1.txt", content="42.50 went back for o1")
    shop.check_task()
