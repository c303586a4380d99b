"""JSON paths that stop at a deadline.

The library has none, and a path can take for ever in two ways: in a filter's regular expression, and by
visiting values again and again, as `$..*..*..*` does. So its filters match with a timeout, and it reads the
data through views that watch the clock.
"""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jsonpath
import regex
from jsonpath.function_extensions import ExpressionType, FilterFunction

from cleanstage.checks.matching.text import as_searched
from cleanstage.checks.matching.values import same
from cleanstage.files.patterns import check_pattern

_FILTER = re.compile(r"\[\s*\?(?:[^\[\]]|\[[^\]]*\])*\]")


class Absent(NamedTuple):
    """A name of the path that was in none of the mappings where it was looked for."""

    name: str
    beside: set[str]
    """The names that those mappings have."""
    is_in_filter: bool


class Found(NamedTuple):
    hits: list[Any]
    is_singular: bool
    """The path names a single value."""
    absent: list[Absent]


def check_path(expression: str) -> None:
    """Raises `ValueError`, as a model's validator does."""
    try:
        jsonpath.compile(expression)
    except Exception as error:  # also those of `re`, for a filter's pattern
        raise ValueError(f"not a JSON path: {str(error).splitlines()[0]}") from None


def follow(expression: str, value: Any, seconds: float) -> Found:
    """Raises `TimeoutError` or `ValueError`."""
    environment = _Environment(time.monotonic() + seconds)
    path = environment.compile(expression)
    is_singular = isinstance(path, jsonpath.JSONPath) and path.singular_query()
    if not isinstance(value, list | dict):
        # The library would read a text as JSON.
        return Found([value] * (expression == "$"), is_singular, [])
    try:
        hits = [_plain(hit) for hit in path.findall(environment.view(value))]
    except (jsonpath.JSONPathError, RecursionError, TypeError) as error:
        raise ValueError(str(error).splitlines()[0]) from None
    steps = _FILTER.sub("[]", expression)
    absent = [
        Absent(name, beside, name not in steps)
        for name, beside in environment.missed.items()
        if name not in environment.met
    ]
    return Found(hits, is_singular, absent)


class _Environment(jsonpath.JSONPathEnvironment):
    def __init__(self, deadline: float) -> None:
        super().__init__()
        self.deadline = deadline
        self.met: set[str] = set()
        self.missed: dict[str, set[str]] = {}
        self.function_extensions["match"] = _Finds(self, regex.fullmatch)
        self.function_extensions["search"] = _Finds(self, regex.search)

    def seconds_left(self) -> float:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def view(self, value: Any) -> Any:
        self.seconds_left()
        if isinstance(value, dict | list):
            return _Fields(value, self) if isinstance(value, dict) else _Items(value, self)
        return value

    def compare(self, left: object, operator: str, right: Any) -> bool:
        if operator == "=~" and hasattr(right, "pattern"):
            flags = "".join(letter for letter in "aims" if right.flags & getattr(re, letter.upper()))
            return _Finds(self, regex.fullmatch)(left, f"(?{flags})" * bool(flags) + right.pattern)
        if operator in ("==", "!=") and isinstance(left, str) and isinstance(right, str):
            return same(left, right) == (operator == "==")
        return super().compare(left, operator, right)


class _Finds(FilterFunction):
    """`match` or `search`. What is no text has no match. A broken pattern raises `ValueError`."""

    arg_types = [ExpressionType.VALUE, ExpressionType.VALUE]  # noqa: RUF012
    return_type = ExpressionType.LOGICAL

    def __init__(self, environment: _Environment, find: Any) -> None:
        self.environment, self.find = environment, find

    def __call__(self, text: object, pattern: object) -> bool:
        if not isinstance(text, str) or not isinstance(pattern, str):
            return False
        pattern, text = as_searched(check_pattern(pattern), text)
        return bool(self.find(pattern, text, timeout=self.environment.seconds_left()))


class _View:
    def __init__(self, value: Any, environment: _Environment) -> None:
        self.value, self.environment = value, environment

    def __getitem__(self, key: Any) -> Any:
        return self.environment.view(self.value[key])

    def __len__(self) -> int:
        return len(self.value)

    def __eq__(self, other: object) -> bool:
        self.environment.seconds_left()
        return bool(self.value == _plain(other))


class _Items(_View, Sequence[Any]):
    pass


class _Fields(_View, Mapping[str, Any]):
    def __getitem__(self, key: Any) -> Any:
        if key in self.value:
            self.environment.met.add(key)
        elif isinstance(key, str):
            self.environment.missed.setdefault(key, set()).update(self.value)
        return super().__getitem__(key)

    def __iter__(self) -> Iterator[str]:
        yield from self.value


def _plain(value: Any) -> Any:
    return value.value if isinstance(value, _View) else value
