"""A small weighted sample on which J is nearly what it is on all the data.

An even sample would miss a small cluster. So rows are drawn by their sensitivity (Feldman and
Langberg 2011): more often where they are far from a rough set of centers, or share one with few.
"""

import numpy as np

from fcmsim.common import Array
from fcmsim.core.engine.distances import hard_partition, seed_centers
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.engine.random_streams import stream

MIN_SIZE = 2000  # rows, which cost next to nothing
PER_CLUSTER = 250  # rows, which place a center to about a sixteenth of its cluster's radius
SAVING = 4  # a sample is taken only from data that are so many times its size
SPARE = 4  # rough centers for far outliers, which would otherwise hide a small cluster
ROUGH_ROWS = 10  # for each cluster, on which the rough centers are seeded


def _sample(
    rng: np.random.Generator, data: PreparedData, centers: Array, size: int
) -> PreparedData:
    """Draw about `size` rows, by their sensitivity to some rough centers."""
    labels, nearest, sizes, *_ = hard_partition(data, centers)
    shares = 1 / np.count_nonzero(sizes) / np.where(sizes > 0, sizes, 1)
    odds = (nearest / (nearest @ data.weights or 1) + shares[labels]) * data.weights
    expected = odds * (size / odds.sum())
    counts = np.floor(expected + rng.random(data.n))  # rounded up or down at random
    numbers = np.flatnonzero(counts)
    return data.subset(numbers, data.weights[numbers] * counts[numbers] / expected[numbers])


def drawn_by_sensitivity(data: PreparedData, K: int, size: int, seed: int) -> PreparedData:
    """Each set of rough centers is seeded on a sample by the last, so the data are read thrice."""
    rng, centers = stream(seed, "coreset", K, data.n, 0), data.mean[None]
    for count in (SPARE, K + SPARE):
        rough = _sample(rng, data, centers, max(MIN_SIZE, ROUGH_ROWS * K))
        centers = seed_centers(rng, rough, count)[0]
    return _sample(rng, data, centers, size)


def coreset(data: PreparedData, K: int, seed: int) -> PreparedData:
    """The data themselves, if they are too few for a sample to pay."""
    size = max(MIN_SIZE, PER_CLUSTER * K)
    return data if data.n <= SAVING * size else drawn_by_sensitivity(data, K, size, seed)
