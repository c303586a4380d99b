"""How often the 95% intervals hold the truth, in seeded simulations of hard designs.

python benchmarks/intervals.py [--draws 1000] [--seed 0]
"""

import argparse
from collections import defaultdict
from itertools import product
from math import sqrt

import numpy as np

from cleanstage.stats.clusters import Z
from cleanstage.stats.paired import bonett_price
from cleanstage.stats.rates import cluster_t, rate

CLUSTERS = (5, 20, 60)
SHAPES = ("single", "equal", "skewed")
REPEATS = (1, 5)


def sizes_of(shape, clusters):
    """Tasks in each cluster: one, four, or a few large clusters among many small ones."""
    if shape == "skewed":
        return np.maximum(1, 12 // np.arange(1, clusters + 1))
    return np.full(clusters, 1 if shape == "single" else 4)


def chances(random, mean, correlation, clusters):
    """Each cluster's own chance of a pass, so that its trials are correlated."""
    strength = 1 / correlation - 1
    return random.beta(mean * strength, (1 - mean) * strength, clusters)


def observe(random, chance, sizes, repeats):
    return random.binomial(repeats, np.repeat(chance, sizes)) / repeats


def split(values, sizes):
    values, ends = values.tolist(), np.cumsum(sizes).tolist()
    return [values[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def rate_design(random, draws, clusters, shape, repeats, truth, correlation):
    sizes, hits = sizes_of(shape, clusters), defaultdict(int)
    for _ in range(draws):
        values = observe(random, chances(random, truth, correlation, clusters), sizes, repeats)
        found, mean = rate(split(values, sizes)), values.mean()
        hits["rate: clustered Wilson"] += found.low <= truth <= found.high
        half = Z * sqrt(mean * (1 - mean) / (len(values) * repeats))
        hits["rate: Wald on pooled trials (not offered)"] += abs(mean - truth) <= half
    return hits


def paired_design(random, draws, clusters, shape, repeats, broken, correlation):
    """The new system loses a share of the clusters outright: the loss that small samples miss."""
    sizes, hits, truth = sizes_of(shape, clusters), defaultdict(int), -0.9 * broken
    for _ in range(draws):
        old = chances(random, 0.9, correlation, clusters)
        new = old * (random.random(clusters) >= broken)
        moved = split(observe(random, new, sizes, repeats) - observe(random, old, sizes, repeats), sizes)
        for name, method in (("Bonett-Price", bonett_price), ("cluster t", cluster_t)):
            found = method(moved)
            hits[f"difference: {name}"] += found.low <= truth <= found.high
    return hits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000, help="simulated runs for each design")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random, coverage = np.random.default_rng(options.seed), defaultdict(list)
    for simulate, effects in ((rate_design, (0.5, 0.8, 0.95)), (paired_design, (0, 0.1, 0.3))):
        for design in product(CLUSTERS, SHAPES, REPEATS, effects, (0.1, 0.8)):
            for name, hits in simulate(random, options.draws, *design).items():
                coverage[name].append(hits / options.draws)
    print(f"{'95% interval':44}designs   mean  worst   ({options.draws} draws each, seed {options.seed})")
    for name, found in coverage.items():
        print(f"{name:44}{len(found):7}  {np.mean(found):.3f}  {min(found):.3f}")


if __name__ == "__main__":
    main()
