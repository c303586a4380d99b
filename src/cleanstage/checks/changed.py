"""The subject `changed`, and the rule `may_change`."""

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
        if large is None and not counts_only and _is_abridged(change):
            large = change.path
    if large and (text := _sought_in_vain(check, found)):
        raise CutShort(
            f"{large} is too large to be recorded whole, so it may hold {brief(text)}",
            mend="Read it with `file` or `sql`. To look at names alone, add `extract: $[*].path`.",
        )
    return found


def _is_abridged(change: Change) -> bool:
    """Whether a digest stands in place of a large file, object, attachment or value."""
    parts: list[Any] = [record for record in (change.before, change.after) if record]
    if change.path.startswith("mail/"):
        parts = [attachment for mail in parts for attachment in mail.get("attachments", ())]
    elif not change.path.startswith(("files/", "objects/")):
        cells = (cell for row in parts for cell in row.values() if isinstance(cell, dict))
        return any(cell.keys() == {"start", "size", "sha256"} for cell in cells)
    return any("content" not in part and part.get("size", 0) > _KEPT_WHOLE for part in parts)


def _sought_in_vain(check: Check, found: list[Any]) -> str | None:
    """A text or pattern that the check looks for, and that is nowhere in what was recorded."""
    if (check.extract or "").endswith((".path", ".kind")):
        return None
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
