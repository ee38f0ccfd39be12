"""The choice of m: the largest on a ladder at which the clusters stay distinct.

The usual m = 2 draws all centers to the mean of data with many features.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from fcmsim.common import Array
from fcmsim.core.algorithms.fcm import FCM
from fcmsim.core.algorithms.geometry import weighted_means
from fcmsim.core.engine.distances import Partition, gaps, hard_partition, squared_distances
from fcmsim.core.engine.passes import memberships_at
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.search.restarts import BestRun, Plan

FUZZIFIERS = (2.0, 1.7, 1.5, 1.35, 1.25, 1.15, 1.1, 1.05)
FOR_MANY_FEATURES = (1.03, 1.02, 1.01, 1.005, 1.002, 1.001)  # the ladder goes on with these
MIN_SEPARATION = 0.7  # centers that are nearer than this share of their clusters' gap are merging
MIN_CRISPNESS = 0.5  # of the mean largest membership: halfway from 1/K to 1
MIN_SPREAD = 0.3  # of the centers' spread, left after one pass; distinct clusters keep over half

# Ever costlier fits at one m, each with the data that it was made on. The last is the result.
Stages = Callable[[float], Iterator[tuple[PreparedData, BestRun]]]


def distinctness(data: PreparedData, best: BestRun) -> float:
    """1 or more if the clusters are distinct, and 0 if they have collapsed."""
    K = len(best.centers)
    if best.collapsed or K == 1:
        return float(not best.collapsed)
    if not best.method.algorithm.euclidean:  # such clusters may well cross at one center
        U = memberships_at(data, best.parameters, best.method)[0]
        largest = float(np.average(U.max(axis=0), weights=data.weights))
        return (largest * K - 1) / (K - 1) / MIN_CRISPNESS
    # Too large an m draws two centers together, while the means of their hard clusters stay apart.
    hard = hard_partition(data, best.centers)
    between_means = gaps(hard.means)
    if not (hard.sizes.all() and between_means.all()):
        return 0.0
    pairs = np.isfinite(between_means)
    return float((gaps(best.centers)[pairs] / between_means[pairs]).min() / MIN_SEPARATION)


def highest_useful_m(hard: Partition, weights: Array) -> float:
    """Forecast the largest m on the ladder that is worth a pass over the data.

    A pass is worked out for K points in place of the samples. Each stands for a hard cluster, and
    lies off its center by the samples' lower quartile of distances, which errs toward crispness.
    """
    own = np.quantile(hard.nearest[weights > 0], 0.25)
    squared = own + squared_distances(hard.means, hard.means)

    def spread(centers: Array) -> float:
        offsets = centers - np.average(centers, axis=0, weights=hard.sizes)
        return math.sqrt(hard.sizes @ np.vecdot(offsets, offsets))

    for m in FUZZIFIERS:
        moved = weighted_means(hard.means, hard.sizes * FCM.memberships(squared, m).T ** m)
        if np.isnan(moved).any() or spread(moved) >= MIN_SPREAD * spread(hard.means):
            break
    return m


def at_the_best_m(stages: Stages, plan: Plan, highest: float = FUZZIFIERS[0]) -> BestRun:
    """Fit at the largest m that keeps the clusters distinct, or else comes nearest to it.

    A plan that does not ask for a choice gets its own m.
    """
    ladder = [m for m in FUZZIFIERS + FOR_MANY_FEATURES if m <= highest and plan.choose_m]
    scores = {}
    for m in ladder:
        for data, best in stages(m):
            scores[m] = distinctness(data, best)
            if scores[m] < 1:
                break
        else:
            return best
        # Even a round cloud parts below about 1 + 2 / features, so m is no longer the cause.
        if m <= min(FUZZIFIERS[-1], 1 + 1 / len(data.mean)):
            break
    *_, (_, best) = stages(max(scores, key=scores.__getitem__, default=plan.method.m))
    return best
