"""A change to one record, in any store, and all the changes of a trial."""

import json
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Literal

from cleanstage.errors import CutShort
from cleanstage.files.fields import Frozen
from cleanstage.guest import records
from cleanstage.guest.paths import segment
from cleanstage.stores.brief import brief
from cleanstage.stores.globs import any_covers, covers, reaches_below
from cleanstage.stores.kind import Kind
from cleanstage.stores.kinds import kind_of

MAX_STORED = 2000
MAX_STORED_BYTES = 8 * 2**20
# Hard links and compressed rows make a diff far larger than what the trial may write to its own disk.
MAX_BYTES = 2 * 2**30
_SHOWN = 80
_MOST_PLACES = 5


class Change(Frozen):
    path: str
    kind: Literal["added", "removed", "changed"]
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None
    ignored: bool = False
    """Recorded, but never judged."""

    @classmethod
    def between(cls, path: str, before: Any, after: Any, ignore: Sequence[str] = ()) -> "Change":
        kind = "added" if before is None else "removed" if after is None else "changed"
        change = cls.model_validate({"path": path, "kind": kind, "before": before, "after": after})
        if ignore and (any_covers(ignore, path) or (kind == "changed" and not change.fields(ignore))):
            return change.model_copy(update={"ignored": True})
        return change

    @property
    def store(self) -> Kind[Any]:
        """The kind of its store, for its traits."""
        return kind_of(self.path)

    @property
    def is_summary(self) -> bool:
        """Whether it stands for all the new rows of a table, which were too many to list."""
        return self.path.endswith(f"/{records.SUMMARY}") and self.store.has_tables

    @property
    def rows(self) -> int:
        """How many changes it stands for."""
        if not self.is_summary:
            return 1
        before, after = (int((record or {}).get("rows", 0)) for record in (self.before, self.after))
        return max(abs(after - before), 1)

    def may_hide(self, glob: str) -> bool:
        """Whether it is a summary, and the glob names only some of the rows that it may stand for."""
        if not self.is_summary or covers(glob, self.path):
            return False
        return reaches_below(glob, self.path.rpartition("/")[0])

    def fields(self, ignore: Sequence[str] = ()) -> list[str]:
        """The fields that differ, but for those that a glob of `ignore` names."""
        before, after = self.before or {}, self.after or {}
        differing = (
            name
            for name in before | after
            if (name in before) != (name in after) or _typed(before[name]) != _typed(after[name])
        )
        # Only rows have columns: `files/*/size` means a file of that name.
        if self.store.holds_files:
            return list(differing)
        return [name for name in differing if not any_covers(ignore, f"{self.path}/{segment(name)}")]

    def describe(self, ignore: Sequence[str] = ()) -> str:
        """One line with the store, key, fields and values."""
        if self.is_summary and self.kind == "added":
            return f"{self.path} added: {self.rows:,} rows, too many to list"
        if self.before is None or self.after is None:
            record = self.before or self.after or {}
            shown = record.get("content", record) if self.store.holds_files else record
            return f"{self.path} {self.kind}: {brief(shown, 160)}"
        names = self.fields(ignore)
        if self.store.holds_files and "content" in names:
            names = [name for name in names if name not in ("size", "sha256")]
        moves = []
        for name in names:
            for place, before, after in field_differences(self.before, self.after, name):
                moves.append(f"{place} {before} → {after}")
        return f"{self.path}: {', '.join(moves)}"


def field_differences(before: dict[str, Any], after: dict[str, Any], name: str) -> list[tuple[str, str, str]]:
    """Where two records differ in one field. A field that one of them lacks is not the same as a null."""
    if name not in before:
        return [(name, "absent", brief(after[name], _SHOWN))]
    if name not in after:
        return [(name, brief(before[name], _SHOWN), "absent")]
    return differences(before[name], after[name], name)


def differences(before: Any, after: Any, name: str) -> list[tuple[str, str, str]]:
    """Where two values of a field differ, as JSON paths from its name, each with both sides in brief."""
    found = list(islice(_differences(before, after, name), _MOST_PLACES + 1))
    if len(found) > _MOST_PLACES:
        found[-1] = (f"{name} (more)", "…", "…")
    return found


def _differences(before: Any, after: Any, place: str) -> Iterator[tuple[str, str, str]]:
    old, new = (json.dumps(side, ensure_ascii=False, sort_keys=True) for side in (before, after))
    if len(old) <= _SHOWN and len(new) <= _SHOWN:
        yield place, brief(before, _SHOWN), brief(after, _SHOWN)
    elif isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            step = f".{key}" if key.isidentifier() else f"[{brief(key, _SHOWN)}]"
            if key not in before:
                yield place + step, "absent", brief(after[key], _SHOWN)
            elif key not in after:
                yield place + step, brief(before[key], _SHOWN), "absent"
            elif _typed(before[key]) != _typed(after[key]):
                yield from _differences(before[key], after[key], place + step)
    elif isinstance(before, list) and isinstance(after, list):
        yield from _list_differences(before, after, place)
    elif isinstance(before, str) and isinstance(after, str):
        # Both are shown from a little before the first character that differs.
        same = len(os.path.commonprefix([before, after]))  # noqa: RUF071
        start = max(same - _SHOWN // 3, 0)
        lead = "…" if start else ""
        yield place, brief(lead + before[start:], _SHOWN), brief(lead + after[start:], _SHOWN)
    else:
        yield place, brief(before, _SHOWN), brief(after, _SHOWN)


def _list_differences(before: list[Any], after: list[Any], place: str) -> Iterator[tuple[str, str, str]]:
    """The end that both share is set aside, so that one new item does not move all that follow it."""
    shared = 0
    while shared < min(len(before), len(after)) and _typed(before[-1 - shared]) == _typed(after[-1 - shared]):
        shared += 1
    old_length, new_length = len(before) - shared, len(after) - shared
    for index in range(max(old_length, new_length)):
        if index >= old_length:
            yield f"{place}[{index}]", "absent", brief(after[index], _SHOWN)
        elif index >= new_length:
            yield f"{place}[{index}]", brief(before[index], _SHOWN), "absent"
        elif _typed(before[index]) != _typed(after[index]):
            yield from _differences(before[index], after[index], f"{place}[{index}]")


def _typed(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def is_keyless(change: Change) -> bool:
    """Whether it is of a row that is named by its digest. Such a row is only ever removed or added."""
    if change.kind == "changed" or not change.store.has_tables:
        return False
    name = change.path.rpartition("/")[2].partition("#")[0]
    return name == records.digest_name(records.as_text(change.before or change.after or {}))


def unmoved(changes: Iterable[Change], is_ignored: Callable[[str, str], bool]) -> set[str]:
    """The paths of keyless rows that went and came back, different in ignored columns alone.

    `is_ignored` is given a row's path and the name of a column.
    """
    waiting: dict[tuple[bytes, bool], list[str]] = {}
    paired: set[str] = set()
    for change in filter(is_keyless, changes):
        row, added = change.before or change.after or {}, change.kind == "added"
        kept = {name: value for name, value in row.items() if not is_ignored(change.path, name)}
        if len(kept) == len(row):
            continue
        likeness = records.sha256(_typed([change.path.rpartition("/")[0], kept]).encode()).digest()
        if twins := waiting.get((likeness, not added)):
            paired |= {twins.pop(), change.path}
        else:
            waiting.setdefault((likeness, added), []).append(change.path)
    return paired


class Changes:
    """All of a diff: what is beyond `stored` waits in a temporary file.

    Of one that is too large even for that, the start can be read, and then reading raises `CutShort`. So a
    forbidden change in that part still fails, and no check passes for want of the rest.
    """

    def __init__(self, rows: Iterable[Sequence[Any]], ignore: Sequence[str] = ()) -> None:
        self.ignore = ignore
        self.stored: list[Change] = []
        self._count = 0
        self.is_cut = False
        self._rest = tempfile.SpooledTemporaryFile(2**20)  # noqa: SIM115
        weakref.finalize(self, self._rest.close)
        room = MAX_STORED_BYTES
        for row in rows:
            self._count += 1
            line = json.dumps(row).encode() + b"\n"
            if self._count <= MAX_STORED and len(line) <= room:
                room -= len(line)
                self.stored.append(Change.between(row[0], row[1], row[2], ignore))
            else:
                self._rest.write(line)
                if self._rest.tell() > MAX_BYTES:
                    self.is_cut = True
                    break
        self.stored.sort(key=lambda change: change.path)
        self._unmoved = unmoved(self._read(), self._is_ignored) if ignore else set()
        self.stored = list(map(self._marked, self.stored))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Change]:
        yield from map(self._marked, self._read())
        if self.is_cut:
            raise CutShort(
                f"the changes take more than {MAX_BYTES >> 30} GiB",
                mend="Keep bulk output out of the tracked folders and tables.",
            )

    def _is_ignored(self, path: str, column: str) -> bool:
        return any_covers(self.ignore, f"{path}/{segment(column)}")

    def _marked(self, change: Change) -> Change:
        return change.model_copy(update={"ignored": True}) if change.path in self._unmoved else change

    def _read(self) -> Iterator[Change]:
        yield from self.stored
        position = 0
        while True:
            self._rest.seek(position)
            if not (lines := self._rest.readlines(2**20)):
                return
            position = self._rest.tell()
            yield from (Change.between(row[0], row[1], row[2], self.ignore) for row in map(json.loads, lines))

    def judged(self) -> Iterator[Change]:
        return (change for change in self if not change.ignored)
