"""The search by k-means, which finds where the clusters lie before any m is tried.

A hard pass needs no powers, settles in a few steps and cannot collapse, so one hard search serves
every m. The restarts run on a small sample. The best of them is then mended by relocation.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fcmsim.common import Array, threads
from fcmsim.core.algorithms.declarations import Parameters
from fcmsim.core.engine.distances import Partition, gaps, hard_partition
from fcmsim.core.engine.method import Method
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.engine.random_streams import stream
from fcmsim.core.search.coreset import drawn_by_sensitivity
from fcmsim.core.search.relocation import improved
from fcmsim.core.search.restarts import BestRun, Plan, best_among
from fcmsim.core.search.starts import kmeans_plus_plus

HARD = Method(m=1)  # k-means is the limit of fuzzy c-means
MIN_ROWS, ROWS_PER_CLUSTER = 1000, 15  # of the restarts' sample: enough to show every cluster
MAX_STEPS = 20  # of k-means; the fuzzy passes that follow finish the work
FIRST_STEPS, KEPT = 2, 0.3  # after so many steps, only this share of the restarts goes on
SETTLED = 0.005  # the share of the samples that may still change cluster in k-means' last step
SMALL = 0.05  # of the mean cluster's weight; a lighter cluster may be outliers
MAX_ALTERNATIVES = 4  # partitions without some small clusters; each costs a relocation
FAR = 9  # times the median squared distance from a center, so three times the distance


def k_means(data: PreparedData, centers: Array, steps: int = MAX_STEPS) -> BestRun:
    """Lloyd's steps, until few samples change cluster."""
    hard = hard_partition(data, centers)
    for _ in range(steps):
        before, centers = hard.labels, hard.means
        hard = hard_partition(data, centers)
        if np.count_nonzero(hard.labels != before) <= SETTLED * data.n:
            break
    last_step = hard.sizes @ np.square(hard.means - centers).sum(axis=1)
    return BestRun(Parameters(hard.means), HARD, hard.nearest @ data.weights - last_step)


def without_small_clusters(data: PreparedData, hard: Partition) -> list[Partition]:
    """Partitions in which ever more of the small clusters have lost their center.

    Fuzzy c-means charges less for an outlier than k-means does, so it may prefer one of these.
    """
    small = hard.sizes < SMALL * hard.sizes.mean()
    if not small.any() or len(small) < 3:  # a move takes three clusters
        return []
    usual = np.median(hard.nearest[~small[hard.labels] & (data.weights > 0)])
    near = hard.nearest <= FAR * usual  # or the next outlier would take the freed center
    worth = hard.sizes * gaps(hard.means).min(axis=1) ** 2  # what J would rise by without each
    least_needed = sorted(np.flatnonzero(small), key=worth.__getitem__)
    found = []
    counts = np.geomspace(1, len(least_needed), MAX_ALTERNATIVES).round().astype(int)
    for count in np.unique(counts):
        rest = data.reweighted(data.weights * near * ~np.isin(hard.labels, least_needed[:count]))
        found.append(improved(rest, k_means(rest, hard.means), partial(k_means, rest))[1])
    return found


def hard_search(data: PreparedData, K: int, plan: Plan) -> tuple[BestRun, Partition]:
    size = max(MIN_ROWS, ROWS_PER_CLUSTER * K)
    few = drawn_by_sensitivity(data, K, size, plan.seed) if data.n > 2 * size else data

    def begun(number: int) -> BestRun:
        rng = stream(plan.seed, "kmeans++", K, few.n, number)
        return k_means(few, kmeans_plus_plus(rng, few, K, 1)[0], FIRST_STEPS)

    runs = sorted(threads.each(begun, range(plan.restarts)), key=lambda run: run.objective)
    kept = math.ceil(KEPT * plan.restarts)
    runs[:kept] = threads.each(lambda run: k_means(few, run.centers), runs[:kept])
    best = best_among(runs)
    if few is not data:
        best = replace(k_means(data, best.centers), runs=best.runs, hits=best.hits)
    return improved(data, best, partial(k_means, data))
