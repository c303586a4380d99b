import json

import pytest

from cleanstage.models.meter import ModelCall
from cleanstage.report.pages.run import run_page
from cleanstage.results.summary import summarise
from cleanstage.runs.folder import open_run
from cleanstage.stats.rates import rate
from tests.support.results import trials
from tests.support.runs import make_run, record

OUTAGES = {"t1": "P", "t2": "E", "t3": "E", "t4": "-"}


def test_one_pass_and_three_outages_is_a_range_and_no_success(tmp_path):
    summary = summarise(make_run(tmp_path, trials("a", OUTAGES)))
    assert "1 of 4, between 25% and 100%" in " ".join(line.text for line in run_page(summary).headline)
    assert summary.agents["a"].overall.rate.estimate == 0.25
    assert summary.agents["a"].wrong_answers == 0
    assert summary.exit_code == 3


def test_only_the_policy_takes_unscored_trials_out_of_the_denominator(tmp_path):
    records = trials("a", OUTAGES) + trials("b", {"t1": "E"})
    agents = summarise(make_run(tmp_path, records, policy={"unscored": "exclude"})).agents
    assert (agents["a"].overall.rate.estimate, agents["a"].overall.worst) == (1, 0.25)
    assert agents["b"].overall.rate.estimate is None


def test_rates_follow_groups_and_tags(tmp_path):
    tasks = {"t1": {"group": "g", "tags": ["x"]}, "t2": {"group": "g"}, "t3": {"tags": ["x", "x"]}}
    run = make_run(tmp_path, trials("a", {"t1": "PP", "t2": "PF", "t3": "FF"}), tasks=tasks)
    agent = summarise(run).agents["a"]
    assert agent.overall.rate == rate([[1, 0.5], [0]])
    assert (agent.tags["x"].rate, agent.tags["x"].trials) == (rate([[1], [0]]), 4)
    assert agent.flaky == ["t2"]
    assert (agent.pass_k[1].pass_at_k.estimate, agent.pass_k[1].pass_hat_k.estimate) == pytest.approx(
        (2 / 3, 1 / 3)
    )


def test_a_limit_is_counted_apart_from_a_wrong_answer(tmp_path):
    records = [record("t1", "fail", stop_reason="done"), record("t2", "fail", stop_reason="timeout")]
    summary = summarise(make_run(tmp_path, records))
    assert (summary.agents["a"].wrong_answers, summary.agents["a"].stop_reasons) == (1, {"timeout": 1})
    assert summary.exit_code == 0


def test_cost_and_latency_are_of_the_agents_successful_replies(tmp_path):
    calls = [
        ModelCall(model="m", cost=0.01, seconds=1),
        ModelCall(model="m", cost=0.03, seconds=3),
        ModelCall(model="m", seconds=60, error="timed out"),
        ModelCall(model="j", role="judge", cost=5, seconds=9),
    ]
    unpriced = [ModelCall(model="m", cost=0.01), ModelCall(model="m")]
    records = [record("t", model_calls=calls), record("t", agent="b", model_calls=unpriced)]
    agents = summarise(make_run(tmp_path, records)).agents
    tally = agents["a"].overall
    assert (tally.cost_per_trial, tally.latency_median, tally.latency_p95) == (0.04, 2, 3)
    assert agents["b"].overall.cost_per_trial is None


def test_a_damaged_record_is_named_and_unscored(tmp_path):
    make_run(tmp_path, trials("a", {"t1": "P", "t2": "P"}))
    (tmp_path / "trials" / "a-t2-1.1.json").write_text('{"format": 1, "id"')
    summary = summarise(open_run(tmp_path))
    assert "a-t2-1.1.json" in run_page(summary).headline[0].text
    assert json.loads(json.dumps(summary.document()))["agents"]["a"]["overall"]["unscored"] == 1


def test_a_shard_without_tasks_has_a_summary(tmp_path):
    shard = {"index": 3, "count": 3}
    run = make_run(tmp_path, [record("t", "not_run")], trials=[], shard=shard, gate={"min_pass_rate": 1})
    summary = summarise(run)
    assert (summary.exit_code, summary.agents["a"].overall.rate.estimate) == (0, None)
    assert any("0 trials" in line.text for line in run_page(summary).headline)


def test_attempts_that_were_replaced_are_told_with_what_they_cost(tmp_path):
    records = trials("a", {"t1": "E", "t2": "E"}, cost=2) + trials("a", {"t1": "P"}, cost=0.5, attempt=2)
    summary = summarise(make_run(tmp_path, records))
    assert summary.document()["earlier_attempts"] == {"count": 1, "cost": 2}
    assert summary.agents["a"].cost == 2.5
    assert "run again: 1. Their cost, counted apart: $2.00" in run_page(summary).headline[-1].text


def test_waits_for_a_rate_limit_are_shown_although_no_reply_ever_came(tmp_path):
    calls = [ModelCall(model="m", waited_seconds=90, error="429")]
    page = run_page(summarise(make_run(tmp_path, trials("a", {"t": "E"}, model_calls=calls))))
    [table] = next(section for section in page.sections if section.title == "Cost and latency").blocks
    assert dict(zip(table.head, table.rows[0], strict=True))["Rate-limit waits"] == "90 s"
