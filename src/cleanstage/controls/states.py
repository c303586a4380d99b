"""Comparing the end states of trials, without what is ignored and what differs from run to run."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cleanstage.checks.changes.allowance import is_look_up
from cleanstage.checks.changes.comparison import kept_fields
from cleanstage.stores.changes import Change
from cleanstage.stores.globs import any_covers
from cleanstage.trial.record import Record

_Fields = dict[str, Any] | None
TIME = re.compile(r"\d\d:\d\d(:\d\d)?(\.\d+)?|\b[12]\d{9}(\d{3})?(\.\d+)?\b")
"""A time of day, or the seconds or milliseconds since 1970."""


@dataclass
class States:
    ignore: Sequence[str] = ()
    _random_keys: set[str] = field(default_factory=set)
    _random_fields: set[tuple[str, str]] = field(default_factory=set)

    def learn(self, one: Record, other: Record) -> None:
        """From two trials with the same calls: what differs is a generated id or a time."""
        mine, theirs = self._compared(one), self._compared(other)
        self._random_keys |= {_parent(path) for path in mine.keys() ^ theirs.keys()}
        ours, others = self._columns(one), self._columns(other)
        self._random_fields |= {column for column, values in ours.items() if values != others[column]}

    def same(self, one: Record, other: Record) -> bool:
        return not self.difference(one, other)

    def difference(self, expected: Record, actual: Record) -> list[Change]:
        """The changes that lead from one trial's end state to the other's."""
        mine, theirs = self._compared(expected), self._compared(actual)
        unmatched: dict[str, list[str]] = defaultdict(list)
        for path, change in mine.items():
            unmatched[self._identity(change)].append(path)
        differing = []
        for path, change in theirs.items():
            if twins := unmatched[self._identity(change)]:
                twins.pop()
            else:
                differing.append(path)
        differing += [path for paths in unmatched.values() for path in paths]
        changes = []
        for path in sorted(set(differing)):
            before = mine[path].after if path in mine else theirs[path].before
            after = theirs[path].after if path in theirs else mine[path].before
            changes.append(Change.between(path, before, after))
        return changes

    def stable(self, path: str, fields: _Fields) -> _Fields:
        if (kept := kept_fields(path, fields, self.ignore)) is None:
            return None
        return {name: kept[name] for name in kept if (self._place(path), name) not in self._random_fields}

    def has_random_key(self, path: str) -> bool:
        return _parent(path) in self._random_keys

    def _compared(self, record: Record) -> dict[str, Change]:
        def kept(path: str, fields: _Fields) -> str:
            return json.dumps(kept_fields(path, fields, self.ignore), sort_keys=True)

        return {
            change.path: change
            for change in writes(record)
            if not any_covers(self.ignore, change.path)
            and kept(change.path, change.before) != kept(change.path, change.after)
        }

    def _place(self, path: str) -> str:
        return f"{_parent(path)}/*" if self.has_random_key(path) else path

    def _identity(self, change: Change) -> str:
        # A record of the seed has the same key in every trial, whatever is added beside it.
        place = self._place(change.path) if change.kind == "added" else change.path
        return json.dumps([place, self.stable(change.path, change.after)], sort_keys=True)

    def _columns(self, record: Record) -> dict[tuple[str, str], list[str]]:
        columns: dict[tuple[str, str], list[str]] = defaultdict(list)
        for change in self._compared(record).values():
            for name, value in (change.after or {}).items():
                columns[self._place(change.path), name].append(json.dumps(value, sort_keys=True))
        for values in columns.values():
            values.sort()
        return columns


def judged(record: Record) -> list[Change]:
    return [change for change in record.changes if not change.ignored]


def writes(record: Record) -> list[Change]:
    return [change for change in judged(record) if not is_look_up(change)]


def _parent(path: str) -> str:
    return path.rpartition("/")[0]
