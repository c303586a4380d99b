"""The subject `changed`, and the rule `may_change`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from cleanstage.checks.result import CheckResult
from cleanstage.checks.scene import Scene
from cleanstage.errors import CutShort
from cleanstage.stores.globs import any_covers, covers
from cleanstage.suite.checks import Check

MAX_READ = 50_000
_NAMED = 10


def subject(check: Check, scene: Scene) -> list[Any]:
    """The changes that the glob covers, each with its `path`, `kind`, `before` and `after`."""
    assert check.changed is not None
    counts_only = not check.extract and check.matchers.keys() <= {"count", "exists"}
    found: list[Any] = []
    for change in scene.changes.judged():
        if not covers(check.changed, change.path):
            continue
        if counts_only:
            found.append(change.path if len(found) < 100 else "")
        elif len(found) < MAX_READ:
            found.append(change.model_dump(exclude={"ignored"}))
        else:
            raise CutShort(f"more than {MAX_READ:,} changes match", mend="Use `count`, or check in SQL.")
    return found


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
