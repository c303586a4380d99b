from datetime import date

import pytest

from cleanstage.errors import InputError
from cleanstage.runs import plan
from cleanstage.runs.manifest import Selection
from cleanstage.suite.model import Suite
from tests.support.runs import make_run, record


def suite_of(**tasks):
    check = {"prompt": "Hello", "checks": [{"reply": "last", "contains": "hi"}]}
    return Suite.model_validate({"name": "s", "tasks": [check | {"id": i} | t for i, t in tasks.items()]})


SUITE = suite_of(
    old={"date": "2024-12-31", "tags": ["refund"]},
    new={"date": "2025-01-01"},
    newer={"date": "2025-06-30", "tags": ["refund"]},
    secret={"holdout": True, "date": "2025-02-01"},
    **{"case[1]": {}},
)


@pytest.mark.parametrize(
    ("selection", "ids"),
    [
        ({}, ["old", "new", "newer", "case[1]"]),
        ({"tasks": ["new*", "old", "new"]}, ["old", "new", "newer"]),
        ({"tasks": ["case[1]"]}, ["case[1]"]),
        ({"tasks": ["new*"], "tags": ["refund"]}, ["newer"]),
        ({"split": "holdout"}, ["secret"]),
        ({"since": date(2025, 1, 1), "until": date(2025, 6, 30)}, ["new", "newer"]),
        ({"until": date(2024, 12, 31)}, ["old"]),
    ],
)
def test_tasks_are_selected_in_the_order_written(selection, ids):
    assert [task.id for task in plan.select(SUITE, Selection(**selection))[0]] == ids


def test_what_is_left_out_unasked_is_said():
    assert plan.select(SUITE, Selection(since=date(2025, 1, 1)))[1] == [
        "Held-out tasks left out: 1. --holdout runs them.",
        "Tasks left out because they have no date: 1.",
    ]


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"tasks": ["old", "newr"]}, "Did you mean `newer`"),
        ({"tags": ["refunds"]}, "Did you mean `refund`"),
        ({"tasks": ["secret"]}, "Add --holdout"),
        ({"tasks": ["old"], "split": "holdout"}, "Leave out --holdout"),
        ({"since": date(2026, 1, 1)}, "from 2024-12-31 to 2025-06-30"),
        ({"since": date(2025, 2, 1), "until": date(2025, 1, 1)}, "is after"),
    ],
)
def test_a_selection_of_nothing_is_refused(selection, message):
    with pytest.raises(InputError, match=message):
        plan.select(SUITE, Selection(**selection))


@pytest.mark.parametrize("count", [1, 2, 3, 7])
def test_shards_are_disjoint_complete_and_even(count):
    shards = [plan.deal(SUITE.tasks, f"{index}/{count}")[0] for index in range(1, count + 1)]
    assert sorted(task.id for shard in shards for task in shard) == sorted(task.id for task in SUITE.tasks)
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


@pytest.mark.parametrize("written", ["0/3", "4/3", "1", "1/0", "a/b", "-1/2", "1/2/3", ""])
def test_a_bad_shard_is_refused(written):
    with pytest.raises(InputError, match="I from 1 to N"):
        plan.deal(SUITE.tasks, written)


def test_agents_start_side_by_side_in_a_seeded_order(tmp_path):
    planned = [record(f"t{n}", "not_run", agent, k) for n in range(20) for agent in "ab" for k in (1, 2)]
    manifest = make_run(tmp_path, planned).manifest
    order = plan.starting_order(manifest)
    pairs = list(zip(order[::2], order[1::2], strict=True))
    assert all((one.task, one.repeat) == (other.task, other.repeat) for one, other in pairs)
    assert 10 <= sum(one.agent == "a" for one, _ in pairs) <= 30
    assert [trial.repeat for trial in order] == [1] * 40 + [2] * 40
    assert order == plan.starting_order(manifest)
    assert order != plan.starting_order(manifest.model_copy(update={"order_seed": 1}))
    assert plan.starting_order(manifest.model_copy(update={"isolation": "shared"})) == manifest.trials
