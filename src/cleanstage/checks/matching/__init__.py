"""What the matchers mean. Checks and rules share them, and docs/matching.md describes them."""

import json
from collections.abc import Callable
from typing import Any

from cleanstage.checks.matchers import Matchers
from cleanstage.checks.matching import parts
from cleanstage.checks.matching.text import as_searched
from cleanstage.checks.matching.values import canonical, from_json, is_number, same
from cleanstage.checks.result import Match
from cleanstage.checks.subjects import Edited, Missing, Output, Rows, Speech, Unreadable
from cleanstage.errors import CutShort
from cleanstage.files.fields import listed
from cleanstage.stores.brief import brief

__all__ = ["canonical", "extract", "find_all", "match", "same"]

PATTERN_SECONDS = 5


def match(matchers: Matchers, subject: Any) -> Match:
    """Whether all the matchers hold, with the expected and the actual value if not."""
    try:
        return _match(matchers, subject)
    except RecursionError:
        cause = "the value is nested too deeply to compare"
        raise CutShort(cause, mend="Narrow it with `extract`.") from None


def _match(matchers: Matchers, subject: Any) -> Match:
    wanted = matchers.matchers
    whole = subject
    if matchers.extract is not None:
        subject = _narrowed(matchers.extract, matchers, subject)
    if isinstance(subject, Unreadable):
        return Match(False, subject.why)
    if isinstance(subject, Missing):
        return Match(wanted == {"exists": False}, subject.why)
    for name, expected in wanted.items():
        fault = _FAULTS[name](subject, expected, matchers.ignore_case)
        if fault:
            return Match(False, fault)
    fault = _banned_in_later_match(matchers, whole)
    if fault:
        return Match(False, fault)
    return Match(True, f"got {brief(_scalar(subject))}")


def _banned_in_later_match(matchers: Matchers, subject: Any) -> str | None:
    """A pattern gives its first match, but a ban must hold of all."""
    pattern = matchers.extract
    bans = {name: value for name, value in matchers.matchers.items() if _is_ban(name, value)}
    if not bans or pattern is None or pattern.startswith("$"):
        return None
    value = _scalar(subject)
    later = find_all(pattern, _text(value), matchers.ignore_case)[1:]
    for text in dict.fromkeys(_extracted(found, value) for found in later):
        for name, expected in bans.items():
            fault = _FAULTS[name](text, expected, matchers.ignore_case)
            if fault:
                return fault
    return None


def _is_ban(matcher: str, expected: Any) -> bool:
    return matcher == "not_contains" or (matcher == "count" and expected == 0)


def _narrowed(expression: str, matchers: Matchers, subject: Any) -> Any:
    if isinstance(subject, Missing | Unreadable):
        # That a file holds no password is not shown by there being no such file.
        return Unreadable(subject.why)
    if not expression.startswith("$"):
        return extract(expression, _scalar(subject), matchers.ignore_case)
    wanted = matchers.matchers
    asks_for_nothing = wanted.get("exists") is False or wanted.get("count") == 0 or wanted.get("equals") == []
    return _follow(
        expression, _scalar(subject), asks_for_nothing=asks_for_nothing, bans="not_contains" in wanted
    )


def find_all(pattern: str, text: str, ignore_case: bool = False, *, first: bool = False) -> list[Any]:
    """The pattern's matches. One that takes too long is a scorer error, so that it can't hang a run."""
    import regex

    flags = regex.IGNORECASE if ignore_case else 0
    searched, text = as_searched(pattern, text)
    try:
        if first:
            found = regex.search(searched, text, flags, timeout=PATTERN_SECONDS)
            return [found] if found else []
        return list(regex.finditer(searched, text, flags, timeout=PATTERN_SECONDS))
    except (TimeoutError, MemoryError):
        raise CutShort(
            f"the pattern {pattern!r} ran for more than {PATTERN_SECONDS} seconds",
            mend="Remove nested repeats such as (a+)+ from it.",
        ) from None


def extract(expression: str, value: Any, ignore_case: bool = False) -> Any:
    """A pattern gives its first match (its first group, if it has one); a JSON path, all that it finds."""
    if expression.startswith("$"):
        return _follow(expression, value)
    if value is not None:
        for found in find_all(expression, _text(value), ignore_case, first=True):
            return _extracted(found, value)
    return Missing(f"nothing matches {expression!r} in {brief(value)}")


def _extracted(found: Any, whole: Any) -> str:
    kind = Speech if isinstance(whole, Speech) else Output
    return kind(found[1 if found.re.groups else 0] or "")


def _follow(path: str, subject: Any, *, asks_for_nothing: bool = False, bans: bool = False) -> Any:
    """The flags say that finding nothing would pass, so the path must have been able to find something."""
    from cleanstage.checks.matching.json_paths import follow

    value = from_json(subject)
    if isinstance(value, Unreadable):
        return value
    try:
        found = follow(path, value, PATTERN_SECONDS)
    except (TimeoutError, MemoryError):
        cause = f"the JSON path {path} ran for more than {PATTERN_SECONDS} seconds"
        raise CutShort(cause, mend="Use `..` once at most, and no nested repeats such as (a+)+.") from None
    except ValueError as error:
        raise CutShort(f"cannot follow {path}: {error}", mend="Use a simpler path.") from None
    if found.hits:
        if found.is_singular:
            return found.hits[0]
        return Rows([found.hits]) if len(found.hits) == 1 else found.hits
    for absent in found.absent:
        if bans and not absent.is_in_filter:
            return Missing(f"nothing that {path} reaches has a field `{absent.name}`: {brief(value)}")
        # A name that the file had at the start was renamed or removed, and is no slip.
        was_there = isinstance(subject, Edited) and f'"{absent.name}"' in subject.before
        if (bans or asks_for_nothing) and not was_there:
            parts.refuse_misspelt(absent.name, absent.beside)
    return Missing(f"nothing is at {path} in {brief(value)}") if found.is_singular else []


def _scalar(subject: Any) -> Any:
    """One row of one column reads as its value."""
    is_cell = isinstance(subject, Rows) and len(subject) == 1 and len(subject[0]) == 1
    return subject[0][0] if is_cell else subject


def _equals(subject: Any, expected: Any, ignore_case: bool) -> str | None:
    value = _scalar(subject)
    # A lone cell also answers to its spelling as rows.
    spellings = [value, subject] if isinstance(value, list) else [value, [value], [[value]]]
    if any(same(spelling, expected, ignore_case) for spelling in spellings):
        return None
    fault = f"expected {brief(expected)}, got {brief(value)}"
    if is_number(value) and isinstance(expected, str) and same(Output(expected), value):
        return f"{fault} (a text never equals a number)"
    return fault


def _contains(subject: Any, expected: Any, ignore_case: bool) -> str | None:
    for part in parts.wanted_parts(subject, expected, ignore_case):
        if not parts.holds(subject, part, ignore_case):
            return f"expected it to contain {brief(part)}, got {brief(_scalar(subject))}"
    return None


def _not_contains(subject: Any, expected: Any, ignore_case: bool) -> str | None:
    for part in listed(expected):
        if parts.holds(subject, part, ignore_case):
            return f"expected it not to contain {brief(part)}, got {brief(_scalar(subject))}"
    for part in listed(expected):
        unseen = parts.why_unseen(subject, part)
        if unseen:
            return unseen.why
    return None


def _matches(subject: Any, pattern: str, ignore_case: bool) -> str | None:
    value = _scalar(subject)
    if value is not None and find_all(pattern, _text(value), ignore_case, first=True):
        return None
    return f"expected a match of {pattern!r}, got {brief(value)}"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _exists(subject: Any, expected: bool, _: bool) -> str | None:
    is_nothing = subject == [] or (isinstance(subject, Rows) and subject.says_none)
    if is_nothing != expected:
        return None
    return "expected it to exist, got nothing" if expected else f"expected nothing, got {brief(subject)}"


def _count(subject: Any, expected: int, _: bool) -> str | None:
    """Counts rows, items or fields, and the lines of a text."""
    items = subject.splitlines() if isinstance(subject, str) else subject
    count = len(items) if isinstance(items, list | dict) else 1
    return None if count == expected else f"expected a count of {expected}, got {count}: {brief(subject)}"


_FAULTS: dict[str, Callable[[Any, Any, bool], str | None]] = {
    "equals": _equals,
    "contains": _contains,
    "not_contains": _not_contains,
    "matches": _matches,
    "exists": _exists,
    "count": _count,
}
