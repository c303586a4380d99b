"""No gate can be met by failing, crashing or going unscored."""

import random
from pathlib import Path

import pytest

from cleanstage.models.meter import ModelCall
from cleanstage.results.compare import compare
from cleanstage.results.summary import summarise
from cleanstage.runs.folder import Run
from cleanstage.runs.manifest import Manifest
from tests.support.runs import record

TURNS = 4
FLOORS = ["retention", "final_success", "needle_accuracy"]
CEILINGS = ["forgetting", "contradiction_rate", "cliff_drop", "context_rejected"]
WORSE = ["wrong", "crash", "env_error", "scorer_error", "not_run"]


class InMemory(Run):
    def __init__(self, records, **manifest):
        self.records = {each.id: each for each in records}
        facts = {
            "run_id": "r",
            "suite": {"name": "s"},
            "tasks": {each.task: {} for each in records},
            "agents": {"a": {}},
            "trials": [each.model_dump(include={"id", "task", "agent", "repeat"}) for each in records],
        }
        super().__init__(Path("nowhere"), Manifest.model_validate(facts | manifest))

    def last(self, trial):
        return self.records[trial.id]


def trial(task, ending, *, at=2, repeat=1, cost=0.1):
    """A dialogue, or a search for a needle. `at` is the turn in which it goes wrong."""
    if ending not in ("pass", "wrong", "crash"):
        return record(task, ending, repeat=repeat)
    fields = {
        "stop_reason": "agent_error" if ending == "crash" else "done",
        "model_calls": [ModelCall(model="m", cost=cost)],
    }
    if task.startswith("needle"):
        outcome = {"pass": "hit", "wrong": "miss", "crash": "refused"}[ending]
        sizes = dict.fromkeys(("length", "tokens", "fewest_tokens", "position"), 9)
        fields["needle"] = {"family": "one", "counted_by": "estimate", "outcome": outcome} | sizes
    else:
        breach = {"passed": False, "contradicts": ending == "wrong"}
        fields["dialogue"] = {
            "bucket": "short",
            "turns": TURNS,
            "answered": at - 1 if ending == "crash" else TURNS,
            "checkpoints": list(range(1, TURNS + 1)),
            "final_success": ending != "wrong",
            "verdicts": [
                {"rule": "r", "set_at": 1, "turn": turn, "passed": True}
                | (breach if ending != "pass" and turn >= at else {})
                for turn in range(1, TURNS + 1)
            ],
        }
    return record(task, "pass" if ending == "pass" else "fail", repeat=repeat, **fields)


def random_trials(draw, tasks, repeats):
    endings = ["pass"] * 6 + ["wrong", "crash"] + draw.choice([[], [], WORSE])
    return [
        trial(task, draw.choice(endings), at=draw.randint(1, TURNS), repeat=repeat, cost=draw.random())
        for task in tasks
        for repeat in range(1, repeats + 1)
    ]


def one_pass_fewer(draw, records):
    passes = [each for each in records if each.status == "pass"]
    if not passes:
        return records
    lost = draw.choice(passes)
    cost, at = lost.model_calls[0].cost, draw.randint(1, TURNS)
    worse = trial(lost.task, draw.choice(WORSE), at=at, repeat=lost.repeat, cost=cost)
    return [worse if each is lost else each for each in records]


def test_losing_a_pass_never_makes_a_condition_of_a_run_hold():
    draw, seen = random.Random(1), set()
    for _ in range(100):
        gate = {
            "must_pass": ["*", "talk-0"],
            "min_pass_rate": draw.random(),
            "max_cost": draw.uniform(0.3, 0.7),
            "at_least": {name: draw.random() for name in FLOORS},
            "at_most": {name: draw.random() / 2 for name in CEILINGS},
        }
        rules = {"gate": gate, "policy": {"unscored": draw.choice(["count", "exclude"])}}
        records = random_trials(
            draw, ["talk-0", "talk-1", "talk-2", "needle-0", "needle-1"], draw.randint(1, 2)
        )
        before = summarise(InMemory(records, **rules)).gate
        after = summarise(InMemory(one_pass_fewer(draw, records), **rules)).gate
        for was, now in zip(before, after, strict=True):
            assert was.held or not now.held, (was, now)
            seen.add((was.name, bool(was.held)))
    assert len(seen) == 2 * len(before), "each condition was both met and missed"


def test_losing_a_pass_never_makes_a_comparison_exit_0():
    draw, codes = random.Random(2), set()
    tasks = [f"talk-{number}" for number in range(12)]
    old = InMemory([trial(task, "pass") for task in tasks])
    for _ in range(25):
        metric = draw.choice(["pass_rate", "retention", "forgetting", "contradiction_rate"])
        gate = draw.choice([None, {"metric": metric, "margin": draw.uniform(0.2, 0.7)}])
        records = random_trials(draw, tasks, 1)
        code = 0
        for _ in range(4):
            was, code = code, compare(old, InMemory(records, gate=gate)).exit_code()
            assert code or not was, gate
            codes.add(code)
            records = one_pass_fewer(draw, one_pass_fewer(draw, records))
    assert codes == {0, 1, 3, 4}


@pytest.mark.parametrize(
    ("kind", "gate"),
    [
        ("talk", {"at_most": {"forgetting": 0.1}}),
        ("talk", {"at_most": {"contradiction_rate": 0.1}}),
        ("talk", {"at_most": {"cliff_drop": 0.1}}),
        ("talk", {"at_least": {"final_success": 0.9}}),
        ("talk", {"at_least": {"retention_slope": -0.1}}),
        ("needle", {"at_least": {"needle_accuracy": 0.9}}),
    ],
)
def test_a_stopped_trial_counts_against_a_metric_that_it_escaped(kind, gate):
    records = [trial(f"{kind}-0", "pass"), trial(f"{kind}-1", "crash", at=1)]
    (condition,) = summarise(InMemory(records, gate=gate)).gate
    assert condition.held is False
    assert "stopped in 1 of the trials" in condition.detail


@pytest.mark.parametrize(("metrics", "held"), [("dialogue", False), (None, True)])
def test_a_failed_trial_that_could_not_be_measured_counts_if_its_task_has_the_metric(metrics, held):
    records = [trial("talk-0", "pass"), record("other", "fail")]
    tasks = {"talk-0": {}, "other": {"metrics": metrics}}
    (condition,) = summarise(InMemory(records, tasks=tasks, gate={"at_most": {"forgetting": 0.1}})).gate
    assert condition.held is held


def test_an_unscored_dialogue_leaves_a_metric_open():
    records = [trial("talk-0", "pass"), trial("talk-1", "env_error")]
    (condition,) = summarise(InMemory(records, gate={"at_most": {"forgetting": 0.1}})).gate
    assert (condition.held, condition.detail[:20]) == (None, "is between 0 and 0.5")


@pytest.mark.parametrize(("ending", "verdict"), [("crash", "regressed"), ("env_error", "inconclusive")])
def test_a_comparison_is_not_passed_by_the_dialogues_that_survived(ending, verdict):
    old = [trial(f"talk-{number}", "pass") for number in range(60)]
    new = old[:40] + [trial(each.task, ending, at=1) for each in old[40:]]
    gate = {"metric": "contradiction_rate", "margin": 0.1}
    assert compare(InMemory(old), InMemory(new, gate=gate)).verdict == verdict
