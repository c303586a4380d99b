from contextlib import closing

import pytest

from cleanstage import ToolError
from cleanstage.interop.tau2.shop import Shop, tables_of
from cleanstage.interop.tau2.source import Action
from tests.support.retail import ADDRESS, CANCEL, DATABASE, EXCHANGE, SWAP


@pytest.fixture
def shop():
    with closing(Shop(tables_of(DATABASE))) as shop:
        yield shop


def balance(shop):
    return shop.call("get_user_details", {"user_id": "c1"})["payment_methods"]["gift"]["balance"]


def test_the_tables_give_back_the_benchmarks_records(shop):
    assert shop.call("get_user_details", {"user_id": "c1"}) == DATABASE["users"]["c1"]
    assert shop.call("get_order_details", {"order_id": "#W2"}) == DATABASE["orders"]["#W2"]
    assert shop.call("get_product_details", {"product_id": "p1"}) == DATABASE["products"]["p1"]
    assert shop.call("get_item_details", {"item_id": "grey"})["available"] is False
    assert shop.call("list_all_product_types", {}) == {"Lamp": "p1"}


def test_a_user_is_found_in_any_case(shop):
    assert shop.call("find_user_id_by_email", {"email": "C1@example.com"}) == "c1"
    name = {"first_name": "customer", "last_name": "O'ONE", "zip": "00701"}
    assert shop.call("find_user_id_by_name_zip", name) == "c1"


def test_each_changed_item_gets_the_price_of_its_own_variant(shop):
    order = shop.call("modify_pending_order_items", {"order_id": "#W1", **SWAP})
    assert [(item["options"]["color"], item["price"]) for item in order["items"]] == [
        ("green", 1250),
        ("blue", 12.3),
    ]
    assert order["payment_history"][-1]["amount"] == 1242.1


def test_a_cancellation_after_a_change_of_payment_refunds_once(shop):
    shop.call("modify_pending_order_payment", {"order_id": "#W1", "payment_method_id": "card"})
    history = shop.call(*CANCEL)["payment_history"]
    assert [(entry["transaction_type"], entry["payment_method_id"]) for entry in history[1:]] == [
        ("payment", "card"),
        ("refund", "gift"),
        ("refund", "card"),
    ]
    assert balance(shop) == 25.2


def test_a_return_and_a_new_address_are_recorded(shop):
    arguments = {"order_id": "#W2", "item_ids": ["red", "blue"], "payment_method_id": "gift"}
    assert shop.call("return_delivered_order_items", arguments)["return_items"] == ["blue", "red"]
    moved = ADDRESS | {"state": "NY"}
    assert shop.call("modify_user_address", {"user_id": "c1", **moved})["address"] == moved


def test_calculate_does_arithmetic(shop):
    assert shop.call("calculate", {"expression": " -(1 + 2.5) * 2 / 3"}) == "-2.33"


RETURN = {"order_id": "#W2", "item_ids": ["red"], "payment_method_id": "card"}


@pytest.mark.parametrize(
    ("name", "arguments", "said"),
    [
        ("calculate", {"expression": "9 ** 9 ** 9"}, "only numbers"),
        ("calculate", {"expression": "1 / 0"}, "zero"),
        ("cancel_pending_order", CANCEL[1] | {"reason": "too dear"}, "reason must be"),
        ("cancel_pending_order", CANCEL[1] | {"order_id": "#W2"}, "'delivered'"),
        ("modify_pending_order_payment", {"order_id": "#W1", "payment_method_id": "gift"}, "already paid"),
        ("modify_pending_order_items", SWAP | {"order_id": "#W1", "payment_method_id": "gift"}, "holds 5.00"),
        ("exchange_delivered_order_items", EXCHANGE | {"new_item_ids": ["green"]}, "holds 5.00"),
        ("exchange_delivered_order_items", EXCHANGE | {"new_item_ids": ["grey"]}, "not available"),
        ("exchange_delivered_order_items", EXCHANGE | {"new_item_ids": []}, "one new item for each"),
        ("return_delivered_order_items", RETURN | {"payment_method_id": "paypal"}, "method that paid"),
        ("return_delivered_order_items", RETURN | {"item_ids": ["red", "red"]}, "does not hold 2"),
        ("return_delivered_order_items", RETURN | {"item_ids": []}, "No item"),
    ],
)
def test_what_the_policy_forbids_is_refused_and_changes_nothing(shop, name, arguments, said):
    with pytest.raises(ToolError, match=said):
        shop.call(name, arguments)
    assert shop.replay([Action(name=name, arguments=arguments)]).rows == []


def test_a_replay_leaves_the_shop_as_it_was(shop):
    changed = shop.replay([Action(name=CANCEL[0], arguments=CANCEL[1])]).rows
    assert {row.table for row in changed} == {"orders", "payment_methods", "transactions"}
    assert balance(shop) == 5
