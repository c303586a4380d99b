"""Charges and refunds, in cents. Money that has moved stays on record: a refund is a record of its own."""

from __future__ import annotations

import json

from cleanstage.guest.errors import ToolError
from cleanstage.guest.servers.listen import listen_http
from cleanstage.guest.state import state
from cleanstage.guest.stores import Mapping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from cleanstage.guest.servers.web import Request, Response
    from cleanstage.guest.stores import Record


class Declined(ToolError):
    def __init__(self, code: str, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


class Payments(Mapping):
    """`settings` has the `port`. Each operation returns the record with its `id`."""

    def __init__(self, name: str, settings: dict[str, Any]) -> None:
        super().__init__(name, settings)
        self._answered: dict[str, tuple[str, Record]] = {}

    def create(self) -> None:
        super().create()
        state.world["environment"]["PAYMENTS_URL"] = f"http://127.0.0.1:{self.settings['port']}"

    def start(self) -> None:
        listen_http(self.settings["port"], self._respond)

    def _respond(self, request: Request) -> Response:
        from cleanstage.guest.stores.payments import api

        return api.respond(self, request)

    def mark(self) -> Callable[[], None]:
        answered, undo_records = dict(self._answered), super().mark()

        def undo() -> None:
            undo_records()
            self._answered = answered

        return undo

    def once(self, key: str | None, operation: Callable[..., Record], **arguments: Any) -> Record:
        """A request that comes again under its idempotency key gets the first answer, and does nothing."""
        asked = json.dumps(
            [operation.__name__, {k: v for k, v in arguments.items() if v is not None}], sort_keys=True
        )
        with self.lock:
            if key and key in self._answered:
                if self._answered[key][0] != asked:
                    raise Declined(
                        "idempotency_key_reused", f"The key {key!r} was used for another request", 409
                    )
                return self._answered[key][1]
            answer = operation(**arguments)
            if key:
                self._answered[key] = asked, answer
            return answer

    def get(self, id: str, kind: str | None = None) -> Record:
        record = self.data.get(id)
        if record is None or kind not in (None, record["type"]):
            raise Declined("not_found", f"There is no {kind or 'payment'} {id!r}", 404)
        return {"id": id} | record

    def find(self, customer: str | None = None, charge: str | None = None) -> list[Record]:
        """Charges, and then their refunds. A refund's customer is that of its charge."""
        with self.lock:
            every = [{"id": key} | json.loads(text) for key, text in self.data.texts()]
        every.sort(key=lambda record: (record["type"], len(record["id"]), record["id"]))
        charges = {
            record["id"]
            for record in every
            if record["type"] == "charge"
            and customer in (None, record["customer"])
            and charge in (None, record["id"])
        }
        return [record for record in every if record.get("charge", record["id"]) in charges]

    def charge(
        self,
        amount: int,
        currency: str | None = None,
        customer: str | None = None,
        description: str | None = None,
        capture: bool | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> Record:
        currency = (currency or "usd").lower()
        if len(currency) != 3 or not currency.isalpha():
            raise Declined("invalid_request", "A currency has three letters, such as usd")
        record = {"type": "charge", "amount": _cents(amount), "currency": currency, "customer": customer}
        record |= {"description": description, "captured": capture is not False, "amount_refunded": 0}
        return self._put(self.next_key("ch_"), record | {"metadata": metadata or {}})

    def capture(self, id: str) -> Record:
        return self._put(id, self._held(id) | {"captured": True})

    def cancel(self, id: str) -> Record:
        record = self._held(id)
        del self.data[id]
        return record | {"deleted": True}

    def refund(
        self,
        charge: str,
        amount: int | None = None,
        reason: str | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> Record:
        paid = self.get(charge, "charge")
        left = paid["amount"] - paid["amount_refunded"]
        if not paid["captured"]:
            raise Declined("not_captured", f"Charge {charge} was never captured: cancel it")
        amount = left if amount is None else _cents(amount)
        if not 0 < amount <= left:
            raise Declined("exceeds_charge", f"Charge {charge} has {left} left to refund")
        record = {"type": "refund", "amount": amount, "currency": paid["currency"], "charge": charge}
        refund = self._put(self.next_key("re_"), record | {"reason": reason, "metadata": metadata or {}})
        self._put(charge, paid | {"amount_refunded": paid["amount_refunded"] + amount})
        return refund

    def _held(self, id: str) -> Record:
        if (record := self.get(id, "charge"))["captured"]:
            raise Declined("already_captured", f"Charge {id} is captured: it can only be refunded")
        return record

    def _put(self, id: str, record: Record) -> Record:
        self.data[id] = {name: value for name, value in record.items() if name != "id"}
        return self.get(id)


def _cents(amount: int) -> int:
    if not 0 < amount < 10**15:
        raise Declined("invalid_request", "An amount is a whole number of cents, above 0")
    return amount


STORE = Payments
