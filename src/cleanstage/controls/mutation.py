"""Playing a task's mutants against its checks."""

from cleanstage.controls.case import Case
from cleanstage.controls.mutants import Mutant, mutants, sample
from cleanstage.controls.results import listing
from cleanstage.controls.suggest import suggest
from cleanstage.stores.changes import Change

Outcome = tuple[bool, list[Change]]


def chosen(case: Case, most: int | None) -> list[Mutant]:
    assert case.reference
    found = mutants(case.script) if case.reference.changes else []
    drawn = sample(found, most, case.task.id)
    case.untried_mutants = len(found) - len(drawn)
    return drawn


def try_mutant(case: Case, mutant: Mutant) -> Outcome | None:
    """Whether it passed, and how its end differs. None if it ends as a right solution does."""
    assert case.reference
    record = case.play("mutant", mutant.script)
    if record is None or any(
        case.states.same(right, record) for right in [case.reference, *case.alternatives]
    ):
        return None
    return record.status == "pass", case.states.difference(case.reference, record)[:20]


def score(case: Case, mutant: Mutant, survived: bool, difference: list[Change]) -> None:
    case.mutants += not (survived and case.judged)
    case.killed += not survived
    if survived:
        where = listing([change.path for change in difference])
        detail = f"A wrong end state passes: {mutant.what}. It differs from the reference's at {where}."
        case.passed("mutant", detail, suggest(case, difference), difference)
