"""All that a run's dialogues say beyond their means: curves, cliffs, first faults and findings."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Protocol

from cleanstage.dialogue import metrics
from cleanstage.dialogue.curves import Cliff, Seen, cliff, curve, gather
from cleanstage.dialogue.findings import findings
from cleanstage.dialogue.record import DialogueRecord, Fault
from cleanstage.models.meter import AGENTS_OWN, ModelCall
from cleanstage.stats.clusters import Interval, cluster
from cleanstage.stats.finding import Finding
from cleanstage.stats.paired import bonett_price
from cleanstage.stats.rates import rate
from cleanstage.suite.turns import PRIORITIES, Priority


class DialogueTrial(Protocol):
    """What is read of a trial's record."""

    @property
    def id(self) -> str: ...
    @property
    def task(self) -> str: ...
    @property
    def agent(self) -> str: ...
    @property
    def status(self) -> str: ...
    @property
    def stop_reason(self) -> str | None: ...
    @property
    def model_calls(self) -> Sequence[ModelCall]: ...
    @property
    def dialogue(self) -> DialogueRecord | None: ...


@dataclass(frozen=True)
class Bucket:
    mode: str
    dialogues: int
    retention: dict[int, Interval]
    contradictions: dict[int, Interval]
    cliff: Cliff | None
    first_faults: dict[Fault, int]


@dataclass(frozen=True)
class Tier:
    """Retention of what was set before a compression and asked for after it."""

    retention: Interval
    baseline: str | None
    """An agent of the run with the same model and its full history."""
    difference: Interval
    """From the baseline, on the very same checks."""


@dataclass(frozen=True)
class AgentDialogues:
    seen: list[Seen]
    policy: str
    buckets: dict[str, Bucket]
    stability: Interval
    """The share of turns that broke no rule."""
    cost: float | None
    tokens: float | None
    """Both are means for a dialogue, summaries included."""
    compressions: int
    tiers: dict[Priority, Tier]
    findings: list[Finding]


def summarise(
    trials: Iterable[DialogueTrial], groups: Mapping[str, str | None], models: Mapping[str, str | None]
) -> dict[str, AgentDialogues]:
    """By agent. `groups` gives each task's cluster, and `models` each agent's model."""
    seen: dict[str, list[Seen]] = defaultdict(list)
    for trial in trials:
        if trial.dialogue and trial.dialogue.is_measured and trial.status in ("pass", "fail"):
            seen[trial.agent].append(_seen(trial, trial.dialogue, groups.get(trial.task)))
    full = [agent for agent, own in seen.items() if own[0].dialogue.policy == "full"]
    return {
        agent: _agent(own, next(((b, seen[b]) for b in full if models.get(b) == models.get(agent)), None))
        for agent, own in seen.items()
    }


def _seen(trial: DialogueTrial, dialogue: DialogueRecord, group: str | None) -> Seen:
    calls = [call for call in trial.model_calls if call.role in AGENTS_OWN and not call.error]
    cost = _total([call.cost for call in calls])
    tokens = _total([count for call in calls for count in (call.input_tokens, call.output_tokens)])
    passed, whole = trial.status == "pass", None if tokens is None else int(tokens)
    return Seen(trial.id, trial.task, group, passed, dialogue, trial.stop_reason, cost, whole)


def _total(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) if known and len(known) == len(values) else None


def _mean(values: Sequence[float | None]) -> float | None:
    total = _total(values)
    return None if total is None else total / len(values)


def _agent(seen: list[Seen], baseline: tuple[str, list[Seen]] | None) -> AgentDialogues:
    dialogues = [each for each in seen if each.dialogue.mode != "control"]
    names = dict.fromkeys(each.dialogue.bucket for each in dialogues)
    buckets = {name: _bucket([each for each in dialogues if each.dialogue.bucket == name]) for name in names}
    tiers = {tier: _tier(dialogues, tier, baseline) for tier in PRIORITIES}
    return AgentDialogues(
        seen=seen,
        policy=seen[0].dialogue.policy,
        buckets=buckets,
        stability=rate(gather(dialogues, _stability)),
        cost=_mean([each.cost for each in dialogues]),
        tokens=_mean([each.tokens for each in dialogues]),
        compressions=sum(len(each.dialogue.compressions) for each in dialogues),
        tiers={tier: found for tier, found in tiers.items() if found.retention.clusters},
        findings=findings(seen, {name: each.cliff for name, each in buckets.items() if each.cliff}),
    )


def _stability(dialogue: DialogueRecord) -> float | None:
    broken = {verdict.turn for verdict in dialogue.verdicts if not verdict.passed}
    return 1 - len(broken) / dialogue.turns if dialogue.verdicts else None


def _bucket(seen: list[Seen]) -> Bucket:
    faults = Counter(each.dialogue.first_fault.fault for each in seen if each.dialogue.first_fault)
    return Bucket(
        mode=" and ".join(sorted({each.dialogue.mode for each in seen})),
        dialogues=len(seen),
        retention=curve(seen, metrics.retention_curve),
        contradictions=curve(seen, metrics.contradiction_curve),
        cliff=cliff(seen, metrics.retention_curve),
        first_faults=dict(faults.most_common()),
    )


def _tier(dialogues: list[Seen], tier: Priority, baseline: tuple[str, list[Seen]] | None) -> Tier:
    name, theirs = baseline or (None, [])
    base: dict[tuple[str, str, int], list[bool]] = defaultdict(list)
    for each in theirs:
        for probe in metrics.probes(each.dialogue):
            base[each.task, probe.rule, probe.turn].append(probe.passed)
    own, differences = [], []
    for each in dialogues:
        probes = [probe for probe in metrics.compressed_probes(each.dialogue) if probe.priority == tier]
        if probes:
            own.append((each.group, each.task, fmean(probe.passed for probe in probes)))
        pairs = [(probe.passed, base[each.task, probe.rule, probe.turn]) for probe in probes]
        if gaps := [passed - fmean(others) for passed, others in pairs if others]:
            differences.append((each.group, each.task, fmean(gaps)))
    return Tier(rate(cluster(own)), name, bonett_price(cluster(differences)))


def document(agents: Mapping[str, AgentDialogues]) -> dict[str, Any]:
    """The summary as `--json` has it."""

    def points(line: Mapping[int, Interval]) -> list[dict[str, Any]]:
        return [{"turn": turn} | interval._asdict() for turn, interval in line.items()]

    return {
        name: {
            "policy": agent.policy,
            "findings": [finding._asdict() for finding in agent.findings],
            "stability": agent.stability._asdict(),
            "compressions": agent.compressions,
            "after_compression": {
                priority: {
                    "retention": tier.retention._asdict(),
                    "baseline": tier.baseline,
                    "difference": tier.difference._asdict(),
                }
                for priority, tier in agent.tiers.items()
            },
            "buckets": {
                label: {
                    "mode": bucket.mode,
                    "dialogues": bucket.dialogues,
                    "cliff": bucket.cliff._asdict() if bucket.cliff else None,
                    "first_faults": bucket.first_faults,
                    "retention": points(bucket.retention),
                    "contradictions": points(bucket.contradictions),
                }
                for label, bucket in agent.buckets.items()
            },
        }
        for name, agent in agents.items()
    }
