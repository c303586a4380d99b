"""Lint: what the other controls' trials show to be missing or idle in a task."""

from cleanstage.checks.evaluate import name_of
from cleanstage.controls.basic import changes_something
from cleanstage.controls.case import Case
from cleanstage.controls.seed import Records, Seed
from cleanstage.controls.suggest import may_change_line
from cleanstage.guest.paths import segment
from cleanstage.stores.globs import covers
from cleanstage.suite.checks import Check


def lint(case: Case, seed: Seed, *, thorough: bool) -> None:
    """`thorough` says that all the controls ran that could have made a check fail."""
    case.ran("lint")
    if case.task.may_change is None:
        line = (
            may_change_line(case) if case.reference else "`may_change`, with the paths that the task changes"
        )
        case.find(
            "lint", "There is no `may_change`, so an agent may damage anything unchecked.", f"Add {line}"
        )
    if case.reference is None:
        return
    for key, globs in (
        ("may_change", case.task.may_change or []),
        ("ignore", case.ignore),
        ("changed", [check.changed for check in case.task.checks if check.changed and _is_positive(check)]),
    ):
        for glob in globs:
            shared = key == "ignore" and glob not in case.task.ignore
            if not (shared and _could_match(glob, seed)) and not _matches(
                glob, case, seed, columns=key == "ignore"
            ):
                case.find(
                    "lint",
                    f"`{key}` names {glob}, which matches nothing in the seed or the reference's changes.",
                    "Correct it, or remove it. `cleanstage show` prints the paths of a trial's changes.",
                )
    if thorough and not case.spoilt and case.noop and case.noop.status == "fail":
        _idle_checks(case)


def _matches(glob: str, case: Case, seed: Seed, *, columns: bool) -> bool:
    def among(records: Records) -> bool:
        return any(
            covers(glob, path)
            or (columns and any(covers(glob, f"{path}/{segment(name)}") for name in fields))
            for path, fields in records.items()
        )

    assert case.reference
    changed = {change.path: change.after or change.before or {} for change in case.reference.changes}
    if among(changed) or among(seed.records):
        return True
    # The last segment may be a column, which is no part of a record's path.
    prefix = "/".join(glob.split("/")[: 4 if glob.startswith("sqlite/") else 3]).partition("*")[0]
    return not seed.whole and among(seed.below(prefix))


def _could_match(glob: str, seed: Seed) -> bool:
    """Whether another task's reference might. The suite's own globs need not fit every task."""
    store, *rest = glob.rstrip("/").split("/")
    if store not in ("postgres", "sqlite"):
        return True
    depth = 2 if store == "sqlite" else 1
    table = "/".join([store, *rest[:depth]])
    schema = "/".join([store, *rest[: depth - 1], "@schema", *rest[depth - 1 : depth]])
    has_rows = any(covers(table, path) for path in seed.records)
    return not has_rows and any(covers(schema, path) for path in seed.records)


def _idle_checks(case: Case) -> None:
    for at, check in enumerate(case.task.checks):
        # Where nothing is to change, a check of the state guards it, and no control should fail it.
        guards = not changes_something(case) and check.kind not in ("reply", "called")
        if _is_positive(check) and not guards and at not in case.failed_checks:
            case.find(
                "lint",
                f"No control made this check fail, so it may be unable to: {name_of(check)}",
                "Make it false at the start. What must hold at the start belongs in `requires`, and what "
                "must stay is guarded by `may_change`.",
            )


def _is_positive(check: Check) -> bool:
    """Whether it asks for something to be there, and not for something to be absent."""
    return any(
        name in ("contains", "matches") or (name != "not_contains" and value not in (None, False, 0, "", []))
        for name, value in check.matchers.items()
    )
