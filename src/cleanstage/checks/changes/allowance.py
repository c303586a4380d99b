"""What an agent may change: a task's `may_change`, or else what its right solutions change."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from pydantic import Field

from cleanstage.checks.changes.keyless import Tally, kept_columns, table_of
from cleanstage.checks.changes.redefinition import Redefinition
from cleanstage.checks.result import CheckResult
from cleanstage.errors import CutShort
from cleanstage.files.fields import Frozen
from cleanstage.stores.changes import Change, is_keyless
from cleanstage.stores.databases.kind import SCHEMA
from cleanstage.stores.globs import any_covers
from cleanstage.stores.kinds import kind_of

NAME = "may_change"
_NAMED = 10
# A suggested line names a table or folder as a whole when it has more records than this.
_MOST_LISTED = 5
# Past this many tables and folders, it names their stores.
_MOST_HOMES = 20
_ORIGINS = {
    "reference": ", as derived from what the reference changes",
    "transcript": ", as derived for a task that has no reference and so may only add files",
}


class Written(Frozen):
    """The task's own `may_change`."""

    globs: list[str]

    def allows(self, change: Change) -> bool:
        return any_covers(self.globs, change.path)


class Derived(Frozen):
    """For a task without `may_change`."""

    source: Literal["reference", "transcript"]
    """`transcript` is for a task that has no reference, and no check that reads the state."""
    records: frozenset[str] = frozenset()
    """Those of the seed that may be changed or removed."""
    redefined: dict[str, Redefinition] = Field(default_factory=dict)
    """Those of the schema that may be changed in part. Else a new column would let every constraint go."""
    reshaped: frozenset[str] = frozenset()
    """Rows that may gain or lose columns, and no more. Else a new column would open up its whole table."""
    dropped: frozenset[tuple[str, str]] = frozenset()
    """The tables and names of the columns that those rows may lose."""
    returning: frozenset[str] = frozenset()
    """Those of `records` that have no key, and may go only to come back with other columns."""
    kept: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """For their tables, the columns that must come back as they were."""
    places: frozenset[str] = frozenset()
    """Where records may be added, each as `place_of` gives it."""
    globs: tuple[str, ...] = ()
    """The nearest `may_change`, for a failure to suggest."""

    def allows(self, change: Change) -> bool:
        if change.path in self.records and change.kind != "added":
            return True
        if change.path in self.redefined and change.kind != "added":
            return self.redefined[change.path].allows(change)
        if change.kind != "added":
            return change.path in self.reshaped and _only_reshapes(change) and _drops(change) <= self.dropped
        # A right agent may take notes, and look up more than the reference does.
        return change.store.holds_files or is_look_up(change) or place_of(change) in self.places

    def tallies(self, change: Change) -> bool:
        """Whether it is of a row that must come back, or of one that may be its return."""
        return change.path in self.returning or (change.kind == "added" and table_of(change) in self.kept)

    def lets_add_to(self, store: str) -> bool:
        return kind_of(store).holds_files or any(place.partition("/")[0] == store for place in self.places)


Allowance = Written | Derived


def written(globs: list[str] | None) -> Written | None:
    """None also for `*`, as a check that cannot fail shows nothing."""
    if globs is None or "*" in globs:
        return None
    return Written(globs=globs)


def derive(changes: Iterable[Change], source: Literal["reference", "transcript"]) -> Derived:
    """`changes` are those of all the right solutions. They are read once."""
    records: set[str] = set()
    redefined: dict[str, Redefinition] = {}
    reshaped: set[str] = set()
    dropped: set[tuple[str, str]] = set()
    places: set[str] = set()
    keyless: list[Change] = []
    line = _Line()
    for change in changes:
        if change.ignored:
            continue
        line.add(change)
        if is_keyless(change):
            keyless.append(change)
        if _only_reshapes(change):
            reshaped.add(change.path)
            dropped |= _drops(change)
        elif change.kind == "changed" and change.store.has_tables and SCHEMA in change.path:
            redefined[change.path] = redefined.get(change.path, Redefinition()).plus(change)
        elif change.kind != "added":
            records.add(change.path)
        elif not is_look_up(change):
            places.update(change.store.places_opened_by(change.path, change.after or {}))
    kept = kept_columns(keyless)
    return Derived(
        source=source,
        records=frozenset(records),
        redefined=redefined,
        reshaped=frozenset(reshaped),
        dropped=frozenset(dropped),
        returning=_returning(keyless, kept),
        kept=kept,
        places=frozenset(places),
        globs=tuple(line.globs()),
    )


def _returning(keyless: list[Change], kept: dict[str, tuple[str, ...]]) -> frozenset[str]:
    rows = [row for row in keyless if table_of(row) in kept]
    tally = Tally(kept)
    for row in rows:
        tally.add(row)
    gone = frozenset(row.path for row in rows if row.kind == "removed")
    return gone - {row.path for row in tally.lost()}


def _drops(change: Change) -> set[tuple[str, str]]:
    return {(table_of(change), name) for name in (change.before or {}).keys() - (change.after or {}).keys()}


def _only_reshapes(change: Change) -> bool:
    """Whether it is of a row that has other columns than before, and the same values in those it kept."""
    is_row = change.store.has_tables and SCHEMA not in change.path
    if not is_row or change.before is None or change.after is None:
        return False
    return (change.before.keys() & change.after.keys()).isdisjoint(change.fields())


def is_look_up(change: Change) -> bool:
    """Each request to a stubbed API is a record, also one that only reads."""
    return change.store.is_look_up(change.after or {})


def place_of(added: Change) -> str:
    """Where a new record went. Its key is left out, as that may be generated."""
    return added.store.place_of(added.path, added.after or {})


class _Line:
    """Gathers the globs of a `may_change` that allows some changes, and stays short."""

    def __init__(self) -> None:
        self._paths: dict[str, dict[str, None]] = {}
        self._whole: set[str] = set()

    def add(self, change: Change) -> None:
        is_file = change.store.holds_files
        home = change.path.rpartition("/")[0] if is_file else change.store.group_of(change.path)
        if home not in self._paths and len(self._paths) >= _MOST_HOMES:
            home = change.path.partition("/")[0]
            self._whole.add(home)
        paths = self._paths.setdefault(home, {})
        # The key of a new row or message may be another next time.
        is_named = is_file or SCHEMA in change.path or change.kind != "added"
        if is_named and len(paths) < _MOST_LISTED:
            paths[change.path] = None
        elif change.path not in paths:
            self._whole.add(home)

    def globs(self) -> list[str]:
        globs: list[str] = []
        for home, paths in self._paths.items():
            if home in self._whole:
                globs.append(home)
            elif not any_covers(self._whole, home):
                globs += paths
        return globs


def _forbidden(allowance: Allowance, changes: Iterable[Change]) -> Iterator[Change]:
    """Raises `CutShort` if there is none, but a part of the diff could not be judged."""
    found = False
    unjudged = None
    tally = Tally(allowance.kept if isinstance(allowance, Derived) else {})
    try:
        for change in changes:
            if allowance.allows(change):
                if isinstance(allowance, Derived) and allowance.tallies(change):
                    tally.add(change)
                continue
            if isinstance(allowance, Written) and any(map(change.may_hide, allowance.globs)):
                cause = f"{change.path} stands for too many new rows to hold against `may_change`"
                unjudged = CutShort(cause, mend="Allow the whole table, or none of it.")
                continue
            found = True
            yield change
        yield from tally.lost()
    except CutShort as error:
        unjudged = error
    if unjudged and not found:
        raise unjudged


def may_change(allowance: Allowance, changes: Iterable[Change], ignore: Sequence[str]) -> CheckResult:
    """`changes` are those that are judged."""
    lines: list[str] = []
    counts: Counter[str] = Counter()
    shown = 0
    wider = _Line()
    for change in _forbidden(allowance, changes):
        place = change.path.rpartition("/")[0]
        if place not in counts and len(counts) >= _NAMED:
            place = "elsewhere"
        # Each table or folder is named, however many changes the first one has.
        if len(lines) < _NAMED or (place != "elsewhere" and place not in counts):
            lines.append(change.describe(ignore))
            shown += change.rows
        counts[place] += change.rows
        if isinstance(allowance, Derived):
            wider.add(change)
    if not counts:
        return CheckResult(name=NAME, passed=True, detail="nothing else changed")

    total = counts.total()
    head = f"{total:,} change{'s' * (total > 1)} outside may_change"
    if isinstance(allowance, Derived):
        head += _ORIGINS[allowance.source]
    if total > shown:
        head += f" ({', '.join(f'{place}: {count:,}' for place, count in counts.items())})"
        lines.append(f"and {total - shown:,} more")
    if isinstance(allowance, Derived):
        globs = list(dict.fromkeys([*allowance.globs, *wider.globs()]))
        lines.append(f"To allow this too, give the task may_change: {json.dumps(globs, ensure_ascii=False)}")
    return CheckResult(name=NAME, passed=False, detail="\n".join([f"{head}:", *lines]))
