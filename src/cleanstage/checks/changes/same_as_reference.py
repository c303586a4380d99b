"""The whole check `same_as_reference`: the agent changed what the reference changes, and nothing else."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from cleanstage.checks.changes.allowance import is_look_up
from cleanstage.checks.check import Check, Mention
from cleanstage.checks.matching import Match, canonical
from cleanstage.errors import ScorerError
from cleanstage.files.fields import Section, Texts
from cleanstage.guest.paths import segment
from cleanstage.stores.changes import Change, differences, is_keyless, unmoved
from cleanstage.stores.globs import any_covers
from cleanstage.suite.world import STORES

if TYPE_CHECKING:
    from cleanstage.checks.context import CheckContext

# A new record in these is known by what it holds, as its key is among its fields or is a mere count.
_KNOWN_BY_CONTENT = ("postgres", "sqlite", "mail", "payments", "http")
_NAMED = 10


class SameAsReference(Section):
    ignore: Texts = Field(default_factory=list)


class SameAsReferenceCheck(Check):
    kind = "same_as_reference"
    needs_task = True
    needs_reference = True

    same_as_reference: Literal[True] | SameAsReference

    @property
    def not_compared(self) -> list[str]:
        if self.same_as_reference is True:
            return []
        return self.same_as_reference.ignore

    def mentions(self) -> Iterator[Mention]:
        for index, glob in enumerate(self.not_compared):
            # A bare name is a column of any table.
            if "/" in glob:
                yield Mention("glob", glob, ("same_as_reference", "ignore", index))

    def verdict(self, context: CheckContext) -> Match:
        if not context.reference_changes:
            raise ScorerError("the reference was not run", mend="Give the task a `reference`.")
        ignore = [*context.ignore, *self.not_compared]
        faults: list[str] = []
        for number, expected in enumerate(context.reference_changes):
            found = compare(_moved(context.changes, ignore), _moved(expected, ignore), ignore)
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
    if more := more + len(left[_NAMED:]) + len(extra[_NAMED:]):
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
    if record is None or path.startswith("files/"):
        return record
    return {name: value for name, value in record.items() if not _is_ignored(path, name, ignore)}


def _is_ignored(path: str, column: str, ignore: Sequence[str]) -> bool:
    """A bare name stands for that column in every table, unless it is the path of a whole store."""
    if any_covers(ignore, f"{path}/{segment(column)}"):
        return True
    # The fields of a schema's record, such as `kind` and `comments`, are no columns.
    return column in ignore and column not in STORES and "/@schema/" not in path


def _place(change: Change) -> str:
    by_content = change.kind == "added" and change.path.partition("/")[0] in _KNOWN_BY_CONTENT
    return change.path.rpartition("/")[0] if by_content and "/@schema/" not in change.path else change.path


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
    places = (differences(wanted.after.get(name), found.after.get(name), name) for name in names)
    moves = (f"{place} expected {ours}, got {theirs}" for place, ours, theirs in chain.from_iterable(places))
    return f"{found.path}: {', '.join(moves)}"


def _differing(one: Change, other: Change) -> list[str]:
    ours, theirs = one.after or {}, other.after or {}
    return [
        name
        for name in ours | theirs
        if (name in ours, _text(ours.get(name))) != (name in theirs, _text(theirs.get(name)))
    ]
