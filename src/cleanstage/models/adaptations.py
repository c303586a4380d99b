"""Options that an endpoint refuses. Each is learnt once in a run, and recorded with every call."""

import re
from collections.abc import Collection

from cleanstage.models.api_error import ApiError
from cleanstage.models.faults import Failure

OPTIONS = ("max_tokens", "temperature", "top_p", "seed", "stream_options")
_UNSUPPORTED = re.compile(
    r"unsupported|not support|unknown|unrecognized|not permitted|not allowed|extra_forbidden|deprecated"
    r"|only the default|may only be|cannot both"
)


class Adaptations:
    def __init__(self) -> None:
        self._refused: set[tuple[str, str, str]] = set()

    def apply(
        self, endpoint: str, request: dict[str, object], options: Collection[str]
    ) -> tuple[dict[str, object], list[str]]:
        """The request as this endpoint takes it, and what was changed."""
        sent, notes = dict(request), []
        for option in options:
            if option not in sent or (endpoint, str(sent.get("model")), option) not in self._refused:
                continue
            value = sent.pop(option)
            if option == "max_tokens":
                sent["max_completion_tokens"] = value
                notes.append("`max_tokens` was refused, and sent as `max_completion_tokens`")
            else:
                notes.append(f"`{option}` was refused, and left out")
        return sent, notes

    def learn(
        self, endpoint: str, sent: dict[str, object], options: Collection[str], failure: Failure
    ) -> bool:
        """Whether the failure names an option that the next attempt can do without.

        A value out of range is the suite's mistake, and is not hidden by leaving the option out.
        """
        if failure.fault != "request":
            return False
        api_error = ApiError.of(failure.body)
        named = ["max_tokens"] if "max_completion_tokens" in api_error.words else []
        if any(map(_UNSUPPORTED.search, [*api_error.codes, api_error.words])):
            named += [option for option in OPTIONS[1:] if re.search(rf"\b{option}\b", api_error.words)]
        option = next((option for option in named if option in sent and option in options), None)
        if option:
            self._refused.add((endpoint, str(sent.get("model")), option))
        return option is not None
