"""Holds the agent's changes against those of the right solutions."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from cleanstage.checks.changes.allowance import is_look_up
from cleanstage.checks.matching import canonical
from cleanstage.checks.result import Match
from cleanstage.guest.paths import segment
from cleanstage.stores.changes import Change, field_differences, is_keyless, unmoved
from cleanstage.stores.databases.kind import SCHEMA
from cleanstage.stores.globs import any_covers
from cleanstage.stores.kinds import KINDS, kind_of

_NAMED = 10


def compare_with_solutions(
    actual: Iterable[Change], solutions: Sequence[Sequence[Change]], ignore: Sequence[str]
) -> Match:
    """`solutions` holds the reference's changes, and then each alternative's. `actual` is read for each."""
    faults: list[str] = []
    for number, expected in enumerate(solutions):
        found = compare(_moved(actual, ignore), _moved(expected, ignore), ignore)
        if found.passed:
            whose = f"alternative {number}" if number else "the reference"
            return Match(True, f"{found.detail} as {whose}")
        faults.append(found.detail)
    nearest = min(faults, key=lambda detail: detail.count("\n"))
    which = "the reference's"
    if len(faults) > 1:
        which = f"all {len(faults)} right ones. Against the nearest"
    return Match(False, f"the end state differs from {which}:\n{nearest}")


def _moved(changes: Iterable[Change], ignore: Sequence[str]) -> Iterator[Change]:
    """Without the keyless rows that went and came back, different in ignored columns alone."""
    same = unmoved(changes, lambda path, column: _is_ignored(path, column, ignore)) if ignore else ()
    return (change for change in changes if change.path not in same)


def compare(actual: Iterable[Change], expected: Iterable[Change], ignore: Sequence[str]) -> Match:
    """The agent's changes are read once, and only a few are kept, however many there are."""
    missing: dict[str, list[Change]] = defaultdict(list)
    for identity, change in _judged(expected, ignore):
        missing[identity].append(change)
    total = sum(map(len, missing.values()))
    extra: list[Change] = []
    more = 0
    for identity, change in _judged(actual, ignore):
        if twins := missing.get(identity):
            twins.pop()
        elif is_look_up(change):
            # A right agent may look up more than the reference does.
            continue
        elif len(extra) < 100 * _NAMED:
            extra.append(change)
        else:
            more += 1
    left = [change for twins in missing.values() for change in twins]
    if not left and not extra:
        return Match(True, f"the same {total:,} change{'s' * (total != 1)}")
    lines = [_against(change, extra) for change in left[:_NAMED]]
    lines += [f"not in the reference: {change.describe()}" for change in extra[:_NAMED]]
    more += len(left[_NAMED:]) + len(extra[_NAMED:])
    if more:
        lines.append(f"and {more:,} more")
    return Match(False, "\n".join(lines))


def _judged(changes: Iterable[Change], ignore: Sequence[str]) -> Iterator[tuple[str, Change]]:
    """The changes that count, without the fields that do not, each with what it is known by."""
    for change in changes:
        if any_covers(ignore, change.path):
            continue
        before, after = (kept_fields(change.path, record, ignore) for record in (change.before, change.after))
        respelt = _respelt(before or {}, after or {})
        if _text(before) == _text(after) and not respelt:
            continue
        identity = f"{_place(change)}\0{_text(after)}\0{json.dumps(respelt, sort_keys=True)}"
        if change.kind == "removed" and is_keyless(change):
            # Its path is a digest of all its columns, the ignored ones too.
            identity = f"{change.path.rpartition('/')[0]}\0removed {_text(before)}"
        yield identity, change.model_copy(update={"before": before, "after": after})


def _respelt(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """The fields that changed in spelling alone. There the spelling is the change, so it must be exact."""
    return {
        name: value
        for name, value in after.items()
        if name in before and before[name] != value and _text(before[name]) == _text(value)
    }


def kept_fields(path: str, record: dict[str, Any] | None, ignore: Sequence[str]) -> dict[str, Any] | None:
    """The record without the fields that `ignore` names."""
    if record is None or kind_of(path).holds_files:
        return record
    return {name: value for name, value in record.items() if not _is_ignored(path, name, ignore)}


def _is_ignored(path: str, column: str, ignore: Sequence[str]) -> bool:
    """A bare name stands for that column in every table, unless it is the path of a whole store."""
    if any_covers(ignore, f"{path}/{segment(column)}"):
        return True
    # The fields of a schema's record, such as `kind` and `comments`, are no columns.
    return column in ignore and column not in KINDS and SCHEMA not in path


def _place(change: Change) -> str:
    if change.kind == "added" and change.store.known_by_content and SCHEMA not in change.path:
        return change.path.rpartition("/")[0]
    return change.path


def _text(value: Any) -> str:
    """130 and 130.0 are one number, but 1 and true are not."""
    return json.dumps(canonical(value), sort_keys=True, default=str)


def _against(wanted: Change, extra: list[Change]) -> str:
    """Sets one of the reference's changes beside the agent's nearest, which is taken out of `extra`."""
    near = [change for change in extra if _place(change) == _place(wanted) and change.after]
    if not near or not wanted.after:
        return f"missing: {wanted.describe()}"
    found = min(near, key=lambda change: len(_differing(wanted, change)))
    extra.remove(found)
    assert found.after
    # If they differ in nothing else, it is in spelling.
    names = _differing(wanted, found) or [
        name for name, value in wanted.after.items() if value != found.after[name]
    ]
    if "content" in names:
        names = [name for name in names if name not in ("size", "sha256", "md5")]
    places = (field_differences(wanted.after, found.after, name) for name in names)
    moves = (f"{place} expected {ours}, got {theirs}" for place, ours, theirs in chain.from_iterable(places))
    return f"{found.path}: {', '.join(moves)}"


def _differing(one: Change, other: Change) -> list[str]:
    ours, theirs = one.after or {}, other.after or {}
    return [
        name
        for name in ours | theirs
        if (name in ours, _text(ours.get(name))) != (name in theirs, _text(theirs.get(name)))
    ]
