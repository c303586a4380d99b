import pytest

from cleanstage.errors import InputError
from cleanstage.runs.gate_plan import check_plan, not_judged
from cleanstage.suite.gate import Gate
from cleanstage.suite.tasks import Task


def tasks(count, **fields):
    return [
        Task(id=f"t{n}", prompt="Hi", checks=[{"reply": "last", "contains": "x"}], **fields)
        for n in range(count)
    ]


@pytest.mark.parametrize(("margin", "needed"), [(0.1, 26), (0.05, 54)])
def test_a_suite_too_small_to_pass_is_told_before_the_run(margin, needed):
    gate, enough = Gate(margin=margin), tasks(needed)
    assert check_plan(gate, enough, enough) == []
    assert f"need {needed} clusters" in check_plan(gate, enough[1:], enough)[0]


def test_tasks_of_one_group_count_as_one():
    grouped = tasks(80, group="g", tags=["x"])
    assert len(check_plan(Gate(margin=0.1, slices=["x"]), grouped, grouped)) == 2


@pytest.mark.parametrize(
    "gate",
    [
        {"margin": 0.1, "metric": "x"},
        {"at_least": {"x": 1}},
    ],
)
def test_a_gate_that_names_an_unknown_metric_is_refused(gate):
    with pytest.raises(InputError, match="the gate"):
        check_plan(Gate(**gate), tasks(2, tags=["refund"]), tasks(2, tags=["refund"]))


def test_a_must_pass_outside_the_selection_is_a_warning():
    gate = Gate(must_pass=["t0", "t1"])
    (warning,) = not_judged(gate, tasks(1))
    assert "'t1' matches none of the tasks in this run, so it is not judged" in warning
    assert check_plan(gate, tasks(1), tasks(2)) == [], "the summary says it, so the start does not"
