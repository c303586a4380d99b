import random
from datetime import UTC, datetime, timedelta

from cleanstage.runs.outage import Attempt, outage
from tests.support.runs import make_run, record


def at(second):
    return datetime(2025, 3, 1, 9, tzinfo=UTC) + timedelta(seconds=second)


def test_an_outage_is_named_with_its_time_and_agents_even_after_retries_mended_it(tmp_path):
    records = []
    for n in range(30):
        for agent in "ab":
            records.append(record(f"t{n}", "env_error" if 10 <= n < 15 else "pass", agent, started=at(n)))
            if 10 <= n < 15:
                records.append(record(f"t{n}", "pass", agent, attempt=2, started=at(100)))
    [warning] = make_run(tmp_path, records).warnings
    assert "10 of the 10 trials started from 2025-03-01 09:00:10 to 09:00:14 UTC" in warning
    assert "(a: 5, b: 5)" in warning


def test_scattered_errors_are_rarely_called_an_outage():
    chance = random.Random(0)
    runs = ([Attempt(at(n), f"t{n}", 1, "a", chance.random() < 0.2) for n in range(60)] for _ in range(300))
    assert sum(outage(run) is not None for run in runs) <= 6


def test_one_task_that_breaks_for_every_agent_is_no_outage():
    attempts = [Attempt(at(n * 9 + k), f"t{n}", 1, f"a{k}", n == 4) for n in range(40) for k in range(6)]
    assert outage(attempts) is None


def test_a_model_that_changes_under_its_name_is_named(tmp_path):
    records = [record(f"t{n}", model_calls=[{"model": "m", "served_model": f"m-{n}"}]) for n in (1, 2)]
    assert make_run(tmp_path, records).warnings == ["m was served by several models in this run: m-1, m-2."]
