"""A comparison as a page, and as JUnit's cases."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from cleanstage.report.junit import Case
from cleanstage.report.pages.figures import (
    count,
    estimate_parts,
    money,
    number,
    p_alone,
    p_value,
    percent,
    points,
    seconds,
)
from cleanstage.report.pages.page import Block, Cell, Estimate, Page, Section, Table, Text, Tone
from cleanstage.report.pages.run import condition_case, conditions_table
from cleanstage.report.text import clipped
from cleanstage.results.compare import Comparison, Side
from cleanstage.results.slices import Slice

_TONES: dict[str, Tone] = {
    "better": "good",
    "pass": "good",
    "worse": "bad",
    "regressed": "bad",
    "inconclusive": "warn",
    "not_established": "plain",
}


def side_names(comparison: Comparison) -> tuple[str, str]:
    """The shortest names that tell the two apart."""
    old, new = comparison.old, comparison.new
    if old.run.dir == new.run.dir:
        return old.agent, new.agent
    if old.run.dir.name == new.run.dir.name:
        return f"{old.run.dir}:{old.agent}", f"{new.run.dir}:{new.agent}"
    return f"{old.run.dir.name}:{old.agent}", f"{new.run.dir.name}:{new.agent}"


def comparison_page(comparison: Comparison) -> Page:
    old, new = side_names(comparison)
    left_out = [[task, why] for task, why in comparison.left_out.items()]
    others = comparison.other_metrics
    sections = [
        Section("Paired difference", _slices(comparison)),
        Section("Cost ceiling", [conditions_table(comparison.costs)] if comparison.costs else []),
        Section("Other metrics (exploratory)", [_slice_table("Metric", others)] if others else []),
        Section("Tasks that moved", _moves(comparison)),
        Section("Stability and cost", _sides(comparison)),
        Section("What differs", _settings(comparison)),
        Section("Left out", [Table(["Task", "Why"], left_out)] if left_out else []),
    ]
    title = f"{comparison.new.run.manifest.suite.name}: {old} → {new}"
    return Page(title, list(_headline(comparison)), [each for each in sections if each.blocks])


def comparison_cases(comparison: Comparison, *, warn_if_inconclusive: bool = False) -> Iterator[Case]:
    """A case fails only where the exit code does."""
    summary = " ".join(text.text for text in _verdict(comparison))
    if comparison.unscored:
        yield Case(
            "compare", "every trial is scored", "error", f"{count(comparison.unscored, 'trial')} unscored"
        )
    lenient = warn_if_inconclusive and comparison.verdict == "inconclusive"
    if lenient or comparison.verdict in ("regressed", "worse", "inconclusive"):
        yield Case("compare", "verdict", "skipped" if lenient else "failure", summary)
    else:
        yield Case("compare", "verdict", "passed", summary)
    for each in comparison.slices:
        if each.margin is not None:
            soft = lenient or (warn_if_inconclusive and each.verdict == "inconclusive")
            message = f"{each.verdict}: {_sentence(each)}"
            yield Case(
                "gate",
                f"slice {each.name}",
                "passed" if each.verdict == "pass" else "skipped" if soft else "failure",
                message,
            )
    for case in map(condition_case, comparison.costs):
        yield case._replace(outcome="skipped") if lenient and case.outcome == "error" else case


def _difference(each: Slice) -> Estimate:
    return Estimate(each.difference, "difference" if each.share else "number")


def _sentence(each: Slice) -> str:
    estimate, bounds = estimate_parts(_difference(each))
    if not each.tasks:
        return "no task has a value on both sides"
    return f"{estimate}{' points' if each.share else ''} {bounds}, {p_value(each.p_value)}"


def _headline(comparison: Comparison) -> Iterator[Text]:
    yield from (Text(mark, "bad") for mark in comparison.marks)
    yield from (Text(warning, "warn") for warning in comparison.warnings)
    if comparison.left_out:
        yield Text(
            f"Left out: {count(len(comparison.left_out), 'task')} that differed between the runs.", "warn"
        )
    if comparison.unpaired:
        text = (
            f"Not in the difference: {count(len(comparison.unpaired), 'task')} with a value on one side only"
        )
        yield Text(f"{text}, such as {comparison.unpaired[0]}.", "warn")
    if not comparison.equal_budget:
        names = ", ".join(setting.name for setting in comparison.settings if setting.is_budget)
        yield Text(f"Not an equal-budget comparison: {names}.", "warn")
    if comparison.unscored:
        text = f"{count(comparison.unscored, 'trial')} could not be scored."
        if (reach := comparison.unscored_range) and comparison.whole.share:
            text += (
                f" They leave the difference anywhere from {points(reach[0])} to {points(reach[1])} points."
            )
            text += " A verdict is given only if it holds at both ends."
        yield Text(text, "warn")
    if comparison.verdict == "not_established" and comparison.regressed:
        yield Text("Without a `gate.margin`, only an established loss fails this comparison.", "muted")
    yield from _verdict(comparison)


def _verdict(comparison: Comparison) -> Iterator[Text]:
    whole, verdict = comparison.whole, comparison.verdict
    metric = whole.metric.replace("_", " ")
    moved = f"{len(comparison.improved)} improved and {len(comparison.regressed)} regressed"
    yield Text(
        f"Verdict: {verdict.replace('_', ' ')}. Difference in {metric}: {_sentence(whole)}. "
        f"Of {count(whole.tasks, 'task')}, {moved}.",
        "strong" if verdict == "not_established" else _TONES[verdict],
    )
    for each in comparison.slices:
        if each.blamed:
            yield Text(f"The slice {each.name} regressed: {_sentence(each)}.", "bad")
        elif verdict == "inconclusive" and each.verdict == "inconclusive":
            text = f"The slice {each.name} is not shown to be within its margin: {_sentence(each)}."
            yield Text(text + _settling(each), "warn")
    for cost in comparison.costs:
        if not cost.held:
            yield Text(f"{cost.name}: {cost.detail}.", "warn" if cost.held is None else "bad")
    if verdict == "not_established":
        yield Text("That is no proof that they are the same." + _settling(whole), "muted")


def _settling(each: Slice) -> str:
    if each.tasks_needed is None:
        return ""
    needed = each.tasks_needed if each.tasks_needed < 1000 else int(float(f"{each.tasks_needed:.2g}"))
    return f" About {needed:,} tasks like these {each.tasks:,} would settle it."


def _slice_table(heading: str, slices: Sequence[Slice], *, gated: bool = False) -> Table:
    rows: list[list[Cell]] = []
    for each in slices:
        write = percent if each.share else number
        words = each.verdict.replace("_", " ")
        result = Text(words, _TONES[each.verdict])
        if each.margin is None and (heading == "Metric" or each is not slices[0]):
            result = Text(f"{words} (exploratory)", "muted")
        row: list[Cell] = [each.metric if heading == "Metric" else each.name, f"{each.tasks:,}"]
        row += [write(each.old.estimate), write(each.new.estimate), _difference(each), p_alone(each.p_value)]
        if gated and each.margin is not None:
            row += [number(each.margin * 100 if each.share else each.margin), p_alone(each.p_worse)]
        elif gated:
            row += ["", ""]
        rows.append([*row, result])
    head = [heading, "Tasks", "Old", "New", "Difference [95%]", "p"]
    return Table([*head, *(["Margin", "Holm p"] if gated else []), "Result"], rows)


def _slices(comparison: Comparison) -> list[Block]:
    whole = comparison.whole
    method = "Bonett–Price" if comparison.method == "bonett-price" else "Student's"
    note = f"{method} interval and a sign-flip test, on {count(whole.difference.clusters, 'cluster')}."
    note += " Differences and margins are in points." if whole.share else ""
    note += " Lower is better." if whole.lower_is_better else ""
    note += " Holm p is one-sided, for a loss." if whole.margin is not None else ""
    if any(each.margin is None for each in comparison.slices[1:]):
        note += " Exploratory slices were not named before the run, and their p is not adjusted."
    return [_slice_table("Slice", comparison.slices, gated=whole.margin is not None), Text(note, "muted")]


def _moves(comparison: Comparison) -> list[Block]:
    write = percent if comparison.whole.share else number
    rows: list[list[Cell]] = []
    ways = (Text("regressed", "bad"), comparison.regressed), (Text("improved", "good"), comparison.improved)
    for way, moves in ways:
        alike = defaultdict(list)
        for move in moves:
            alike[f"{write(move.old)} → {write(move.new)}"].append(move.task)
        rows += [[way, change, ", ".join(tasks)] for change, tasks in alike.items()]
    return [Table(["Moved", "Old → new", "Tasks"], rows)] if rows else []


def _sides(comparison: Comparison) -> list[Block]:
    sides = comparison.old, comparison.new
    k = max(set.intersection(*({each.k for each in side.summary.pass_k} for side in sides)), default=0)
    paid = any(side.summary.overall.latency_median is not None for side in sides)

    def facts(side: Side) -> dict[str, Cell]:
        summary, tally = side.summary, side.summary.overall
        found: dict[str, Cell] = {"Pass rate [95%]": Estimate(tally.rate)}
        found["Passed"] = f"{tally.passed:,} of {tally.trials:,}"
        if k > 1:
            found[f"pass^{k}"] = Estimate(next(each.pass_hat_k for each in summary.pass_k if each.k == k))
            found["Flaky tasks"] = str(len(summary.flaky))
        found["Stopped"] = ", ".join(f"{n} {reason}" for reason, n in summary.stop_reasons.items()) or "0"
        if paid:
            found |= {
                "Cost a trial": money(tally.cost_per_trial),
                "Median reply": seconds(tally.latency_median),
            }
        return found

    old, new = map(facts, sides)
    notes = [f"Added cost: {money(comparison.added_cost)} a trial."] if paid else []
    notes += [] if k > 1 else ["Stability is unknown with one repeat."]
    table = Table(["Side", *old], [["old", *old.values()], ["new", *new.values()]])
    return [table, *([Text(" ".join(notes), "muted")] if notes else [])]


def shown(value: Any) -> str:
    """A manifest's value."""
    if value is None:
        return "not set"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _settings(comparison: Comparison) -> list[Block]:
    rows = [
        [each.name, clipped(shown(each.old), 120), clipped(shown(each.new), 120)]
        for each in comparison.settings
    ]
    budget = (
        "Equal budget: both had the same limits." if comparison.equal_budget else "The budgets are not equal."
    )
    if not rows:
        return [Text(f"The manifests differ in nothing. {budget}", "muted")]
    return [Table(["Setting", "Old", "New"], rows), Text(budget, "muted")]
