"""What the matchers mean. Checks and rules share them."""

import json
import math
import re
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from cleanstage.errors import CutShort
from cleanstage.suite.checks import Matchers
from cleanstage.suite.fields import listed

PATTERN_SECONDS = 5


class Missing(NamedTuple):
    """The subject is not there. Only `exists: false` holds of it."""

    why: str


class Rows(list[Any]):
    """The rows of a query."""

    ordered = False


class Output(str):
    """Text that a program or a model wrote. It has no type of its own, so it may spell a number."""


class Exact(str):
    """A decimal number with more digits than a float holds."""


class Moment(str):
    """A date or a time from PostgreSQL, which equals any ISO spelling of the same moment."""


class Match(NamedTuple):
    passed: bool
    detail: str


def match(matchers: Matchers, subject: Any) -> Match:
    """Whether all the matchers hold, with the expected and the actual value if not."""
    if matchers.extract is not None and not isinstance(subject, Missing):
        subject = extract(matchers.extract, _scalar(subject), matchers.ignore_case)
    wanted = matchers.matchers
    if isinstance(subject, Missing):
        return Match(wanted == {"exists": False}, subject.why)
    for name, expected in wanted.items():
        value = subject if name in ("count", "exists") else _scalar(subject)
        if fault := _FAULTS[name](value, expected, matchers.ignore_case):
            return Match(False, fault)
    return Match(True, f"got {brief(_scalar(subject))}")


def brief(value: Any, limit: int = 300) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text):,} characters)"


def find_all(pattern: str, text: str, ignore_case: bool = False, *, first: bool = False) -> list[Any]:
    """The pattern's matches. One that takes too long is a scorer error, so that it can't hang a run."""
    import regex

    flags = regex.IGNORECASE if ignore_case else 0
    try:
        if first:
            found = regex.search(pattern, text, flags, timeout=PATTERN_SECONDS)
            return [found] if found else []
        return list(regex.finditer(pattern, text, flags, timeout=PATTERN_SECONDS))
    except (TimeoutError, MemoryError):
        raise CutShort(
            f"the pattern {pattern!r} ran for more than {PATTERN_SECONDS} seconds",
            mend="Remove nested repeats such as (a+)+ from it.",
        ) from None


def extract(expression: str, value: Any, ignore_case: bool = False) -> Any:
    """A pattern gives its first match (its first group, if it has one); a JSON path, all that it finds."""
    if not expression.startswith("$"):
        for found in find_all(expression, _text(value), ignore_case, first=True):
            return Output((found[1] if found.re.groups else found[0]) or "")
        return Missing(f"nothing matches {expression!r} in {brief(value)}")

    from cleanstage.suite.json_paths import follow

    if isinstance(value := _from_json(value), Missing):
        return value
    try:
        hits, is_singular = follow(expression, value, PATTERN_SECONDS)
    except (TimeoutError, MemoryError):
        cause = f"the JSON path {expression} ran for more than {PATTERN_SECONDS} seconds"
        raise CutShort(cause, mend="Use `..` once at most, and no nested repeats such as (a+)+.") from None
    except ValueError as error:
        raise CutShort(f"cannot follow {expression}: {error}", mend="Use a simpler path.") from None
    if not is_singular:
        return Rows([hit] for hit in hits) if len(hits) == 1 else hits
    return hits[0] if hits else Missing(f"nothing is at {expression} in {brief(value)}")


def _from_json(value: Any) -> Any:
    """What a text spells, also inside a code fence. Any other value is itself."""
    if not isinstance(value, str):
        return value
    fenced = re.fullmatch(r"```(?:json)?\n(.*)```", value.strip(), re.DOTALL)
    try:
        return json.loads(fenced[1] if fenced else value)
    except (ValueError, RecursionError):
        return Missing(f"expected JSON, got {brief(value)}")


def same(actual: Any, expected: Any, ignore_case: bool = False) -> bool:
    """Typed equality: 130 is 130.00, but neither "130" nor true is a number."""
    if isinstance(actual, Rows) and not actual.ordered and isinstance(expected, list):
        return _same_in_any_order(actual, [_as_row(row, actual) for row in expected], ignore_case)
    if isinstance(actual, list) and isinstance(expected, list):
        rows = [_as_row(row, actual) for row in expected] if isinstance(actual, Rows) else expected
        return len(actual) == len(rows) and all(map(same, actual, rows, [ignore_case] * len(rows)))
    if isinstance(actual, dict) and isinstance(expected, dict):
        return actual.keys() == expected.keys() and all(
            same(actual[key], expected[key], ignore_case) for key in actual
        )
    if _is_number(expected):
        if isinstance(actual, Output | Exact):
            try:
                return Decimal(actual.strip()) == Decimal(str(expected))
            except InvalidOperation:
                return False
        return _is_number(actual) and (actual == expected or (_is_nan(actual) and _is_nan(expected)))
    if isinstance(actual, Moment) and isinstance(expected, str) and actual != expected:
        try:
            one, other = (datetime.fromisoformat(text) for text in (actual, expected))
        except ValueError:
            return False
        return one.replace(tzinfo=one.tzinfo or UTC) == other.replace(tzinfo=other.tzinfo or UTC)
    if isinstance(actual, str) and isinstance(expected, str):
        return actual.casefold() == expected.casefold() if ignore_case else actual == expected
    if isinstance(actual, Output) and expected is not None:
        try:
            return same(json.loads(actual), expected, ignore_case)
        except (ValueError, RecursionError):
            return False
    return type(actual) is type(expected) and bool(actual == expected)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_nan(value: float) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _as_row(expected: Any, rows: Rows) -> Any:
    """Rows of one column may be written as bare values."""
    return [expected] if rows and len(rows[0]) == 1 and not isinstance(expected, list) else expected


def _same_in_any_order(actual: list[Any], expected: list[Any], ignore_case: bool) -> bool:
    if len(actual) != len(expected):
        return False
    left = sorted(actual, key=repr)
    for row in sorted(expected, key=repr):
        index = next((i for i, other in enumerate(left) if same(other, row, ignore_case)), None)
        if index is None:
            return False
        del left[index]
    return True


def _scalar(subject: Any) -> Any:
    """One row of one column reads as its value."""
    is_cell = isinstance(subject, Rows) and len(subject) == 1 and len(subject[0]) == 1
    return subject[0][0] if is_cell else subject


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def _holds(value: Any, part: Any, ignore_case: bool) -> bool:
    """A text holds its substrings, a mapping any subset of its fields, and a list what its items hold."""
    if isinstance(value, dict) and isinstance(part, dict):
        return all(
            key in value
            and (
                _holds(value[key], field, ignore_case)
                if isinstance(field, dict)
                else same(value[key], field, ignore_case)
            )
            for key, field in part.items()
        )
    # Among rows a cell counts whole, so that o10 is no o1.
    if isinstance(value, Rows):
        return any(same(item, part, ignore_case) for row in value for item in (row, *row))
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return any(same(item, part, ignore_case) or _holds(item, part, ignore_case) for item in items)
    if isinstance(value, Output) and isinstance(part, dict):
        return _holds(_from_json(value), part, ignore_case)
    if isinstance(value, str) and (isinstance(part, str) or isinstance(value, Output)):
        # As it was written: 130.00 is not in "130.01", though 130.0 is.
        text = str(part) if _is_number(part) else _text(part)
        return text.casefold() in value.casefold() if ignore_case else text in value
    return same(value, part, ignore_case)


def _parts(value: Any, expected: Any) -> list[Any]:
    """A list is several things to look for, except among rows, where a flat list is one row."""
    if not isinstance(expected, list):
        return [expected]
    is_row = isinstance(value, Rows) and value and len(value[0]) == len(expected) > 1
    return [expected] if is_row and not all(isinstance(part, list) for part in expected) else expected


def _equals(value: Any, expected: Any, ignore_case: bool) -> str | None:
    # A lone cell also answers to its spelling as rows.
    spellings = [value] if isinstance(value, list) else [value, [value], [[value]]]
    if any(same(spelling, expected, ignore_case) for spelling in spellings):
        return None
    as_number = _is_number(value) and isinstance(expected, str) and same(Output(expected), value)
    return f"expected {brief(expected)}, got {brief(value)}" + " (a text never equals a number)" * as_number


def _contains(value: Any, expected: Any, ignore_case: bool) -> str | None:
    absent = [part for part in _parts(value, expected) if not _holds(value, part, ignore_case)]
    return f"expected it to contain {brief(absent[0])}, got {brief(value)}" if absent else None


def _not_contains(value: Any, expected: Any, ignore_case: bool) -> str | None:
    present = [part for part in listed(expected) if _holds(value, part, ignore_case)]
    return f"expected it not to contain {brief(present[0])}, got {brief(value)}" if present else None


def _matches(value: Any, pattern: str, ignore_case: bool) -> str | None:
    if value is not None and find_all(pattern, _text(value), ignore_case, first=True):
        return None
    return f"expected a match of {pattern!r}, got {brief(value)}"


def _exists(value: Any, expected: bool, _: bool) -> str | None:
    if (value != []) == expected:
        return None
    return "expected it to exist, got nothing" if expected else f"expected nothing, got {brief(value)}"


def _count(value: Any, expected: int, _: bool) -> str | None:
    """Counts rows, items or fields, and the lines of a text."""
    items = value.splitlines() if isinstance(value, str) else value
    count = len(items) if isinstance(items, list | dict) else 1
    return None if count == expected else f"expected a count of {expected}, got {count}: {brief(value)}"


_FAULTS: dict[str, Any] = {
    "equals": _equals,
    "contains": _contains,
    "not_contains": _not_contains,
    "matches": _matches,
    "exists": _exists,
    "count": _count,
}
