import datetime

import pytest
from pydantic import ValidationError

from cleanstage.models.meter import ModelCall
from cleanstage.report.pages.run import run_cases, run_page
from cleanstage.results.summary import summarise
from cleanstage.runs.gate_plan import missing_tasks
from cleanstage.runs.manifest import Selection
from cleanstage.runs.plan import select
from cleanstage.suite.gate import Gate
from cleanstage.suite.model import Suite
from cleanstage.suite.tasks import Task
from tests.support.results import trials
from tests.support.runs import make_run, record

RESULTS = {"refund-1": "PPP", "refund-2": "PPF", "lookup": "PFF"}


def tasks(count, **fields):
    return [
        Task(id=f"t{n}", prompt="Hi", checks=[{"reply": "last", "contains": "x"}], **fields)
        for n in range(count)
    ]


@pytest.mark.parametrize(
    ("gate", "code"),
    [
        ({"must_pass": "refund-1"}, 0),
        ({"must_pass": "refund-*"}, 1),
        ({"min_pass_rate": 2 / 3}, 0),
        ({"min_pass_rate": 0.67}, 1),
        ({"max_cost": 0.1}, 0),
        ({"max_cost": 0.09}, 1),
        ({"at_most": {"pass_rate": 0.5}}, 1),
        ({"at_least": {"never_measured": 0}}, 1),
        ({"margin": 0.01}, 0),
    ],
)
def test_the_gate_decides_a_runs_exit_code(tmp_path, gate, code):
    assert summarise(make_run(tmp_path, trials("a", RESULTS, cost=0.1), gate=gate)).exit_code == code


def test_must_pass_names_the_task_that_failed_one_repeat(tmp_path):
    (condition,) = summarise(make_run(tmp_path, trials("a", RESULTS), gate={"must_pass": "refund-*"})).gate
    assert condition.detail == "failed: refund-2"


def test_an_unknown_cost_is_not_under_the_ceiling(tmp_path):
    run = make_run(tmp_path, [record("t", model_calls=[ModelCall(model="m")])], gate={"max_cost": 1})
    assert summarise(run).exit_code == 1


def test_an_outage_wins_over_a_failed_gate(tmp_path):
    summary = summarise(make_run(tmp_path, trials("a", {"t": "PE"}), gate={"must_pass": "t"}))
    assert (summary.gate_held, summary.exit_code) == (False, 3)


def test_a_shard_is_judged_by_must_pass_alone(tmp_path):
    gate = {"must_pass": "refund-1", "min_pass_rate": 1}
    summary = summarise(make_run(tmp_path, trials("a", RESULTS), gate=gate, shard={"index": 1, "count": 2}))
    assert [(each.name, each.held) for each in summary.gate] == [("must_pass refund-1", True)]


def test_a_baseline_from_another_suite_does_not_block_its_own_mend(tmp_path):
    records = trials("base", {"t": "F"}) + trials("new", {"t": "P"})
    run = make_run(tmp_path, records, agents={"base": {"borrowed_from": "../base"}}, gate={"must_pass": "t"})
    assert summarise(run).gate_held


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ({"min_pass_rate": 80}, "0.8 for 80%"),
        ({"min_pass_rate": "80%"}, "not a percentage"),
        ({"min_pass_rate": True}, "valid number"),
        ({"margin": 5}, "five points"),
        ({"margin": -0.05}, "greater than 0"),
        ({"slices": ["x"]}, "has a `margin`"),
        ({"max_cost_ratio": 2}, "has a `margin`"),
        ({"at_least": {"m": 2}, "at_most": {"m": 1}}, "cannot be"),
    ],
)
def test_a_gate_that_cannot_mean_what_it_says_is_refused(gate, message):
    with pytest.raises(ValidationError, match=message):
        Gate(**gate)


@pytest.mark.parametrize(
    ("gate", "held", "case"),
    [
        ({"min_pass_rate": 0.25}, True, "passed"),
        ({"min_pass_rate": 0.75}, None, "error"),
        ({"min_pass_rate": 0.8}, False, "failure"),
        ({"at_most": {"pass_rate": 0.5}}, None, "error"),
    ],
)
def test_an_outage_neither_fails_nor_meets_a_bound_that_it_leaves_open(tmp_path, gate, held, case):
    summary = summarise(make_run(tmp_path, trials("a", {"t": "PFEE"}), gate=gate))
    assert (summary.gate[0].held, list(run_cases(summary))[-1].outcome) == (held, case)
    assert "between 0.25 and 0.75" in summary.gate[0].detail
    assert ("The gate failed" in run_page(summary).headline[-1].text) == (held is False)


@pytest.mark.parametrize(
    ("must_pass", "selection", "missing"),
    [
        ("secret", {}, ["secret"]),
        ("*", {}, ["secret"]),
        ("[en]*", {}, []),
        ("early", {"since": "2025-02-01"}, ["early"]),
        ("*", {"tasks": ["early"]}, []),
        ("*", {"tasks": ["*"]}, ["secret"]),
        ("*", {"tags": ["recent"]}, []),
        ("*", {"split": "holdout"}, []),
    ],
)
def test_must_pass_is_unknown_for_a_task_that_nobody_asked_to_leave_out(
    tmp_path, must_pass, selection, missing
):
    (task,) = tasks(1)
    written = {
        "early": {"date": datetime.date(2025, 1, 1)},
        "new": {"date": datetime.date(2025, 3, 1), "tags": ["recent"]},
        "secret": {"holdout": True},
    }
    listed = [task.model_copy(update={"id": name} | fields) for name, fields in written.items()]
    suite, selection = Suite(name="s", gate=Gate(must_pass=must_pass), tasks=listed), Selection(**selection)
    chosen, _ = select(suite, selection)
    assert missing_tasks(suite, selection, chosen) == missing
    passed = [record(task.id) for task in chosen]
    summary = summarise(
        make_run(tmp_path, passed, gate=suite.gate, selection=selection, missing_tasks=missing)
    )
    assert summary.exit_code == bool(missing)


def test_a_must_pass_that_matches_nothing_in_a_whole_run_is_not_met(tmp_path):
    (condition,) = summarise(make_run(tmp_path, [record("t")], gate={"must_pass": "gone"})).gate
    assert (condition.held, condition.detail[:21]) == (None, "not in this run: gone")


@pytest.mark.parametrize(("ceiling", "held"), [(0.04, False), (0.2, None)])
def test_unscored_trials_leave_the_cost_open_unless_it_is_over_without_them(tmp_path, ceiling, held):
    run = make_run(tmp_path, trials("a", {"t": "PE"}, cost=0.1), gate={"max_cost": ceiling})
    assert summarise(run).gate[0].held is held
