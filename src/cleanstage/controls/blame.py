"""Naming the trial that left what a later one started with."""

from collections import defaultdict
from collections.abc import Sequence

from cleanstage.trial.record import Record


def blame(history: Sequence[Record]) -> list[dict[int | None, list[str]]]:
    """For each trial of a sequence, the paths that it inherited, by the place of the trial that left them.

    A record that has a new value at one start was given it by the trial before. None stands for
    what was there before the first.
    """
    blamed = []
    known: dict[str, tuple[object, int | None]] = {}
    last: dict[str | None, int] = {}
    for at, record in enumerate(history):
        paths: dict[int | None, list[str]] = defaultdict(list)
        for change in record.inherited:
            # Each world has a container of its own, but an external service is common to all.
            scope = None if change.path.startswith("external/") else record.image
            key = f"{scope} {change.path}"
            if key not in known or known[key][0] != change.after:
                known[key] = change.after, last.get(scope)
            paths[known[key][1]].append(change.path)
        here = {f"{scope} {change.path}" for change in record.inherited for scope in (None, record.image)}
        known = {
            key: value
            for key, value in known.items()
            if key in here or not key.startswith(f"{record.image} ")
        }
        last[None] = last[record.image] = at
        blamed.append(dict(paths))
    return blamed
