"""One rate, or one mean, with its interval. Every run prints rates, so they need no numpy."""

from math import comb, sqrt

from cleanstage.stats.clusters import Clusters, Interval, Z, weigh


def rate(clusters: Clusters) -> Interval:
    """The clustered Wilson interval of values in [0, 1]. On independent tasks run once, it is Wilson's."""
    data = weigh(clusters)
    count = len(data.means)
    if not count:
        return Interval()
    estimate = min(max(data.mean, 0.0), 1.0)
    if count == 1:
        return Interval(estimate, clusters=1)
    spread, width = data.spread, data.effective + Z * Z

    def reach(room: float) -> float:
        if room < 1e-12:
            return room
        b = Z * Z * (room - spread / room)
        return (b + sqrt(b * b + 4 * width * Z * Z * spread)) / (2 * width)

    low, high = estimate - reach(estimate), estimate + reach(1 - estimate)
    return Interval(estimate, max(low, 0.0), min(high, 1.0), count)


def cluster_t(clusters: Clusters) -> Interval:
    """Student's interval on cluster means, for values of any range. It has no width where all agree."""
    data = weigh(clusters)
    count = len(data.means)
    if count < 2:
        return Interval(data.mean if count else None, clusters=count)
    from scipy.special import stdtrit

    freedom = data.effective - 1
    half = float(stdtrit(freedom, 0.975)) * sqrt(data.spread / freedom)
    return Interval(data.mean, data.mean - half, data.mean + half, count)


def pass_at_k(passes: int, trials: int, k: int) -> float:
    """The chance that at least one of k trials passes."""
    return 1 - pass_hat_k(trials - passes, trials, k)


def pass_hat_k(passes: int, trials: int, k: int) -> float:
    """The chance that all of k trials pass."""
    if not 1 <= k <= trials or not 0 <= passes <= trials:
        raise ValueError(f"k = {k} cannot be estimated from {passes} passes in {trials} trials")
    return comb(passes, k) / comb(trials, k)
