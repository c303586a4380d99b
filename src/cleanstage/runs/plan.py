"""Which trials a run has, and the order in which they start."""

import datetime
import hashlib
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from cleanstage.errors import InputError
from cleanstage.files.digests import digest_data
from cleanstage.files.explain import suggest
from cleanstage.runs.manifest import Manifest, Planned, Selection, Shard
from cleanstage.suite.model import Suite
from cleanstage.suite.tasks import Task


def as_list(names: str | Iterable[str]) -> list[str]:
    """From Python, one name or glob stands for a list of one."""
    return [names] if isinstance(names, str) else list(names)


def select(suite: Suite, selection: Selection) -> tuple[list[Task], list[str]]:
    """The tasks asked for, in the order written, and a note on each kind that was left out unasked."""
    tasks, notes = named(suite, selection), []

    holdout = selection.split == "holdout"
    kept = [task for task in tasks if task.holdout == holdout]
    if not kept:
        raise InputError(
            "none of these tasks is marked `holdout`" if holdout else "all of these tasks are held out",
            file=suite.path,
            mend="Leave out --holdout." if holdout else "Add --holdout to run them. Each use is logged.",
        )
    if len(kept) < len(tasks) and not holdout:
        notes.append(f"Held-out tasks left out: {len(tasks) - len(kept)}. --holdout runs them.")
    if not (selection.since or selection.until):
        return kept, notes

    since, until = selection.since or datetime.date.min, selection.until or datetime.date.max
    if since > until:
        raise InputError(f"--since {since} is after --until {until}", mend="Swap them.")
    dates = [task.date for task in kept if task.date]
    within = [task for task in kept if task.date and since <= task.date <= until]
    if not within:
        mend = f"Their dates run from {min(dates)} to {max(dates)}." if dates else "Give the tasks a `date`."
        raise InputError("no task is dated within this window", file=suite.path, mend=mend)
    if len(dates) < len(kept):
        notes.append(f"Tasks left out because they have no date: {len(kept) - len(dates)}.")
    return within, notes


def named(suite: Suite, selection: Selection) -> list[Task]:
    """The tasks that the globs and tags name, held out or not."""
    ids = [task.id for task in suite.tasks]
    wanted = set() if selection.tasks else set(ids)
    for glob in selection.tasks:
        # An id may itself hold brackets or a star.
        found = [glob] if glob in ids else [name for name in ids if fnmatchcase(name, glob)]
        if not found:
            raise InputError(f"no task matches {glob!r}", file=suite.path, mend=suggest(glob, ids))
        wanted.update(found)
    tasks = [task for task in suite.tasks if task.id in wanted]
    known = [tag for task in tasks for tag in task.tags]
    for tag in selection.tags:
        if tag not in known:
            mend = suggest(tag, known) if known else "Give the tasks `tags`, or leave out --tag."
            raise InputError(f"none of these tasks has the tag {tag!r}", file=suite.path, mend=mend)
    return [task for task in tasks if not selection.tags or set(task.tags) & set(selection.tags)]


def deal(tasks: Sequence[Task], written: str) -> tuple[list[Task], Shard]:
    """The tasks of the shard `I/N`. They are dealt like cards, so shards differ by one task at most."""
    found = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", written)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(
            f"--shard {written} names no shard", mend="Write I/N, with I from 1 to N, such as --shard 2/4."
        )
    shard = Shard(index=int(found[1]), count=int(found[2]), plan=digest_data([task.id for task in tasks]))
    return list(tasks[shard.index - 1 :: shard.count]), shard


def starting_order(manifest: Manifest) -> list[Planned]:
    """Repeat by repeat, the tasks shuffled, and each task's agents side by side in a shuffled order.

    So an outage or a slow hour meets all agents alike, and a run that is cut short is still paired.
    """
    if manifest.isolation != "container":
        return manifest.trials

    # Unlike `random.shuffle`, a hash gives the same order in every Python, and in every subset.
    def lot(*names: object) -> bytes:
        return hashlib.blake2b(ascii((manifest.order_seed, *names)).encode(), digest_size=8).digest()

    return sorted(
        manifest.trials, key=lambda t: (t.repeat, lot(t.repeat, t.task), lot(t.repeat, t.task, t.agent))
    )
