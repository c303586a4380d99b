"""Requests as digests: small enough to keep for every call, and enough to say where two differ."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

DIFFERS = "Replay:"
"""How a warning begins that says where a trial left its recording."""


def digests(request: Mapping[str, Any], conversation: str) -> dict[str, str]:
    """The conversation's id is left out, as a replay has a new one."""
    parts: dict[str, Any] = {}
    for key, value in request.items():
        if key in ("messages", "input") and isinstance(value, list):
            parts |= {f"{key}[{place}]": item for place, item in enumerate(value)}
        else:
            parts[key] = value
    return {
        place: hashlib.sha256(
            json.dumps(part, sort_keys=True).replace(conversation, "").encode()
        ).hexdigest()[:12]
        for place, part in parts.items()
    }


def difference(recorded: Mapping[str, str], sent: Mapping[str, str]) -> str | None:
    """The first place at which two requests differ."""
    for place in {**sent, **recorded}:
        if place not in recorded:
            return f"`{place}` is new"
        if place not in sent:
            return f"`{place}` is missing"
        if recorded[place] != sent[place]:
            return f"`{place}` differs"
    return None
