"""The tools of the retail domain, written from its policy, under the benchmark's names and arguments.

The import also runs them on SQLite to learn each task's end state, so their SQL suits both engines.
"""

import ast
import operator
from collections.abc import Callable
from typing import Any

from cleanstage import Stores, ToolError, tool

Row = dict[str, Any]

ADDRESS = "address1, address2, city, country, state, zip"
MONEY = ("price", "amount", "balance", "exchange_price_difference")
REASONS = ("no longer needed", "ordered by mistake")
OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


@tool
def find_user_id_by_email(stores: Stores, email: str) -> str:
    """Find the id of the user who has this email address."""
    sql = "select user_id from users where lower(email) = lower(%s)"
    return str(_one(stores, "User", sql, email)["user_id"])


@tool
def find_user_id_by_name_zip(stores: Stores, first_name: str, last_name: str, zip: str) -> str:
    """Find the id of the user who has this name, and this zip code in their default address."""
    sql = """select user_id from users join user_addresses using (user_id)
             where lower(first_name) = lower(%s) and lower(last_name) = lower(%s) and zip = %s"""
    return str(_one(stores, "User", sql, first_name, last_name, zip)["user_id"])


@tool
def get_user_details(stores: Stores, user_id: str) -> dict[str, Any]:
    """Get a user's name, address, email address, payment methods and order ids."""
    user = _one(stores, "User", "select * from users where user_id = %s", user_id)
    sql = """select payment_method_id as id, source, brand, last_four, balance
             from payment_methods where user_id = %s order by position"""
    orders = _all(stores, "select order_id from orders where user_id = %s order by position", user_id)
    return {
        "user_id": user_id,
        "name": {"first_name": user["first_name"], "last_name": user["last_name"]},
        "address": _all(stores, f"select {ADDRESS} from user_addresses where user_id = %s", user_id)[0],
        "email": user["email"],
        "payment_methods": {method["id"]: method for method in _all(stores, sql, user_id)},
        "orders": [order["order_id"] for order in orders],
    }


@tool
def get_order_details(stores: Stores, order_id: str) -> dict[str, Any]:
    """Get an order's status, address, items, shipments and payments.

    Args:
        order_id: It starts with #W, as in #W1234567.
    """
    sql = """select order_id, user_id, status, cancel_reason,
                    r.item_ids as return_items, r.payment_method_id as return_payment_method_id,
                    e.item_ids as exchange_items, e.new_item_ids as exchange_new_items,
                    e.payment_method_id as exchange_payment_method_id,
                    e.price_difference as exchange_price_difference
             from orders left join returns r using (order_id) left join exchanges e using (order_id)
             where order_id = %s"""
    order = _one(stores, "Order", sql, order_id)
    order["address"] = _all(stores, f"select {ADDRESS} from order_addresses where order_id = %s", order_id)[0]
    lists = {
        "items": """name, product_id, item_id, part.price, options
                    from order_items part join variants using (item_id) join products using (product_id)""",
        "fulfillments": "tracking_ids as tracking_id, item_ids from fulfillments part",
        "payment_history": "transaction_type, amount, payment_method_id from transactions part",
    }
    for name, columns in lists.items():
        order[name] = _all(stores, f"select {columns} where order_id = %s order by part.position", order_id)
    return order


@tool
def list_all_product_types(stores: Stores) -> dict[str, str]:
    """List the name and the product id of every product in the store."""
    return {row["name"]: row["product_id"] for row in _all(stores, "select * from products order by name")}


@tool
def get_product_details(stores: Stores, product_id: str) -> dict[str, Any]:
    """Get a product with the options, price and availability of each of its variants.

    Args:
        product_id: The id of a product, which is not the id of any of its items.
    """
    product = _one(stores, "Product", "select * from products where product_id = %s", product_id)
    sql = "select item_id, options, available, price from variants where product_id = %s order by position"
    return product | {"variants": {variant["item_id"]: variant for variant in _all(stores, sql, product_id)}}


@tool
def get_item_details(stores: Stores, item_id: str) -> dict[str, Any]:
    """Get the options, price and availability of one variant, by its item id."""
    sql = "select item_id, options, available, price from variants where item_id = %s"
    return _one(stores, "Item", sql, item_id)


@tool
def calculate(expression: str) -> str:
    """Work out an expression of numbers, brackets and + - * /, to two decimal places."""
    try:
        return str(round(_evaluate(ast.parse(expression.strip(), mode="eval").body), 2))
    except (SyntaxError, ValueError, ArithmeticError, RecursionError) as error:
        raise ToolError(f"Cannot calculate that: {error}") from None


@tool
def transfer_to_human_agents(summary: str) -> str:
    """Hand the user to a human agent, with a summary of what they need."""
    return "The user has been transferred."


@tool
def modify_user_address(
    stores: Stores, user_id: str, address1: str, address2: str, city: str, state: str, country: str, zip: str
) -> dict[str, Any]:
    """Change a user's default address. The user must have confirmed it.

    Args:
        address1: The number and street.
        address2: The suite or apartment, or an empty text.
        state: Its two-letter code, as in TX.
        country: As in USA.
    """
    sql = f"update user_addresses set ({ADDRESS}) = (%s, %s, %s, %s, %s, %s) where user_id = %s"
    stores.postgres.execute(sql, [address1, address2, city, country, state, zip, user_id])
    return get_user_details(stores, user_id)


@tool
def modify_pending_order_address(
    stores: Stores, order_id: str, address1: str, address2: str, city: str, state: str, country: str, zip: str
) -> dict[str, Any]:
    """Change where a pending order is shipped. The user must have confirmed it.

    Args:
        address1: The number and street.
        address2: The suite or apartment, or an empty text.
        state: Its two-letter code, as in TX.
        country: As in USA.
    """
    _order(stores, order_id, "pending")
    sql = f"update order_addresses set ({ADDRESS}) = (%s, %s, %s, %s, %s, %s) where order_id = %s"
    stores.postgres.execute(sql, [address1, address2, city, country, state, zip, order_id])
    return get_order_details(stores, order_id)


@tool
def cancel_pending_order(stores: Stores, order_id: str, reason: str) -> dict[str, Any]:
    """Cancel a pending order and refund it. The user must have confirmed it.

    Args:
        reason: Either "no longer needed" or "ordered by mistake".
    """
    order = _order(stores, order_id, "pending")
    if reason not in REASONS:
        raise ToolError(f"The reason must be {' or '.join(map(repr, REASONS))}")
    for method, amount in _paid(order).items():
        _charge(stores, order, method, -amount)
    stores.postgres.execute("update orders set cancel_reason = %s where order_id = %s", [reason, order_id])
    return _with_status(stores, order_id, "cancelled")


@tool
def modify_pending_order_payment(stores: Stores, order_id: str, payment_method_id: str) -> dict[str, Any]:
    """Pay a pending order by another method, and refund the first. The user must have confirmed it."""
    order = _order(stores, order_id, "pending")
    paid = _paid(order)
    if payment_method_id in paid:
        raise ToolError("The order is already paid by that method")
    _charge(stores, order, payment_method_id, round(sum(paid.values()), 2))
    for method, amount in paid.items():
        _charge(stores, order, method, -amount)
    return get_order_details(stores, order_id)


@tool
def modify_pending_order_items(
    stores: Stores, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
) -> dict[str, Any]:
    """Change items of a pending order to other variants, once. The user must have confirmed it.

    Args:
        item_ids: The items to change. Repeat an id to change more than one of that item.
        new_item_ids: For each of those in turn, an available variant of the same product.
        payment_method_id: Pays or receives the difference in price.
    """
    order = _order(stores, order_id, "pending")
    variants, difference = _replacements(stores, order, item_ids, new_item_ids)
    _charge(stores, order, payment_method_id, difference)
    for index, variant in variants.items():
        sql = "update order_items set item_id = %s, price = %s where order_id = %s and position = %s"
        stores.postgres.execute(sql, [variant["item_id"], variant["price"], order_id, index + 1])
    return _with_status(stores, order_id, "pending (item modified)")


@tool
def exchange_delivered_order_items(
    stores: Stores, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
) -> dict[str, Any]:
    """Request an exchange of delivered items for other variants, once. The user must have confirmed it.

    Args:
        item_ids: The items to exchange. Repeat an id to exchange more than one of that item.
        new_item_ids: For each of those in turn, an available variant of the same product.
        payment_method_id: Pays or receives the difference in price.
    """
    order = _order(stores, order_id, "delivered")
    _, difference = _replacements(stores, order, item_ids, new_item_ids)
    _method(stores, order, payment_method_id, to_pay=difference)
    row = [order_id, sorted(item_ids), sorted(new_item_ids), payment_method_id, difference]
    stores.postgres.execute("insert into exchanges values (%s, %s, %s, %s, %s)", row)
    return _with_status(stores, order_id, "exchange requested")


@tool
def return_delivered_order_items(
    stores: Stores, order_id: str, item_ids: list[str], payment_method_id: str
) -> dict[str, Any]:
    """Request a return of delivered items, once. The user must have confirmed it.

    Args:
        item_ids: The items to return. Repeat an id to return more than one of that item.
        payment_method_id: Receives the refund: the method that paid, or a gift card.
    """
    order = _order(stores, order_id, "delivered")
    method = _method(stores, order, payment_method_id)
    if method["source"] != "gift_card" and payment_method_id not in _paid(order):
        raise ToolError("A refund goes to the method that paid, or to a gift card")
    _indexes(order, item_ids)
    row = [order_id, sorted(item_ids), payment_method_id]
    stores.postgres.execute("insert into returns values (%s, %s, %s)", row)
    return _with_status(stores, order_id, "return requested")


def _all(stores: Stores, sql: str, *parameters: Any) -> list[Row]:
    return [
        {name: float(value) if name in MONEY else value for name, value in row.items() if value is not None}
        for row in stores.postgres.execute(sql, list(parameters)).dicts()
    ]


def _one(stores: Stores, what: str, sql: str, *parameters: Any) -> Row:
    if rows := _all(stores, sql, *parameters):
        return rows[0]
    raise ToolError(f"{what} not found")


def _order(stores: Stores, order_id: str, status: str) -> Row:
    order = get_order_details(stores, order_id)
    if order["status"] != status:
        raise ToolError(f"The order's status is {order['status']!r}, and this needs {status!r}")
    return order


def _with_status(stores: Stores, order_id: str, status: str) -> Row:
    stores.postgres.execute("update orders set status = %s where order_id = %s", [status, order_id])
    return get_order_details(stores, order_id)


def _paid(order: Row) -> dict[str, float]:
    """What each method has paid for the order, less its refunds."""
    paid: dict[str, float] = {}
    for entry in order["payment_history"]:
        amount = entry["amount"] if entry["transaction_type"] == "payment" else -entry["amount"]
        paid[entry["payment_method_id"]] = round(paid.get(entry["payment_method_id"], 0) + amount, 2)
    return {method: amount for method, amount in paid.items() if amount}


def _method(stores: Stores, order: Row, method_id: str, *, to_pay: float = 0) -> Row:
    sql = "select * from payment_methods where payment_method_id = %s and user_id = %s"
    method = _one(stores, "Payment method", sql, method_id, order["user_id"])
    if method["source"] == "gift_card" and method["balance"] < to_pay:
        raise ToolError(f"The gift card holds {method['balance']:.2f}, and {to_pay:.2f} is due")
    return method


def _charge(stores: Stores, order: Row, method_id: str, amount: float) -> None:
    """Books a payment or, for an amount that is not positive, a refund."""
    method = _method(stores, order, method_id, to_pay=amount)
    if method["source"] == "gift_card":
        sql = "update payment_methods set balance = %s where payment_method_id = %s"
        stores.postgres.execute(sql, [round(method["balance"] - amount, 2), method_id])
    sql = """insert into transactions
             values (%s, (select count(*) + 1 from transactions where order_id = %s), %s, %s, %s)"""
    kind = "payment" if amount > 0 else "refund"
    stores.postgres.execute(sql, [order["order_id"], order["order_id"], kind, abs(amount), method_id])


def _indexes(order: Row, item_ids: list[str]) -> list[int]:
    """Where in the order those items are. An id that is given twice needs two such items."""
    if not item_ids:
        raise ToolError("No item was named")
    left = [item["item_id"] for item in order["items"]]
    indexes = []
    for item_id in item_ids:
        if item_id not in left:
            raise ToolError(f"The order does not hold {item_ids.count(item_id)} of item {item_id}")
        indexes.append(left.index(item_id))
        left[indexes[-1]] = None
    return indexes


def _replacements(
    stores: Stores, order: Row, item_ids: list[str], new_item_ids: list[str]
) -> tuple[dict[int, Row], float]:
    """The new variant by the index of the item that it replaces, and the difference in price."""
    if len(item_ids) != len(new_item_ids):
        raise ToolError("Give one new item for each item")
    variants, difference = {}, 0.0
    for index, new_item_id in zip(_indexes(order, item_ids), new_item_ids, strict=True):
        item = order["items"][index]
        sql = "select item_id, available, price from variants where item_id = %s and product_id = %s"
        variant = _one(stores, f"Variant {new_item_id} of this product", sql, new_item_id, item["product_id"])
        if not variant["available"]:
            raise ToolError(f"Item {new_item_id} is not available")
        variants[index] = variant
        difference += variant["price"] - item["price"]
    return variants, round(difference, 2)


def _evaluate(node: ast.expr) -> float:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return float(node.value)
    if isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
        return OPERATORS[type(node.op)](_evaluate(node.left), _evaluate(node.right))
    if isinstance(node, ast.UnaryOp) and type(node.op) in OPERATORS:
        return OPERATORS[type(node.op)](_evaluate(node.operand))
    raise ValueError("only numbers, brackets and + - * / are allowed")
