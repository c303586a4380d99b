"""Tests of significance, and the correction for making several."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from math import gcd, lcm
from typing import NamedTuple

from cleanstage.stats.clusters import Clusters

DRAWS = 20_000
_EXACT_WORK = 200_000_000
_ALL_SIGNS_UP_TO = 20


class SignFlip(NamedTuple):
    two_sided: float
    worse: float
    """One-sided: small where the differences are negative."""
    better: float
    exact: bool = True


def sign_flip(differences: Clusters, *, seed: int = 0) -> SignFlip:
    """How often flipping the signs of whole clusters gives as large a sum. On binary pairs, McNemar's."""
    sums = [total for total in map(sum, differences) if abs(total) > 1e-12]
    if not sums:
        return SignFlip(1.0, 1.0, 1.0)
    import numpy as np

    steps = _as_integers(sums)
    if steps and len(steps) * sum(map(abs, steps)) <= _EXACT_WORK and sum(map(abs, steps)) <= 2**21:
        # Rates over a few repeats lie on a coarse grid, where the whole distribution is a convolution.
        chances = np.ones(1)
        for size in sorted(map(abs, steps)):
            chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
        totals = 2.0 * np.arange(len(chances)) - (len(chances) - 1)
        observed, exact = float(sum(steps)), True
    elif len(sums) <= _ALL_SIGNS_UP_TO:
        totals = np.zeros(1)
        for total in sums:
            totals = np.concatenate([totals - total, totals + total])
        chances = np.full(len(totals), 1 / len(totals))
        observed, exact = sum(sums), True
    else:
        random = np.random.default_rng(seed)
        totals = np.zeros(DRAWS)
        for weight, count in sorted(Counter(map(abs, sums)).items()):
            totals += weight * (2 * random.binomial(count, 0.5, DRAWS) - count)
        observed, exact = sum(sums), False
        # The observed signs count as one draw, which makes p = (hits + 1) / (draws + 1).
        totals = np.append(totals, observed)
        chances = np.full(DRAWS + 1, 1 / (DRAWS + 1))
    slack = 1e-9 * max(map(abs, sums))
    tails = (abs(totals) >= abs(observed) - slack, totals <= observed + slack, totals >= observed - slack)
    two_sided, worse, better = (min(float(chances[tail].sum()), 1.0) for tail in tails)
    return SignFlip(two_sided, worse, better, exact)


def _as_integers(values: Sequence[float]) -> list[int] | None:
    """The smallest whole numbers in the same ratios, if the values are simple fractions."""
    fractions = [Fraction(value).limit_denominator(1000) for value in values]
    if any(abs(near - value) > 1e-12 for near, value in zip(fractions, values, strict=True)):
        return None
    scale = lcm(*(each.denominator for each in fractions))
    whole = [int(each * scale) for each in fractions]
    common = gcd(*whole)
    return [each // common for each in whole]


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = max(floor, min((len(p_values) - rank) * p_values[index], 1.0))
        adjusted[index] = floor
    return adjusted


def fisher(hits: int, trials: int, other_hits: int, other_trials: int) -> float:
    """Fisher's exact test, one-sided: small where the first arm hits more often than the other."""
    # SciPy is slow to import, and few commands need it.
    import numpy as np
    from scipy.stats import fisher_exact

    table = np.array([[hits, trials - hits], [other_hits, other_trials - other_hits]])
    return float(fisher_exact(table, alternative="greater").pvalue)
