"""What an endpoint's failure means: whether to try again, and whose fault it is."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

from cleanstage.errors import AgentStop, EnvironmentFailure, FatalFailure, Outage
from cleanstage.models.api_error import ApiError
from cleanstage.models.endpoint import Endpoint
from cleanstage.models.meter import AGENTS_OWN, Fault, Role

# A fault, or the kind of outage that asks for fewer requests.
_Meaning = Fault | Literal["busy"]

# An error's own code says most, so it is read first.
_BY_CODE: dict[str, _Meaning] = {
    "insufficient_quota": "quota",
    "billing_error": "quota",
    "billing_hard_limit_reached": "quota",
    "invalid_api_key": "key",
    "authentication_error": "key",
    "rate_limit_exceeded": "busy",
    "rate_limit_error": "busy",
    "overloaded_error": "busy",
    "context_length_exceeded": "context",
    "exceed_context_size_error": "context",
    "request_too_large": "context",
    "content_filter": "filter",
    "content_policy_violation": "filter",
    "model_not_found": "address",
}
_BY_STATUS: dict[int, _Meaning] = {
    401: "key",
    402: "quota",
    413: "context",
    **dict.fromkeys((408, 409, 425, 429), "busy"),
    **dict.fromkeys((*range(300, 400), 404, 405, 407, 501), "address"),
}
# Many servers have one code, and status 400 or 403, for all of these.
_BY_WORDS: dict[_Meaning, str] = {
    "quota": r"insufficient.(quota|credit|bal)|credit balance|billing_(error|hard_limit)",
    "busy": r"overloaded|rate.limit",
    "context": r"context.(length|window|size)|(prompt|input) is too long|exceed_context"
    r"|maximum model length|input token count.{0,20} exceeds",
    "filter": r"content_filter|content_policy_violation|requires moderation",
    "key": r"authentication_error|(invalid|incorrect).(x-)?api.key|api key not valid",
}
# The statuses that these types stand for, in an error that came under HTTP 200.
_STATUS_OF = {"server_error": 500, "api_error": 500, "timeout_error": 504, "not_found_error": 404}
_MENDS: dict[_Meaning, str] = {
    "quota": "The account's quota is spent. Raise it, then resume the run.",
    "busy": "Set `requests_per_minute`, or lower --jobs.",
    "context": "Give the server a longer context, or the agent a shorter one.",
    "address": "Check the base URL and the model's name. `cleanstage ping` tells more.",
}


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
    connected: bool = True

    def as_error(self, role: Role = "agent") -> Exception:
        """A refusal of what the agent wrote is its own limit. Of a user's or a judge's, it is not."""
        if self.fault in ("filter", "context") and role in AGENTS_OWN:
            return AgentStop("content_filter" if self.fault == "filter" else "context_limit", self.cause)
        if self.fault in ("outage", "garbled"):
            return Outage(self.cause, mend=self.mend)
        kind = FatalFailure if self.fault in ("key", "quota", "address") else EnvironmentFailure
        return kind(self.cause, mend=self.mend)


def quoted(body: str) -> str:
    text = " ".join(body.split())
    return f"{text[:500]}…" if len(text) > 500 else text or "(an empty body)"


def refusal(endpoint: Endpoint, url: str, status: int, headers: Mapping[str, str], body: str) -> Failure:
    """The meaning of an error, which may have come under HTTP 200 or in the middle of a stream."""
    body = endpoint.redact(body)
    api_error = ApiError.of(body)
    true_status = status if status >= 300 else _status_within(api_error)
    meaning = _meaning(true_status, api_error)
    mend = _MENDS.get(meaning)
    if meaning == "key" and endpoint.key:
        mend = f"Check the key in {endpoint.key_env}. `cleanstage ping` tells more."
    elif meaning == "key":
        mend = f"No key was sent: {endpoint.why_no_key}. {endpoint.how_to_give_key}"
    elif 300 <= status < 400:
        target = endpoint.redact(headers.get("location", "elsewhere"))
        mend = f"It redirects to {target}, where the key is not sent. Correct the base URL."
    fault: Fault = "outage" if meaning == "busy" else meaning
    if fault != "outage":
        retries = 0.0
    elif meaning == "busy" or true_status >= 500:
        retries = math.inf
    else:
        retries = 3
    cause = f"{url} answered HTTP {status}{' with an error' if status < 300 else ''}: {quoted(body)}"
    return Failure(fault, cause, mend, status, body, retries, retry_after(headers))


def _status_within(api_error: ApiError) -> int:
    """A stream has sent its 200 before it fails, so the true status stands in the error."""
    numbers = (int(code) for code in api_error.codes if re.fullmatch(r"[45][0-9][0-9]", code))
    named = (_STATUS_OF[code] for code in api_error.codes if code in _STATUS_OF)
    return next(chain(numbers, named), 200)


def _meaning(status: int, api_error: ApiError) -> _Meaning:
    """By the code, else by the status, and by the wording only where both leave it open."""
    for code in api_error.codes:
        if code in _BY_CODE:
            return _BY_CODE[code]
    text = "\n".join([*api_error.codes, api_error.words])
    worded = next((meaning for meaning, words in _BY_WORDS.items() if re.search(words, text)), None)
    # To wait would not mend a spent quota, which some providers send as a 429.
    if status == 429 and worded == "quota":
        return worded
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    # Even if it speaks of the context, it is the server that has no room, as when its slots share one.
    if status >= 500:
        return "busy" if worded == "busy" else "outage"
    if worded:
        return worded
    if status == 403:
        return "key"
    return "request" if status >= 400 else "outage"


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
