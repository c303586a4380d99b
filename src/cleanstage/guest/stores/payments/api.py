"""The payment service's HTTP API. It takes JSON or a form, and any key or none."""

from __future__ import annotations

import json
from typing import Any
from urllib.parse import parse_qsl

from cleanstage.guest.servers.web import Request, Response, json_response
from cleanstage.guest.stores import Full
from cleanstage.guest.stores.payments.store import Declined, Payments

# The parameters of each kind of request. The first is required.
_CHARGE: dict[str, type] = {
    "amount": int,
    "currency": str,
    "customer": str,
    "description": str,
    "capture": bool,
    "metadata": dict,
}
_REFUND = {"charge": str, "amount": int, "reason": str, "metadata": dict}
_FORM_VALUES = {"true": True, "false": False}


def respond(payments: Payments, request: Request) -> Response:
    try:
        return json_response(200, _answer(payments, request))
    except Declined as error:
        return json_response(error.status, {"error": {"code": error.code, "message": str(error)}})
    except Full as error:
        return json_response(507, {"error": {"code": "full", "message": str(error)}})


def _answer(payments: Payments, request: Request) -> Any:
    key = request.headers.get("Idempotency-Key")
    match request.method, request.path.removeprefix("/v1").strip("/").split("/"):
        case "GET", ["charges" | "refunds" as kind]:
            found = payments.find(request.query.get("customer"), request.query.get("charge"))
            return {"data": [record for record in found if record["type"] == kind[:-1]]}
        case "GET", ["charges" | "refunds" as kind, id]:
            return payments.get(id, kind[:-1])
        case "POST", ["charges"]:
            return payments.once(key, payments.charge, **_parameters(request, _CHARGE))
        case "POST", ["refunds"]:
            return payments.once(key, payments.refund, **_parameters(request, _REFUND))
        case "POST", ["charges", id, "capture"]:
            return payments.once(key, payments.capture, id=id)
        case "DELETE", ["charges", id]:
            return payments.once(key, payments.cancel, id=id)
    raise Declined(
        "not_found", f"No route {request.method} {request.path}: use /v1/charges or /v1/refunds", 404
    )


def _parameters(request: Request, kinds: dict[str, type]) -> dict[str, Any]:
    body = request.body().decode(errors="replace")
    try:
        given = json.loads(body) if body.lstrip().startswith("{") else _form(body, kinds)
    except (ValueError, RecursionError) as error:
        raise Declined("invalid_request", f"The body can't be read: {error}") from None
    given = {name: value for name, value in given.items() if value is not None}
    for name, value in given.items():
        if name not in kinds:
            raise Declined("invalid_request", f"Unknown parameter {name!r}. Known: {', '.join(kinds)}")
        nested = isinstance(value, dict) and any(isinstance(item, dict | list) for item in value.values())
        if type(value) is not kinds[name] or nested:
            wanted = {
                int: "a whole number of cents",
                str: "a text",
                bool: "true or false",
                dict: "a flat object",
            }
            raise Declined("invalid_request", f"{name} must be {wanted[kinds[name]]}")
    if (required := next(iter(kinds))) not in given:
        raise Declined("invalid_request", f"{required} is missing")
    return given


def _form(body: str, kinds: dict[str, type]) -> dict[str, Any]:
    given: dict[str, Any] = {}
    metadata = {}
    for name, text in parse_qsl(body):
        if name.startswith("metadata[") and name.endswith("]"):
            metadata[name[9:-1]] = text
        elif kinds.get(name) is int and text.isdecimal():
            given[name] = int(text)
        else:
            given[name] = _FORM_VALUES.get(text.lower(), text) if kinds.get(name) is bool else text
    return given | ({"metadata": metadata} if metadata else {})
