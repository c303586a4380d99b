from math import sqrt

import numpy as np
import pytest
from scipy import stats

from cleanstage.stats.paired import bonett_price, difference
from cleanstage.stats.planning import clusters_needed
from cleanstage.stats.significance import DRAWS, fisher, holm, sign_flip


def pairs(fixed, broken, same):
    return [[1]] * fixed + [[-1]] * broken + [[0]] * same


@pytest.mark.parametrize(("fixed", "broken"), [(1, 0), (3, 3), (4, 15), (610, 540)])
def test_on_binary_pairs_the_test_is_mcnemars(fixed, broken):
    found = sign_flip(pairs(fixed, broken, 17))
    expected = [
        stats.binomtest(fixed, fixed + broken, alternative=side).pvalue
        for side in ("two-sided", "less", "greater")
    ]
    assert found.exact
    assert found[:3] == pytest.approx(expected)


@pytest.mark.parametrize(
    "clusters",
    [
        [[1 / 3, 1], [-2 / 3], [1 / 3, 1 / 3, 0], [0.2], [-0.2, 1], [0.4], [0]],
        [[value] for value in np.random.default_rng(1).normal(0.3, 1, 9)],
    ],
    ids=["fractions", "reals"],
)
def test_clusters_are_flipped_whole(clusters):
    sums = np.array([sum(each) for each in clusters])
    expected = stats.permutation_test((sums,), np.sum, permutation_type="samples")
    assert sign_flip(clusters).two_sided == pytest.approx(expected.pvalue)


def test_many_real_values_get_seeded_draws_and_never_a_p_of_zero():
    values = np.random.default_rng(2).normal(0.1, 1, (300, 1))
    found = sign_flip(values.tolist())
    assert not found.exact
    assert found == sign_flip(values.tolist())
    assert found.two_sided == pytest.approx(stats.ttest_1samp(values[:, 0], 0).pvalue, abs=0.01)
    assert sign_flip(abs(values).tolist()).better == pytest.approx(1 / (DRAWS + 1))


def test_on_binary_pairs_the_interval_is_bonett_and_prices():
    gain, loss = (9 + 1) / (60 + 2), (4 + 1) / (60 + 2)
    half = stats.norm.ppf(0.975) * sqrt((gain + loss - (gain - loss) ** 2) / 62)
    assert bonett_price(pairs(9, 4, 47))[:3] == pytest.approx(
        (5 / 60, gain - loss - half, gain - loss + half)
    )


@pytest.mark.parametrize(
    ("clusters", "direction"),
    [
        (pairs(9, 0, 9), "better"),
        (pairs(1, 14, 30), "worse"),
        (pairs(0, 0, 500), "not_established"),
        (pairs(5, 0, 0), "not_established"),
        ([[1] * 40], "not_established"),
    ],
)
def test_a_direction_needs_both_the_interval_and_the_test(clusters, direction):
    assert difference(clusters).direction == direction


def test_cluster_t_is_offered_by_name():
    clusters = [[0.2], [0.2], [0.4], [0.2], [0.2], [0.4], [0.2]]
    assert difference(clusters).direction == "not_established"
    assert difference(clusters, "cluster-t").direction == "better"


def test_holm_keeps_the_order_given_and_never_falls():
    assert holm([0.3, 0.002, 0.021, 0.02, 0.9]) == pytest.approx([0.6, 0.01, 0.08, 0.08, 0.9])


@pytest.mark.parametrize(
    ("arms", "expected"),
    [((3, 4, 1, 4), 17 / 70), ((1, 4, 3, 4), 69 / 70), ((10, 10, 0, 10), 1 / 184_756), ((0, 10, 0, 10), 1)],
)
def test_fisher_is_one_sided(arms, expected):
    assert fisher(*arms) == pytest.approx(expected)


@pytest.mark.parametrize("margin", [0.02, 0.05, 0.2])
def test_the_plan_for_identical_results_is_the_first_size_that_clears_the_margin(margin):
    needed = clusters_needed(0, 0, margin)
    assert bonett_price(pairs(0, 0, needed)).low > -margin >= bonett_price(pairs(0, 0, needed - 1)).low


def test_the_planned_size_has_the_promised_power():
    needed = clusters_needed(0.3 - 0.2**2, 0.2)
    draws = np.random.default_rng(4).multinomial(needed, [0.25, 0.05, 0.7], 600)
    assert np.mean([bonett_price(pairs(*each)).low > 0 for each in draws]) == pytest.approx(0.8, abs=0.06)


def test_no_size_settles_a_difference_of_nothing():
    assert clusters_needed(0.1, 0) is None
