"""The subject `changed`, and the rule `may_change`."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from cleanstage.checks.result import CheckResult
from cleanstage.checks.scene import Scene
from cleanstage.errors import CutShort
from cleanstage.stores.changes import Change
from cleanstage.stores.globs import any_covers, covers
from cleanstage.suite.checks import Check, Matchers
from cleanstage.suite.fields import listed
from cleanstage.suite.matching import brief, match

MAX_READ = 50_000
_NAMED = 10
_LAST_NAME = re.compile(r"\.(\w+)(?:\[[-\d*]+\])*$")
_KEPT_WHOLE = 64 * 1024
"""Up to this size, every store records a text itself."""


def subject(check: Check, scene: Scene) -> list[Any]:
    """The changes that the glob covers, each with its `path`, `kind`, `before` and `after`."""
    assert check.changed is not None
    counts_only = not check.extract and check.matchers.keys() <= {"count", "exists"}
    found: list[Any] = []
    large = None
    for change in scene.changes.judged():
        if not covers(check.changed, change.path):
            continue
        if counts_only:
            found.append(change.path if len(found) < 100 else "")
        elif len(found) < MAX_READ:
            found.append(change.model_dump(exclude={"ignored"}))
        else:
            raise CutShort(f"more than {MAX_READ:,} changes match", mend="Use `count`, or check in SQL.")
        if not (large or counts_only) and any(_may_read(check.extract, name) for name in _abridged(change)):
            large = change.path
    if large and (text := _sought_in_vain(check, found)):
        raise CutShort(
            f"{large} is too large to be recorded whole, so it may hold {brief(text)}",
            mend="Read it with `file` or `sql`. To look at one field, add an `extract` such as `$[*].path`.",
        )
    return found


def _abridged(change: Change) -> set[str]:
    """The fields for which a digest stands, in a large file, object, text attachment or row."""
    parts: list[Any] = [record for record in (change.before, change.after) if record]
    if change.path.startswith("mail/"):
        # Of another type, not even a small one is recorded.
        attachments = (attachment for mail in parts for attachment in mail.get("attachments", ()))
        parts = [attachment for attachment in attachments if attachment["type"].startswith("text/")]
    elif not change.path.startswith(("files/", "objects/")):
        cells = ((name, cell) for row in parts for name, cell in row.items() if isinstance(cell, dict))
        return {name for name, cell in cells if cell.keys() == {"start", "size", "sha256"}}
    return {"content" for part in parts if "content" not in part and part.get("size", 0) > _KEPT_WHOLE}


def _may_read(extract: str | None, field: str) -> bool:
    """Not if a JSON path plainly leads to another field, as `$[*].after.status` does."""
    if not extract or not extract.startswith("$") or not (last := _LAST_NAME.search(extract)):
        return True
    if last[1] in ("path", "kind"):
        return False
    holds_it = last[1] in ("before", "after", "attachments")
    return holds_it or any(part in extract for part in (field, "..", ".*"))


def _sought_in_vain(check: Check, found: list[Any]) -> str | None:
    """A text or pattern that the check looks for, and that is nowhere in what was recorded."""
    sought = [("contains", part) for part in (*listed(check.contains), *listed(check.not_contains))]
    for matcher, text in [*sought, ("matches", check.matches)]:
        narrowed = {"extract": check.extract, "ignore_case": check.ignore_case}
        if (
            isinstance(text, str)
            and not match(Matchers.model_validate({matcher: text} | narrowed), found).passed
        ):
            return text
    return None


def may_change(allowed: Sequence[str], scene: Scene) -> CheckResult:
    lines: list[str] = []
    counts: Counter[str] = Counter()
    for change in scene.changes.judged():
        if not any_covers(allowed, change.path):
            place = change.path.rpartition("/")[0]
            counts[place if place in counts or len(counts) < _NAMED else "elsewhere"] += 1
            # Each table or folder is named, however many changes the first one has.
            if len(lines) < _NAMED or counts[place] == 1:
                lines.append(change.describe(scene.ignore))
    if not counts:
        return CheckResult(name="may_change", passed=True, detail="nothing else changed")
    total = counts.total()
    head = f"{total:,} change{'s' * (total > 1)} outside may_change"
    if total > len(lines):
        head += f" ({', '.join(f'{place}: {count:,}' for place, count in counts.items())})"
        lines.append(f"and {total - len(lines):,} more")
    return CheckResult(name="may_change", passed=False, detail="\n".join([f"{head}:", *lines]))
