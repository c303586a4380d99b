"""A tiny shop in the format of τ²-bench's retail domain. None of it is the benchmark's data."""

from tests.support.commands import write_files

ADDRESS = {
    "address1": "1 First Street",
    "address2": "",
    "city": "A",
    "country": "USA",
    "state": "TX",
    "zip": "00701",
}
PRICES = {"red": 10.1, "blue": 12.3, "green": 1250.0, "grey": 9.0}


def _order(order_id, status, colours, method):
    items = [
        {"name": "Lamp", "product_id": "p1", "item_id": c, "price": PRICES[c], "options": {"color": c}}
        for c in colours
    ]
    amount = round(sum(item["price"] for item in items), 2)
    return {
        "order_id": order_id,
        "user_id": "c1",
        "address": ADDRESS,
        "items": items,
        "status": status,
        "fulfillments": [{"tracking_id": ["0042"], "item_ids": colours}] if status == "delivered" else [],
        "payment_history": [{"transaction_type": "payment", "amount": amount, "payment_method_id": method}],
    }


DATABASE = {
    "products": {
        "p1": {
            "name": "Lamp",
            "product_id": "p1",
            "variants": {
                c: {"item_id": c, "options": {"color": c}, "available": c != "grey", "price": price}
                for c, price in PRICES.items()
            },
        }
    },
    "users": {
        "c1": {
            "user_id": "c1",
            "name": {"first_name": "Customer", "last_name": "o'One"},
            "address": ADDRESS,
            "email": "c1@example.com",
            "payment_methods": {
                "gift": {"source": "gift_card", "id": "gift", "balance": 5.0},
                "card": {"source": "credit_card", "id": "card", "brand": "visa", "last_four": "0001"},
                "paypal": {"source": "paypal", "id": "paypal"},
            },
            "orders": ["#W2", "#W1"],
        }
    },
    "orders": {
        "#W1": _order("#W1", "pending", ["red", "red"], "gift"),
        "#W2": _order("#W2", "delivered", ["red", "blue"], "card"),
    },
}


def task(task_id, *actions, **criteria):
    instructions = {
        "domain": "retail",
        "reason_for_call": f"Secret wish {task_id}.",
        "known_info": "You are c1.",
    }
    return {
        "id": task_id,
        "user_scenario": {"persona": None, "instructions": instructions},
        "initial_state": None,
        "evaluation_criteria": {
            "actions": [{"name": name, "arguments": arguments} for name, arguments in actions],
            "reward_basis": ["DB", "NL_ASSERTION"],
            **criteria,
        },
    }


CANCEL = ("cancel_pending_order", {"order_id": "#W1", "reason": "no longer needed"})
SWAP = {"item_ids": ["red", "red"], "new_item_ids": ["green", "blue"], "payment_method_id": "card"}
EXCHANGE = {"order_id": "#W2", "item_ids": ["red"], "new_item_ids": ["blue"], "payment_method_id": "gift"}
TASKS = [
    task("0", ("find_user_id_by_email", {"email": "absent@example.com"}), CANCEL),
    task(
        "1",
        ("modify_pending_order_address", {"order_id": "#W1", **ADDRESS, "city": "B"}),
        ("modify_pending_order_items", {"order_id": "#W1", **SWAP}),
        ("exchange_delivered_order_items", EXCHANGE),
        communicate_info=["1242.1", "Lamp"],
        nl_assertions=["The agent names the price."],
    ),
    task("2", ("transfer_to_human_agents", {"summary": "Wants a grey lamp."})),
]


def write_retail(folder, tasks=TASKS, database=DATABASE):
    return write_files(folder, {"db.json": database, "tasks.json": tasks, "policy.md": "Confirm first.\n"})
