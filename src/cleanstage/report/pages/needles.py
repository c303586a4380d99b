"""The report's part on long contexts."""

from collections.abc import Iterator, Mapping

from cleanstage.longcontext.summary import NOT_UNDERSTANDING, AgentNeedles, summarise
from cleanstage.report.pages.figures import percent, seconds
from cleanstage.report.pages.page import Block, Cell, Estimate, HeatMap, Section, Table, Text
from cleanstage.runs.folder import Run


def summary_of(run: Run) -> dict[str, AgentNeedles]:
    return summarise(run.trials, {name: task.group for name, task in run.manifest.tasks.items()})


def sections(run: Run) -> list[Section]:
    if not (agents := summary_of(run)):
        return []
    found = [
        Section("Long context", [*_findings(agents), *_lengths(agents), _by_length(agents)]),
        Section("Accuracy by length and position", list(_heat_maps(agents))),
    ]
    if any(row.seconds is not None for agent in agents.values() for row in agent.at_length.values()):
        found.append(Section("Time by length", list(_times(agents))))
    return found


def _findings(agents: Mapping[str, AgentNeedles]) -> Iterator[Text]:
    for name, agent in agents.items():
        yield from (Text(f"{name}: {finding.text}", "warn") for finding in agent.findings)
        if not agent.findings:
            yield Text(f"{name}: no finding.", "good")
    yield Text(NOT_UNDERSTANDING, "muted")


def _lengths(agents: Mapping[str, AgentNeedles]) -> Iterator[Block]:
    def written(length: int | None, agent: AgentNeedles) -> str:
        if length is None:
            return "at no tested length"
        return f"{length:,}{' (longest tested)' if length == max(agent.stated.values()) else ''}"

    rows: list[list[Cell]] = [
        [
            name,
            family,
            f"{agent.claimed:,}" if agent.claimed else "not stated",
            written(lengths.kept, agent),
            written(lengths.kept_by_lower_bound, agent),
            written(lengths.within_budget, agent) if agent.latency_budget else "no budget set",
        ]
        for name, agent in agents.items()
        for family, lengths in agent.lengths.items()
    ]
    yield Table(
        ["Agent", "Family", "Claimed", "Quality kept", "By lower bound", "Within latency budget"], rows
    )
    first = next(iter(agents.values()))
    budget = f" The latency budget is {seconds(first.latency_budget)}." if first.latency_budget else ""
    yield Text(
        f"Quality is kept up to the longest length at which it and all shorter ones reach "
        f"{percent(first.threshold)}. The lower bound needs many samples to get there.{budget}",
        "muted",
    )


def _by_length(agents: Mapping[str, AgentNeedles]) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            f"{length:,}",
            f"{row.tokens:,.0f} ({row.counted_by})",
            Estimate(row.accuracy) if row.accuracy.clusters else "n/a",
            Estimate(row.abstention) if row.abstention.clusters else "n/a",
            Text(str(row.cut), "bad" if row.cut else "plain"),
            Text(str(row.refused), "bad" if row.refused else "plain"),
        ]
        for name, agent in agents.items()
        for length, row in agent.at_length.items()
    ]
    return Table(["Agent", "Asked for", "Tokens", "Accuracy", "Said none if absent", "Cut", "Refused"], rows)


def _heat_maps(agents: Mapping[str, AgentNeedles]) -> Iterator[Block]:
    for name, agent in agents.items():
        for family, grid in agent.grids.items():
            places = sorted({at for row in grid.values() for at in row}, key=lambda at: (at is None, at))
            yield HeatMap(
                f"{name}: {family}",
                "position of the evidence",
                "tokens",
                ["absent" if at is None else f"{at}%" for at in places],
                [f"{agent.stated[length]:,}" for length in grid],
                [[row[at].estimate if at in row else None for at in places] for row in grid.values()],
            )
    yield Text(
        "A cell without a rate was not read whole: its contexts were cut, refused or not run.", "muted"
    )


def _times(agents: Mapping[str, AgentNeedles]) -> Iterator[Block]:
    rows: list[list[Cell]] = [
        [
            name,
            f"{agent.stated[length]:,}",
            seconds(row.seconds),
            seconds(row.first_token_seconds),
            seconds(row.first_token_uncached_seconds),
            percent(row.cached_share),
            seconds(row.decoding_seconds),
        ]
        for name, agent in agents.items()
        for length, row in agent.at_length.items()
    ]
    head = [
        "Agent",
        "Length",
        "Reply",
        "First token",
        "First token, uncached",
        "Input from cache",
        "Decoding",
    ]
    yield Table(head, rows)
    yield Text(
        "Times are medians of successful replies. The first token is timed only for an agent with "
        "`stream: true`, or a server that reports it.",
        "muted",
    )
