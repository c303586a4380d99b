"""A change to one record, in any store, and all the changes of a trial."""

import json
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

from cleanstage.errors import CutShort
from cleanstage.guest import records
from cleanstage.guest.paths import segment
from cleanstage.stores.globs import any_covers
from cleanstage.suite.fields import Frozen
from cleanstage.suite.matching import brief

MAX_STORED = 2000
MAX_STORED_BYTES = 8 * 2**20
# Hard links and compressed rows make a diff far larger than what the trial may write to its own disk.
MAX_BYTES = 2 * 2**30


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

    def fields(self, ignore: Sequence[str] = ()) -> list[str]:
        """The fields that differ, but for those that a glob of `ignore` names."""
        before, after = self.before or {}, self.after or {}
        differing = (
            name
            for name in before | after
            if (name in before) != (name in after) or _typed(before[name]) != _typed(after[name])
        )
        # Only rows have columns: `files/*/size` means a file of that name.
        if self.path.startswith("files/"):
            return list(differing)
        return [name for name in differing if not any_covers(ignore, f"{self.path}/{segment(name)}")]

    def describe(self, ignore: Sequence[str] = ()) -> str:
        """One line with the store, key, fields and values."""
        if self.before is None or self.after is None:
            record = self.before or self.after or {}
            shown = record.get("content", record) if self.path.startswith("files/") else record
            return f"{self.path} {self.kind}: {brief(shown, 160)}"
        names = self.fields(ignore)
        if self.path.startswith("files/") and "content" in names:
            names = [name for name in names if name not in ("size", "sha256")]
        moves = (f"{n} {brief(self.before.get(n), 80)} → {brief(self.after.get(n), 80)}" for n in names)
        return f"{self.path}: {', '.join(moves)}"


def _typed(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def is_keyless(change: Change) -> bool:
    """Whether it is of a row that is named by its digest. Such a row is only ever removed or added."""
    if change.kind == "changed" or not change.path.startswith(("postgres/", "sqlite/")):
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
    """All of a diff: what is beyond `stored` waits in a temporary file."""

    def __init__(self, rows: Iterable[Sequence[Any]], ignore: Sequence[str] = ()) -> None:
        self.ignore = ignore
        self.stored: list[Change] = []
        self._count = 0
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
                    raise CutShort(
                        f"the changes take more than {MAX_BYTES >> 30} GiB",
                        mend="Keep bulk output out of the tracked folders and tables.",
                    )
        self.stored.sort(key=lambda change: change.path)
        self._unmoved = unmoved(self._read(), self._is_ignored) if ignore else set()
        self.stored = list(map(self._marked, self.stored))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Change]:
        return map(self._marked, self._read())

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
