"""Test whether samples form separate groups, or one cloud that any K only cuts up.

One cloud of any skew has no valley, and peaks have one even where they overlap. The dip test
(Hartigan and Hartigan 1985) asks the same of one column. Here centers say where to look, so it is
enough to count the samples around two neighbouring centers, and halfway between them.

A fit bends to its samples, and in many dimensions finds a valley in any. So the centers are fitted
to one half of the rows, and the other half is counted; then the halves change places.
"""

import math
from dataclasses import replace

import numpy as np

from fcmsim.common import Array
from fcmsim.core.algorithms.fcm import Algorithm
from fcmsim.core.engine.distances import gaps, squared_distances
from fcmsim.core.engine.method import Method
from fcmsim.core.engine.prepared import PreparedData, prepare
from fcmsim.core.engine.random_streams import stream
from fcmsim.core.search.restarts import restart

LEVEL = 0.05  # how often one cloud may pass for separate groups
MIN_ROWS = 8  # for each center; the counts of fewer cannot reach that level
WIDTH = 0.4  # of each stretch that is counted, over the distance between the two centers
IN_THE_TUBE = 0.9  # the share of two clusters' samples that are near enough to their line

# These only bound the work.
MAX_ROWS = 4000
MAX_PAIRS = 16
NULL_DRAWS = 2000
RESTARTS = 3
NEARLY_HARD = Method(1.1, solver="plain", stop="relative", tol=1e-4, max_iter=40)


def _neighbours(centers: Array) -> list[tuple[int, int]]:
    """Find the longest links of the shortest tree that joins the centers, by Prim's method."""
    apart, inside, links = gaps(centers), [0], []
    for _ in centers[1:]:
        onward = apart[inside]
        onward[:, inside] = np.inf
        place, joined = divmod(int(onward.argmin()), len(centers))
        links.append((inside[place], joined))
        inside.append(joined)
    return sorted(links, key=lambda link: -apart[link])[:MAX_PAIRS]


def _depths(rng: np.random.Generator, data: PreparedData, centers: Array) -> list[float]:
    """Measure each valley below the lower of its two peaks, in standard errors.

    Samples are counted in a tube around the line between two centers. The two clusters themselves
    would not do: they are narrower where they meet, which looks like a valley.
    """
    squared = squared_distances(data.coordinates, centers)
    labels = squared.argmin(axis=0)
    steps = np.sqrt(12 * data.rounding)
    depths = []
    for i, j in _neighbours(centers):
        line = centers[j] - centers[i]
        length = line @ line
        members = (labels == i) | (labels == j)
        if not (length and members.any()):
            continue
        along = 0.5 + (squared[i] - squared[j]) / (2 * length)
        across = (squared[i] / length - along**2).round(6)
        inside = data.weights * (across <= np.quantile(across[members], IN_THE_TUBE))
        # Without this blur there is a valley between any two integers, or levels of a category.
        along += rng.uniform(-1, 1, data.n) * np.abs(steps * line).max() / length
        stretches = np.abs(along - np.array([[0], [1], [0.5]])) <= WIDTH / 2
        counts = stretches @ inside
        variances = stretches @ inside**2
        peak = counts[:2].argmin()
        depths.append((counts[peak] - counts[2]) / (math.sqrt(variances[peak] + variances[2]) or 1))
    return depths


def valley_lead(data: PreparedData, K: int, seed: int, level: float, algorithm: Algorithm) -> float:
    """Test for valleys between K centers: above 0 if there are any, NaN if the rows are too few.

    The statistic is the root of the summed squares of the valleys' depths. It is set against that
    of a flat cloud, which of all single clouds comes nearest to having valleys.
    """
    rng = stream(seed, "valleys", K, data.n, 0)
    rows = rng.permutation(np.flatnonzero(data.weights))[: max(MAX_ROWS, 2 * MIN_ROWS * K)]
    K = min(K, len(rows) // MIN_ROWS)
    if K < 2:
        return math.nan
    halves = [data.subset(half, data.weights[half]) for half in np.array_split(rows, 2)]
    method = replace(NEARLY_HARD, algorithm=algorithm)
    depths = []
    for fitted, counted in (halves, halves[::-1]):
        centers = restart(fitted, K, "kmeans++", method, RESTARTS, seed).centers
        depths += _depths(rng, counted, centers)
    by_chance = np.linalg.norm(rng.standard_normal((NULL_DRAWS, len(depths))).clip(0), axis=1)
    return float(np.linalg.norm(np.maximum(depths, 0)) - np.quantile(by_chance, 1 - level))


def with_random_lengths(data: PreparedData, seed: int) -> PreparedData:
    """Move rows that were scaled to one length off their sphere, which is hollow like a valley.

    The lengths are those of Gaussian noise, so that noise becomes one Gaussian cloud again.
    """
    X = data.restore(data.coordinates)
    lengths = np.sqrt(np.nansum(X**2, axis=1))
    drawn = np.sqrt(stream(seed, "lengths", 1, data.n, 0).chisquare(X.shape[1] - 1 or 1, data.n))
    return prepare(X * (drawn / np.where(lengths > 0, lengths, 1))[:, None], data.weights)
