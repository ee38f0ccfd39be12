"""The search by k-means, which finds where the clusters lie before any m is tried.

A hard pass needs no powers, settles in a few steps and cannot collapse, so one hard search serves
every m. The restarts run on a small sample. The best of them is then mended by relocation.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array, threads
from fcmsim.core.engine.distances import Partition, gaps, hard_partition
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.search import relocation
from fcmsim.core.search.coreset import drawn_by_sensitivity
from fcmsim.core.search.diagnostics import at_best
from fcmsim.core.search.restarts import Plan
from fcmsim.core.search.starts import draw_block

MIN_ROWS, ROWS_PER_CLUSTER = 1000, 15  # of the restarts' sample: enough to show every cluster
MAX_STEPS = 20  # of k-means; the fuzzy passes that follow finish the work
FIRST_STEPS, KEPT = 2, 0.3  # after so many steps, only this share of the restarts goes on
SETTLED = 0.005  # the share of the samples that may still change cluster in k-means' last step
SMALL = 0.05  # of the mean cluster's weight; a lighter cluster may be outliers
MAX_ALTERNATIVES = 4  # partitions without some small clusters; each costs a relocation
FAR = 9  # times the median squared distance from a center, so three times the distance


class HardFit(NamedTuple):
    partition: Partition
    objective: float


def k_means(data: PreparedData, centers: Array, steps: int = MAX_STEPS) -> HardFit:
    """Lloyd's steps, until few samples change cluster."""
    hard = hard_partition(data, centers)
    for _ in range(steps):
        before, centers = hard.labels, hard.means
        hard = hard_partition(data, centers)
        if np.count_nonzero(hard.labels != before) <= SETTLED * data.n:
            break
    last_step = hard.sizes @ np.square(hard.means - centers).sum(axis=1)
    return HardFit(hard, float(hard.nearest @ data.weights - last_step))


def relocated(data: PreparedData, fit: HardFit) -> HardFit:
    return relocation.improved(data, fit, lambda fit: fit.partition, partial(k_means, data))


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
        found.append(relocated(rest, k_means(rest, hard.means)).partition)
    return found


def hard_search(data: PreparedData, K: int, plan: Plan) -> tuple[Partition, int]:
    """The best partition, and how many restarts found it: 0 if it took relocation."""
    size = max(MIN_ROWS, ROWS_PER_CLUSTER * K)
    few = drawn_by_sensitivity(data, K, size, plan.seed) if data.n > 2 * size else data

    def begun(number: int) -> tuple[Array, float]:
        seeds = draw_block(few, "kmeans++", K, 1, plan.seed, number).centers
        assert seeds is not None
        hard, objective = k_means(few, seeds[0], FIRST_STEPS)
        return hard.means, objective

    runs = sorted(threads.each(begun, range(plan.restarts)), key=lambda run: run[1])
    kept = [centers for centers, _ in runs[: math.ceil(KEPT * plan.restarts)]]
    ended = threads.each(partial(k_means, few), kept)
    objectives = np.array([run[1] for run in (*ended, *runs[len(kept) :])])
    hits = at_best(objectives, objectives.min())
    winner = ended[hits.argmax()]
    first = winner if few is data else k_means(data, winner.partition.means)
    best = relocated(data, first)
    return best.partition, int(hits.sum()) if best is first else 0
