"""What a run's long contexts say: accuracy over the grid, the three lengths, and where the time went."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import median
from typing import Any, NamedTuple, Protocol

from cleanstage.longcontext.findings import findings
from cleanstage.longcontext.record import NeedleRecord
from cleanstage.longcontext.seen import Seen, accuracy, by, hit_rate, stated_lengths
from cleanstage.models.meter import ModelCall
from cleanstage.stats.clusters import Interval
from cleanstage.stats.finding import Finding

ALL = "all"
NOT_UNDERSTANDING = (
    "Finding planted lines in synthetic text is not understanding: "
    "read these lengths as an upper limit for real work."
)


class NeedleTrial(Protocol):
    """What is read of a trial's record."""

    @property
    def task(self) -> str: ...
    @property
    def agent(self) -> str: ...
    @property
    def stop_reason(self) -> str | None: ...
    @property
    def model_calls(self) -> Sequence[ModelCall]: ...
    @property
    def needle(self) -> NeedleRecord | None: ...


class Lengths(NamedTuple):
    """Each is the longest tested at which it and all shorter ones hold. None: not even the shortest.

    They are in the server's tokens, where it counts them.
    """

    kept: int | None
    kept_by_lower_bound: int | None
    within_budget: int | None


class AtLength(NamedTuple):
    """The times are medians, of successful replies alone."""

    tokens: float
    counted_by: str
    """server, tokenizer or estimate."""
    accuracy: Interval
    abstention: Interval
    cut: int
    refused: int
    seconds: float | None
    first_token_seconds: float | None
    cached_share: float | None
    first_token_uncached_seconds: float | None
    """Of the replies with less than a tenth of their input in the cache."""
    decoding_seconds: float | None


@dataclass(frozen=True)
class AgentNeedles:
    claimed: int | None
    threshold: float
    latency_budget: float | None
    grids: dict[str, dict[int, dict[int | None, Interval]]]
    """Accuracy by family, length and position. The position None is the evidence-absent control."""
    lengths: dict[str, Lengths]
    """For `ALL`, and for each family."""
    at_length: dict[int, AtLength]
    stated: dict[int, int]
    """Each length that was asked for, in the server's tokens where it counts them."""
    findings: list[Finding]


def summarise(trials: Iterable[NeedleTrial], groups: Mapping[str, str | None]) -> dict[str, AgentNeedles]:
    """By agent. `groups` gives each task's cluster."""
    seen: dict[str, list[Seen]] = defaultdict(list)
    for trial in trials:
        if trial.needle and trial.needle.outcome:
            calls = [call for call in trial.model_calls if call.role == "agent" and not call.error]
            group = groups.get(trial.task)
            seen[trial.agent].append(Seen(trial.task, group, trial.needle, calls, trial.stop_reason))
    return {agent: _agent(own) for agent, own in seen.items()}


def _agent(seen: list[Seen]) -> AgentNeedles:
    families = by(seen, lambda needle: needle.family)
    threshold = max(each.needle.threshold for each in seen)
    budget = min((each.needle.latency_budget for each in seen if each.needle.latency_budget), default=None)
    parts = ({ALL: seen} if len(families) > 1 else {}) | families
    stated = stated_lengths(seen)
    lengths = {name: _lengths(own, stated, threshold, budget) for name, own in parts.items()}
    return AgentNeedles(
        claimed=seen[0].needle.claimed_length,
        threshold=threshold,
        latency_budget=budget,
        grids={
            family: {
                length: {at: accuracy(cell) for at, cell in by(row, lambda needle: needle.position).items()}
                for length, row in _by_length(own).items()
            }
            for family, own in families.items()
        },
        lengths=lengths,
        at_length={length: _at_length(own) for length, own in _by_length(seen).items()},
        stated=stated,
        findings=findings(seen, threshold),
    )


def _by_length(seen: Sequence[Seen]) -> dict[int, list[Seen]]:
    return dict(sorted(by(seen, lambda needle: needle.length).items()))


def _lengths(seen: list[Seen], stated: Mapping[int, int], threshold: float, budget: float | None) -> Lengths:
    rows = _by_length(seen)
    # A context that was cut or refused is no miss, but neither is it a length at which quality is kept.
    rates = {length: hit_rate(each for each in row if each.has_evidence) for length, row in rows.items()}
    times = {length: _seconds(row) for length, row in rows.items()}

    def longest(values: Mapping[int, float | None], low: float, high: float) -> int | None:
        def holds(length: int) -> bool:
            return (value := values[length]) is not None and low - 1e-9 <= value <= high

        return max((stated[length] for length in takewhile(holds, values)), default=None)

    return Lengths(
        longest({length: each.estimate for length, each in rates.items()}, threshold, 1),
        longest({length: each.low for length, each in rates.items()}, threshold, 1),
        None if budget is None else longest(times, 0, budget),
    )


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _seconds(seen: Sequence[Seen]) -> float | None:
    return _median(sum(call.seconds for call in each.calls) for each in seen if each.read and each.calls)


def _cached_share(call: ModelCall) -> float | None:
    return (
        call.cached_tokens / call.input_tokens
        if call.cached_tokens is not None and call.input_tokens
        else None
    )


def _at_length(seen: list[Seen]) -> AtLength:
    firsts = [each.calls[0] for each in seen if each.read and each.calls]
    served = _median(each.needle.served_tokens or None for each in seen if each.read)
    shares = [(call, share) for call in firsts if (share := _cached_share(call)) is not None]
    return AtLength(
        tokens=served or median(each.needle.tokens for each in seen),
        counted_by="server" if served else seen[0].needle.counted_by,
        accuracy=accuracy(each for each in seen if each.has_evidence),
        abstention=accuracy(each for each in seen if not each.has_evidence),
        cut=sum(each.needle.outcome == "cut" for each in seen),
        refused=sum(each.needle.outcome == "refused" for each in seen),
        seconds=_seconds(seen),
        first_token_seconds=_median(call.first_token_seconds for call in firsts),
        cached_share=sum(share for _, share in shares) / len(shares) if shares else None,
        first_token_uncached_seconds=_median(
            call.first_token_seconds for call, share in shares if share < 0.1
        ),
        decoding_seconds=_median(call.decoding_seconds for call in firsts),
    )


def document(agents: Mapping[str, AgentNeedles]) -> dict[str, Any]:
    """The summary as `--json` has it."""
    return {
        name: {
            "note": NOT_UNDERSTANDING,
            "findings": [finding._asdict() for finding in agent.findings],
            "claimed": agent.claimed,
            "threshold": agent.threshold,
            "latency_budget": agent.latency_budget,
            "lengths": {family: lengths._asdict() for family, lengths in agent.lengths.items()},
            "by_length": [
                {"length": length}
                | row._asdict()
                | {"accuracy": row.accuracy._asdict(), "abstention": row.abstention._asdict()}
                for length, row in agent.at_length.items()
            ],
            "cells": [
                {"family": family, "length": length, "position": position} | interval._asdict()
                for family, grid in agent.grids.items()
                for length, row in grid.items()
                for position, interval in row.items()
            ],
        }
        for name, agent in agents.items()
    }
