"""Lint: what the other controls' trials show to be missing or idle in a task."""

from cleanstage.checks.changes.changed import ChangedCheck
from cleanstage.checks.check import Check, SubjectCheck
from cleanstage.controls.audit.case.case import Case
from cleanstage.controls.audit.idle_globs import MATCHES_NOTHING, MEND_GLOB
from cleanstage.controls.audit.suggest import may_change_line
from cleanstage.controls.seed import Records, Seed
from cleanstage.controls.states import writes
from cleanstage.guest.paths import segment
from cleanstage.stores.globs import covers
from cleanstage.stores.kinds import store_depth


def lint(case: Case, seed: Seed, *, thorough: bool) -> None:
    """`thorough` says that all the controls ran that could have made a check fail."""
    case.findings.ran("lint")
    if case.task.allows_unknown:
        detail = "There is no `may_change`, and no reference to derive it from, so `run` refuses the task."
        case.findings.add("lint", detail, "Add `may_change`, with the paths that the task changes.")
    elif "*" in (case.task.may_change or ()):
        detail = "`may_change` allows everything, so an agent may damage anything unchecked."
        line = (
            may_change_line(case.baseline) if case.baseline.reference else "the paths that the task changes"
        )
        case.findings.add("lint", detail, f"Narrow it to {line}")
    if case.baseline.reference is None:
        case.findings.skip("lint", "globs and checks are judged only beside a reference that passes")
        return
    of_changes = [check for check in case.task.checks if isinstance(check, ChangedCheck)]
    for key, globs in (
        ("may_change", [glob for glob in case.task.may_change or () if glob != "*"]),
        ("ignore", case.task.ignore),
        (
            "changed",
            [check.changed for check in of_changes if check.changed and _is_positive(check)],
        ),
    ):
        for glob in globs:
            if not _matches(glob, case, seed, columns=key == "ignore"):
                case.findings.add("lint", MATCHES_NOTHING.format(key=f"`{key}`", glob=glob), MEND_GLOB)
    case.facts.unmatched_ignores = [
        glob for glob in case.runner.suite.ignore if not _matches(glob, case, seed, columns=True)
    ]
    if thorough and not case.baseline.spoilt and case.baseline.noop and case.baseline.noop.status == "fail":
        _idle_checks(case)


def _matches(glob: str, case: Case, seed: Seed, *, columns: bool) -> bool:
    def among(records: Records) -> bool:
        return any(
            covers(glob, path)
            or (columns and any(covers(glob, f"{path}/{segment(name)}") for name in fields))
            for path, fields in records.items()
        )

    changed = {
        c.path: c.after or c.before or {} for record in case.baseline.solutions for c in record.changes
    }
    if among(changed) or among(case.baseline.written_at_start) or among(seed.records):
        return True
    # The last segment may be a column, which is no part of a record's path.
    prefix = "/".join(glob.split("/")[: store_depth(glob) + 2]).partition("*")[0]
    return not seed.whole and among(seed.below(prefix))


def _idle_checks(case: Case) -> None:
    assert case.baseline.reference
    for at, check in enumerate(case.task.checks):
        # Where nothing is to change, a check of the state guards it, and no control should fail it.
        guards = not writes(case.baseline.reference) and check.reads_state
        if _is_positive(check) and not guards and at not in case.trials.failed_checks:
            case.findings.add(
                "lint",
                f"No control made this check fail, so it may be unable to: {check.title}",
                "Make it false at the start. What must hold at the start belongs in `requires`, and what "
                "must stay is guarded by `may_change`.",
            )


def _is_positive(check: Check) -> bool:
    """Whether it asks for something to be there, and not for something to be absent."""
    if not isinstance(check, SubjectCheck):
        return False
    return any(
        name in ("contains", "matches") or (name != "not_contains" and value not in (None, False, 0, "", []))
        for name, value in check.matchers.items()
    )
