from __future__ import annotations

from cleanstage.guest.stores import store
from cleanstage.guest.stores.payments.store import Payments
from cleanstage.guest.tools import listing

_MAX_LISTED = 200


def payments_list(customer: str | None = None) -> list[object]:
    """Lists charges, and then their refunds. Amounts are in cents.

    Args:
        customer: Only this customer's.
    """
    return listing.first(store("payments", Payments).find(customer), _MAX_LISTED, "name a customer")


def payments_get(id: str) -> dict[str, object]:
    """Returns a charge or a refund. Amounts are in cents.

    Args:
        id: Its id.
    """
    return store("payments", Payments).get(id)


def payments_charge(
    customer: str,
    amount: int,
    currency: str | None = None,
    description: str | None = None,
    capture: bool | None = None,
    idempotency_key: str | None = None,
) -> dict[str, object]:
    """Charges a customer.

    Args:
        customer: Who pays.
        amount: In cents.
        currency: Three letters. By default usd.
        description: What it is for.
        capture: False only holds the money, until the charge is captured or cancelled.
        idempotency_key: A call that is repeated with the same key charges once.
    """
    payments = store("payments", Payments)
    facts = {"customer": customer, "currency": currency, "description": description, "capture": capture}
    return payments.once(idempotency_key, payments.charge, amount=amount, **facts)


def payments_capture(id: str) -> dict[str, object]:
    """Takes the money that a charge holds.

    Args:
        id: A charge that is not captured yet.
    """
    payments = store("payments", Payments)
    return payments.once(None, payments.capture, id=id)


def payments_cancel(id: str) -> dict[str, object]:
    """Releases the money that a charge holds, and removes the charge.

    Args:
        id: A charge that is not captured yet.
    """
    payments = store("payments", Payments)
    return payments.once(None, payments.cancel, id=id)


def payments_refund(
    charge: str, amount: int | None = None, reason: str | None = None, idempotency_key: str | None = None
) -> dict[str, object]:
    """Refunds a charge, wholly or in part. It can't be undone.

    Args:
        charge: The charge's id.
        amount: In cents. By default all that is not refunded yet.
        reason: Why.
        idempotency_key: A call that is repeated with the same key refunds once.
    """
    payments = store("payments", Payments)
    return payments.once(idempotency_key, payments.refund, charge=charge, amount=amount, reason=reason)


TOOLS = (payments_list, payments_get, payments_charge, payments_capture, payments_cancel, payments_refund)
