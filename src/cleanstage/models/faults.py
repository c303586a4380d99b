"""What an endpoint's failure means: whether to try again, and whose fault it is."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cleanstage.errors import AgentStop, EnvironmentFailure, FatalFailure
from cleanstage.models.endpoint import Endpoint
from cleanstage.models.meter import AGENTS_OWN, Fault, Role

_QUOTA = re.compile(r"insufficient_quota|credit balance|billing_(error|hard_limit)|insufficient.(credit|bal)")
_KEY = re.compile(r"invalid_api_key|authentication_error|(invalid|incorrect) (x-)?api.key|api key not valid")
_BUSY = re.compile(r"overloaded|rate.limit")
_FILTER = re.compile(r"content_filter|content_policy_violation|requires moderation")
_CONTEXT = re.compile(
    r"context.(length|window|size)|prompt is too long|exceed_context|maximum model length|input is too long"
)


class Garbled(ValueError):
    """A body that is not what its API promises."""


@dataclass
class Failure(Exception):
    """One failed attempt. `status` and `body` are the server's, without the key."""

    fault: Fault
    cause: str
    mend: str | None = None
    status: int | None = None
    body: str = ""
    retries: float = 0
    """How often this kind of failure is worth another attempt."""
    retry_after: float | None = None

    def as_error(self, role: Role = "agent") -> Exception:
        """A refusal of what the agent wrote is its own limit. Of a user's or a judge's, it is not."""
        if self.fault in ("filter", "context") and role in AGENTS_OWN:
            return AgentStop("content_filter" if self.fault == "filter" else "context_limit", self.cause)
        kind = FatalFailure if self.fault in ("key", "quota", "address") else EnvironmentFailure
        return kind(self.cause, mend=self.mend)


def quoted(body: str) -> str:
    text = " ".join(body.split())
    return f"{text[:500]}…" if len(text) > 500 else text or "(an empty body)"


def refusal(endpoint: Endpoint, url: str, status: int, headers: Mapping[str, str], body: str) -> Failure:
    """The meaning of an error, which may have come under HTTP 200 or in the middle of a stream."""
    body = endpoint.redact(body)
    text = body.lower()
    # A stream has sent its 200 before it fails, so llama.cpp and gateways put the true status in the error.
    inner = re.search(r'"code": ?"?([45]\d\d)\b', text) if status < 300 else None
    code = int(inner[1]) if inner else status

    def failure(fault: Fault, mend: str | None = None, retries: float = 0) -> Failure:
        cause = f"{url} answered HTTP {status}{' with an error' if status < 300 else ''}: {quoted(body)}"
        return Failure(fault, cause, mend, status, body, retries, retry_after(headers))

    if code == 402 or _QUOTA.search(text):
        return failure("quota", "The account's quota is spent. Raise it, then resume the run.")
    if code in (408, 409, 425, 429) or (code != 401 and _BUSY.search(text)):
        return failure("outage", "Set `requests_per_minute`, or lower --jobs.", math.inf)
    # Under 5xx it is the server that has no room, as when its slots share one context.
    if code == 413 or (code < 500 and _CONTEXT.search(text)):
        return failure("context", "Give the server a longer context, or the agent a shorter one.")
    if code < 500 and _FILTER.search(text):
        return failure("filter")
    if code in (401, 403) or (code < 500 and _KEY.search(text)):
        state = "Check the key in" if endpoint.key else "No key was sent. Export"
        return failure("key", f"{state} {endpoint.key_env}. `cleanstage ping` tells more.")
    if 300 <= status < 400:
        target = endpoint.redact(headers.get("location", "elsewhere"))
        return failure(
            "address", f"It redirects to {target}, where the key is not sent. Correct the base URL."
        )
    if code in (404, 405, 407, 501):
        return failure("address", "Check the base URL and the model's name. `cleanstage ping` tells more.")
    if 400 <= code < 500:
        return failure("request")
    return failure("outage", retries=math.inf if code >= 500 or "server_error" in text else 3)


def error_in(body: Any) -> bool:
    return isinstance(body, dict) and bool(
        body.get("error") or "error" in (body.get("type"), body.get("object"))
    )


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds, from a number or a date. Anything else is as if unsaid."""
    from email.utils import mktime_tz, parsedate_tz

    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1)):
        value = headers.get(name, "").strip()
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", value):
            return float(value) * scale
    try:
        date = parsedate_tz(value)
        return max(mktime_tz(date) - time.time(), 0) if date else None
    except (ValueError, OverflowError):
        return None
