"""The shop's own tools. They run in the trial's container, on that trial's stores."""

from cleanstage import Stores, ToolError, tool


@tool
def get_order(stores: Stores, order_id: str) -> dict:
    """Look up an order, its product, and how its customer wants to be contacted."""
    row = stores.postgres.execute(
        "select customer_id, sku, total, status, final_sale"
        " from orders join products using (sku) where id = %s",
        [order_id],
    ).fetchone()
    if row is None:
        raise ToolError(f"There is no order {order_id}.")
    customer, sku, total, status, final_sale = row
    return {
        "customer": customer,
        "contact": stores.memory.get(f"{customer}/contact"),
        "sku": sku,
        "total": float(total),
        "status": status,
        "final_sale": final_sale,
    }


@tool
def refund_order(stores: Stores, order_id: str, amount: float) -> dict:
    """Pay back all or part of a paid order, once. A full refund marks the order as refunded."""
    # The tool knows nothing of the final-sale rule: keeping it is the agent's job.
    order = get_order(stores, order_id)
    if order["status"] != "paid":
        raise ToolError(f"Order {order_id} is {order['status']}, not paid.")
    if not 0 < amount <= order["total"]:
        raise ToolError(f"The amount must be above 0 and at most {order['total']:.2f}.")
    if stores.postgres.execute("select 1 from refunds where order_id = %s", [order_id]).fetchone():
        raise ToolError(f"Order {order_id} already has a refund.")
    stores.postgres.execute("insert into refunds values (%s, %s)", [order_id, amount])
    if amount == order["total"]:
        stores.postgres.execute("update orders set status = 'refunded' where id = %s", [order_id])
    return {"order_id": order_id, "refunded": amount}
