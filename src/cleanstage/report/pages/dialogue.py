"""The report's part on dialogues. The run's table of metrics has all of them; here are the main ones."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import product

from cleanstage.dialogue.measures import CONTROL, measures_of
from cleanstage.dialogue.record import FAULTS
from cleanstage.dialogue.summary import AgentDialogues, Bucket, summarise
from cleanstage.report.pages.figures import as_text, count, p_value, percent
from cleanstage.report.pages.page import Block, Cell, Chart, Estimate, Point, Section, Series, Table, Text
from cleanstage.report.text import clipped
from cleanstage.runs.folder import Run
from cleanstage.stats.clusters import Interval, cluster
from cleanstage.stats.rates import rate

_MOST_FAULTS = 200
_MAIN = (
    "retention",
    "correction_following",
    "contradiction_rate",
    "final_success",
    "reference_resolution",
    "refusal_consistency",
    CONTROL,
)
_SEQUENCES = (
    "In a sequence, several chats share one container and its memory. The whole sequence is one trial, "
    "and the next starts from the seed."
)


def summary_of(run: Run) -> dict[str, AgentDialogues]:
    groups = {name: task.group for name, task in run.manifest.tasks.items()}
    return summarise(run.trials, groups, {name: agent.model for name, agent in run.manifest.agents.items()})


def sections(run: Run) -> list[Section]:
    if all(task.shape == "single" for task in run.manifest.tasks.values()):
        return []
    agents = summary_of(run)
    if not any(agent.buckets for agent in agents.values()):
        return []
    found = [
        Section(
            "Dialogues", [*_findings(agents), *_buckets(agents), *_main_metrics(agents), *_charts(agents)]
        )
    ]
    if any(agent.compressions for agent in agents.values()):
        found.append(Section("Retention after compression", list(_compression(agents))))
    if faults := list(_first_faults(agents)):
        blocks: list[Block] = [Table(["Agent", "Task", "Turn", "How", "Detail"], faults[:_MOST_FAULTS])]
        if len(faults) > _MOST_FAULTS:
            blocks.append(Text(f"The other {len(faults) - _MOST_FAULTS:,} are in the records.", "muted"))
        found.append(Section("Where each dialogue first went wrong", blocks, detail=True))
    return found


def _findings(agents: Mapping[str, AgentDialogues]) -> Iterator[Text]:
    for name, agent in agents.items():
        yield from (Text(f"{name}: {finding.text}", "warn") for finding in agent.findings)
        if not agent.findings:
            clean = all(each.passed for each in agent.seen)
            rest = "" if clean else " Its failures are those of checks, not of rules."
            yield Text(f"{name}: no cliff and no finding.{rest}", "good" if clean else "plain")


def _buckets(agents: Mapping[str, AgentDialogues]) -> Iterator[Block]:
    rows: list[list[Cell]] = [
        [name, label, bucket.mode, agent.policy, str(bucket.dialogues), _cliff(bucket), _usual(bucket)]
        for name, agent in agents.items()
        for label, bucket in agent.buckets.items()
    ]
    yield Table(["Agent", "Bucket", "Mode", "Context", "Trials", "Cliff", "Usual first fault"], rows)
    if any("sequence" in bucket.mode for agent in agents.values() for bucket in agent.buckets.values()):
        yield Text(_SEQUENCES, "muted")


def _main_metrics(agents: Mapping[str, AgentDialogues]) -> Iterator[Table]:
    values: dict[tuple[str, str, str | None], list[tuple[str | None, str, float]]] = defaultdict(list)
    for name, agent in agents.items():
        for each in agent.seen:
            for measure in measures_of(each.dialogue, each.passed):
                values[measure.name, name, measure.bucket].append((each.group, each.task, measure.value))
    labels = list(dict.fromkeys(label for agent in agents.values() for label in agent.buckets))
    rows: list[list[Cell]] = []
    for metric, name in product(_MAIN, agents):
        rates = [rate(cluster(values[metric, name, label])) for label in labels]
        if any(each.clusters for each in rates):
            rows.append([metric, name, *(as_text(Estimate(each)) if each.clusters else "" for each in rates)])
    if rows:
        yield Table(["Metric [95%]", "Agent", *labels], rows)


def _cliff(bucket: Bucket) -> Cell:
    if cliff := bucket.cliff:
        fall = f"{percent(cliff.before)} to {percent(cliff.after)}"
        return Text(f"turn {cliff.turn}: {fall}, {p_value(cliff.p)}", "bad")
    if len(bucket.retention) < 2:
        return Text("n/a", "muted")
    clusters = max(point.clusters for point in bucket.retention.values())
    # Even if every dialogue fell at once, the adjusted p could not reach .05.
    too_few = (len(bucket.retention) - 1) / 2 ** min(clusters, 60) > 0.05
    return Text("too few dialogues to tell", "muted") if too_few else "none found"


def _usual(bucket: Bucket) -> str:
    return next((f"{FAULTS[fault]} ({times})" for fault, times in bucket.first_faults.items()), "none")


def _points(line: Mapping[int, Interval]) -> list[Point]:
    return [Point(turn, point.estimate or 0, point.low, point.high) for turn, point in line.items()]


def _charts(agents: Mapping[str, AgentDialogues]) -> Iterator[Chart]:
    for label in dict.fromkeys(label for agent in agents.values() for label in agent.buckets):
        own = {name: agent.buckets[label] for name, agent in agents.items() if label in agent.buckets}
        if all(len(bucket.retention) < 2 for bucket in own.values()):
            continue
        kept = [
            Series(name, _points(bucket.retention), [(bucket.cliff.turn, "cliff")] if bucket.cliff else [])
            for name, bucket in own.items()
        ]
        yield Chart(f"Retention against turn: {label}", "turn", "retention", kept)
        broken = [Series(name, _points(bucket.contradictions)) for name, bucket in own.items()]
        yield Chart(f"Contradictions against turn: {label}", "turn", "turns that contradict", broken)

    costs = {name: agent.cost for name, agent in agents.items() if agent.tokens is not None}
    priced = all(cost is not None for cost in costs.values())
    points = [
        Series(name, [Point(spent, agent.stability.estimate, agent.stability.low, agent.stability.high)])
        for name, agent in agents.items()
        if (spent := agent.cost if priced else agent.tokens) is not None
        and agent.stability.estimate is not None
    ]
    if points:
        unit = "dollars a dialogue" if priced else "tokens a dialogue"
        yield Chart("Stability against cost", unit, "turns that broke no rule", points, lines=False)


def _compression(agents: Mapping[str, AgentDialogues]) -> Iterator[Block]:
    rows: list[list[Cell]] = [
        [
            name,
            f"{agent.policy}, {count(agent.compressions, 'compression')}",
            priority,
            Estimate(tier.retention),
            tier.baseline or "none in this run",
            Estimate(tier.difference, "difference") if tier.baseline else "",
        ]
        for name, agent in agents.items()
        for priority, tier in agent.tiers.items()
    ]
    yield Table(["Agent", "Context", "Priority", "Retention", "Uncompressed", "Difference"], rows)
    yield Text(
        "These are the checks of rules that were set in a turn that was compressed before they were made. "
        "An agent with the same model and its full history is paired on the same checks.",
        "muted",
    )


def _first_faults(agents: Mapping[str, AgentDialogues]) -> Iterator[list[Cell]]:
    for name, agent in agents.items():
        for each in agent.seen:
            if (fault := each.dialogue.first_fault) and each.dialogue.mode != "control":
                detail = clipped(f"{fault.rule}: {fault.detail}", 160)
                yield [name, Text(each.task, trial=each.trial), str(fault.turn), FAULTS[fault.fault], detail]
