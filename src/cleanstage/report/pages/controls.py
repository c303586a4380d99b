"""An audit or a swap, as a page and as JUnit cases."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from cleanstage.controls.results import (
    CONTROLS,
    NOT_INDEPENDENT,
    Audit,
    Finding,
    Leak,
    Point,
    Swap,
    TaskAudit,
)
from cleanstage.report.junit import Case
from cleanstage.report.pages.figures import count
from cleanstage.report.pages.page import Block, Code, Page, Section, Table, Text, Tone
from cleanstage.runs.wording import listing
from cleanstage.stores.brief import brief
from cleanstage.stores.changes import Change, field_differences
from cleanstage.trial.record import Record

_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "not covered": "warn"}


def marks(result: Audit | Swap) -> list[str]:
    broken = result.isolation != "container"
    return [f"--isolation {result.isolation} is broken on purpose: trials share a container."] * broken


def audit_page(audit: Audit) -> Page:
    errors = sum(finding.severity == "error" for finding in audit.findings)
    counts = f"{count(errors, 'error')} and {count(len(audit.findings) - errors, 'warning')}"
    trials = sum(task.evidence.trials for task in audit.tasks if not task.cached)
    cached = sum(task.cached for task in audit.tasks)
    work = f"{count(trials, 'trial')} in {audit.seconds:.1f} s" + (
        f", {cached} from the cache" if cached else ""
    )
    outcome = "is incomplete" if audit.errors else "passes" if audit.ok else "fails"
    headline = [
        Text(NOT_INDEPENDENT, "muted"),
        *(Text(mark, "warn") for mark in marks(audit)),
        *(Text(f"The point “{point.item}” fails: {point.evidence}.", "bad") for point in _unexplained(audit)),
        Text(
            f"The audit {outcome}: {counts} in {count(len(audit.tasks), 'task')} ({work}).",
            "good" if audit.ok else "bad",
        ),
    ]
    gaps: dict[tuple[str, str], list[str]] = defaultdict(list)
    for gap in (gap for task in audit.tasks for gap in task.not_covered):
        gaps[gap.control, gap.why].append(gap.task)
    ordered = sorted(audit.findings, key=lambda finding: finding.severity)
    points: list[list[str | Text]] = [
        [point.item, Text(point.status, _TONES[point.status]), point.evidence] for point in audit.checklist
    ]
    sections = [
        Section("Tasks", [Table(["Task", "Findings", "Mutants killed"], [*map(_task_row, audit.tasks)])]),
        Section("Findings", [block for finding in ordered for block in _finding(finding)]),
        Section(
            "Not covered", [Text(f"{c} on {listing(tasks, 3)}: {why}.") for (c, why), tasks in gaps.items()]
        ),
        Section("Unscored trials", [Text(f"{e.control} on {e.task}: {e.why}", "bad") for e in audit.errors]),
        Section("Checklist", [Table(["Point", "Status", "Evidence"], points)]),
    ]
    return Page(f"Audit of {audit.suite}", headline, [section for section in sections if section.blocks])


def _unexplained(audit: Audit) -> list[Point]:
    """The points of the checklist that fail an audit which no finding fails."""
    return [] if audit.failures else [point for point in audit.checklist if point.status == "fail"]


def _task_row(task: TaskAudit) -> list[str | Text]:
    found = ", ".join(dict.fromkeys(finding.control for finding in task.findings))
    tone: Tone = "bad" if any(f.severity == "error" for f in task.findings) else "warn" if found else "good"
    score = (
        "-" if task.mutation_score is None else f"{task.killed} of {task.mutants} ({task.mutation_score:.0%})"
    )
    untried = f", {task.untried_mutants} not tried" if task.untried_mutants else ""
    if task.errors and not found:
        found, tone = "unknown: trials are unscored", "warn"
    return [task.task, Text(found or "none", tone), score + untried]


def _finding(finding: Finding) -> list[Block]:
    head = Text(
        f"{finding.severity}: {finding.control} on {finding.task}",
        "bad" if finding.severity == "error" else "warn",
    )
    return [head, Code("\n".join(f"  {line}" for line in _explained(finding)))]


def _explained(finding: Finding) -> list[str]:
    diff = [f"  {line}" for change in finding.changes[:5] for line in _diff(change)]
    more = ["  …"] * (len(finding.changes) > 5)
    return [finding.detail, *diff, *more, f"Mend: {finding.mend}"]


def _diff(change: Change) -> Iterator[str]:
    before, after = change.before, change.after
    if before is None or after is None:
        yield f"{'+' if before is None else '-'} {change.path} {brief(before or after, 120)}"
        return
    for name in change.fields():
        for place, old, new in field_differences(before, after, name):
            yield f"~ {change.path} {place}: {old} → {new}"


def audit_cases(audit: Audit) -> Iterator[Case]:
    for task in audit.tasks:
        for control in CONTROLS:
            found = [finding for finding in task.findings if finding.control == control]
            detail = "\n\n".join("\n".join(_explained(finding)) for finding in found)
            failing = [finding for finding in found if audit.strict or finding.severity == "error"]
            errors = [error.why for error in task.errors if error.control == control]
            gaps = [gap.why for gap in task.not_covered if gap.control == control]
            if errors:
                yield Case(control, task.task, "error", errors[0], "\n".join([*errors, detail]))
            elif failing:
                yield Case(control, task.task, "failure", failing[0].detail, detail)
            elif gaps:
                yield Case(control, task.task, "skipped", gaps[0], detail)
            elif control in task.controls:
                yield Case(control, task.task, "passed", detail=detail)
    for point in _unexplained(audit):
        yield Case("checklist", point.item, "failure", point.evidence, point.evidence)


def swap_page(swap: Swap) -> Page:
    work = f"{count(swap.orders, 'order')} of {count(len(swap.tasks), 'task')}, {count(swap.trials, 'trial')}"
    outcome = f"{count(len(swap.leaks), 'leak')} found" if swap.leaks else "No leak found"
    unsure = ", but some trials were unscored or had an invalid start" * bool(
        swap.errors or swap.invalid_starts
    )
    headline = [Text(note, "warn") for note in swap.notes + marks(swap)]
    if swap.random:
        headline.append(Text(f"Varied, but not with the order: {listing(swap.random)}.", "muted"))
    headline.append(Text(f"{outcome} in {work}{unsure}.", "good" if swap.ok else "bad"))
    # One polluter spoils the start of every later trial alike, which takes one row to say.
    alike: dict[tuple[str, str, str], list[Leak]] = defaultdict(list)
    for leak in swap.leaks:
        alike[leak.polluter, leak.effect, listing(leak.paths, 6)].append(leak)
    rows: list[list[str | Text]] = [
        [
            polluter,
            listing([leak.victim for leak in leaks], 3),
            Text(effect, "bad"),
            paths or "none that is tracked",
        ]
        for (polluter, effect, paths), leaks in alike.items()
    ]
    told = [
        Text(f"{leak.victim} after {leak.polluter}: {leak.detail}") for leak in swap.leaks if _flips(leak)
    ]
    sections = [
        Section(
            "Leaks", [Table(["Polluter", "Victim", "Effect", "Leaked paths"], rows), *told[:20]] * bool(rows)
        ),
        Section(
            "Invalid starts", [Text(f"{task}: {why}", "bad") for task, why in swap.invalid_starts.items()]
        ),
        Section("Unscored trials", [Text(f"{trial}: {why}", "bad") for trial, why in swap.errors.items()]),
    ]
    title = f"Swap of {' and '.join(swap.agents)} on {swap.suite}"
    return Page(title, headline, [section for section in sections if section.blocks])


def _flips(leak: Leak) -> bool:
    return leak.effect != "changed start"


def swap_cases(swap: Swap) -> Iterator[Case]:
    planned = [(agent, task) for agent in swap.agents for task in swap.tasks]
    # The no-op that watches an external service can be a victim too.
    watches = [
        ("noop", task) for task in swap.tasks if any(leak.victim == f"noop/{task}" for leak in swap.leaks)
    ]
    for agent, task in dict.fromkeys(planned + watches):
        name = f"{agent}/{task}"
        faults = [
            f"{leak.effect} after {leak.polluter}: {', '.join(leak.paths)}. {leak.detail}"
            for leak in swap.leaks
            if leak.victim == name
        ]
        faults += filter(None, [swap.invalid_starts.get(task)])
        if error := swap.errors.get(name) or swap.errors.get(f"noop/{task}"):
            yield Case(agent, task, "error", error)
        elif faults:
            yield Case(agent, task, "failure", faults[0], "\n".join(faults))
        else:
            yield Case(agent, task)


def open_controls(path: Path) -> tuple[Page, list[Record]] | None:
    """The page and the trials of an audit's or a swap's folder, or None for any other."""
    from cleanstage.controls.folder import read_folder

    if (found := read_folder(path)) is None:
        return None
    result, records = found
    return audit_page(result) if isinstance(result, Audit) else swap_page(result), records
