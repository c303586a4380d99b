import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from cleanstage.stats.clusters import cluster
from cleanstage.stats.rates import cluster_t, pass_at_k, pass_hat_k, rate
from cleanstage.stats.trend import slope


@pytest.mark.parametrize(("passes", "tasks"), [(0, 2), (2, 2), (3, 7), (12, 13), (49, 49), (411, 900)])
def test_independent_tasks_get_wilsons_interval(passes, tasks):
    found = rate([[1]] * passes + [[0]] * (tasks - passes))
    expected = stats.binomtest(passes, tasks).proportion_ci(method="wilson")
    assert found[:3] == pytest.approx((passes / tasks, expected.low, expected.high), abs=1e-9)


def test_copies_within_a_cluster_do_not_narrow_the_interval():
    outcomes = [1, 1, 0, 1, 0, 1, 1]
    assert rate([[each] * 9 for each in outcomes]) == pytest.approx(rate([[each] for each in outcomes]))


def test_repeats_are_averaged_first_and_a_task_is_not_the_group_of_its_name():
    trials = [("g", "a", 1), ("g", "a", 0), ("g", "b", 1), (None, "g", 0), (None, "h", 1)]
    assert cluster(trials) == [[0.5, 1], [0], [1]]


@pytest.mark.parametrize("method", [rate, cluster_t])
def test_what_cannot_be_known_is_null_and_says_why(method):
    assert method([]) == (None, None, None, 0)
    assert method([[1, 0]]) == (0.5, None, None, 1)
    assert "one cluster" in method([[1, 0]]).why_none


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.floats(0, 1), min_size=1, max_size=4), min_size=2, max_size=8))
def test_an_interval_holds_its_estimate_and_mirrors_for_failures(clusters):
    found = rate(clusters)
    mirrored = rate([[1 - value for value in tasks] for tasks in clusters])
    assert 0 <= found.low <= found.estimate <= found.high <= 1
    assert found.low == pytest.approx(1 - mirrored.high, abs=1e-4)


def test_cluster_t_on_equal_clusters_is_students_interval():
    values = np.random.default_rng(3).normal(4, 9, (11, 3))
    expected = stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval()
    assert cluster_t(values.tolist())[1:3] == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("passes", "trials", "k"), [(4, 9, 3), (1, 6, 6), (0, 3, 1), (70, 90, 20)])
def test_pass_k_is_hypergeometric(passes, trials, k):
    drawn = stats.hypergeom(trials, passes, k)
    assert pass_at_k(passes, trials, k) == pytest.approx(drawn.sf(0))
    assert pass_hat_k(passes, trials, k) == pytest.approx(drawn.pmf(k))


def test_k_beyond_the_trials_is_an_error():
    with pytest.raises(ValueError, match="k = 4"):
        pass_at_k(2, 3, 4)


def test_a_slope_needs_three_checkpoints():
    x, y = [1, 5, 10, 30], [1, 0.9, 0.95, 0.4]
    assert slope(zip(x, y, strict=True)) == pytest.approx(stats.linregress(x, y).slope)
    assert slope([(1, 1), (1, 0), (9, 0)]) is None
