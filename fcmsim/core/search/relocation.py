"""Move stranded centers to where they are needed.

With many clusters nearly every start puts two centers in one group and one between two others. No
iteration mends that, and the restarts that it takes grow exponentially with K. So the
cheapest mergers pay for the best cuts, many at a time, and the rounds hardly grow with K.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.core.algorithms.geometry import MIN_MASS, weighted_means
from fcmsim.core.engine.distances import Partition, hard_partition, squared_distances
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.search.diagnostics import at_best
from fcmsim.core.search.restarts import BestRun, from_centers

MAX_ROUNDS = 20  # each mends about half of what is wrong
MAX_SINGLE_MOVES = 3  # that are tried one by one, if the sure ones together do not pay
OPTIMISM = 2  # a merger's cost is overstated by up to this, since other centers close ranks
TRIAL_PASSES = 20  # in which a move must pay off; a good one does so at once
MAX_CUT_SAMPLES = 2000  # about as many show a cluster's longest axis well enough


class Cut(NamedTuple):
    """A cluster in two halves."""

    saving: float  # in the sum of squares
    cluster: int
    means: Array  # 2 × features


class Move(NamedTuple):
    """Two clusters become one, and the center that is freed helps to split a third."""

    clusters: list[int]
    centers: Array  # their three new ones
    sure: bool  # whether it lowers J even if no other sample changes cluster


def _cut(data: PreparedData, hard: Partition, k: int) -> Cut:
    """Cut cluster k across its longest axis, where that saves the most."""
    members = np.flatnonzero(hard.labels == k)
    stride = max(1, len(members) // MAX_CUT_SAMPLES)
    y, weights = data.rows(members[::stride]) - hard.means[k], data.weights[members[::stride]]
    y[np.isnan(y)] = 0
    axis = y[(np.vecdot(y, y) * weights).argmax()]
    for _ in range(5):  # power iteration
        axis = (y @ (axis / (np.linalg.norm(axis) or 1)) * weights) @ y
    order = np.argsort(along := y @ axis)
    below = weights[order].cumsum()
    both = below * (below[-1] - below)
    savings = np.square((weights * along)[order].cumsum()) / np.where(both > 0, both, np.inf)
    side = along > along[order[savings.argmax()]]
    halves = weights * [side, ~side]
    shifts = np.nan_to_num(weighted_means(y, halves))
    return Cut(stride * halves.sum(axis=1) @ np.vecdot(shifts, shifts), k, hard.means[k] + shifts)


def _moves(data: PreparedData, hard: Partition) -> list[Move]:
    """Pair each cut, best first, with the cheapest merger of two other clusters.

    A sure move has its clusters to itself, so that all the sure ones can be made at once.
    """
    sizes = hard.sizes + MIN_MASS
    costs = squared_distances(hard.means, hard.means) / (1 / sizes + 1 / sizes[:, None])  # Ward's
    np.fill_diagonal(costs, np.inf)
    partners = costs.argmin(axis=1)
    mergers = sorted(enumerate(partners), key=lambda pair: costs[pair])
    # No cut saves more than its cluster's sum of squares.
    wide = np.bincount(hard.labels, data.weights * hard.nearest) > costs.min() / OPTIMISM
    cuts = [_cut(data, hard, k) for k in np.flatnonzero(wide).tolist()]
    moves = []
    taken: set[int] = set()
    for cut in sorted(cuts, reverse=True):
        free = (pair for pair in mergers if cut.cluster not in pair and taken.isdisjoint(pair))
        pair = next(free, None)
        if pair and cut.cluster not in taken and OPTIMISM * cut.saving > costs[pair]:
            merged = np.average(hard.means[[*pair]], axis=0, weights=sizes[[*pair]])
            centers = np.vstack([merged, cut.means])
            move = Move([*pair, cut.cluster], centers, sure=cut.saving > costs[pair])
            moves.append(move)
            if move.sure:
                taken.update(move.clusters)
    return moves


def improved(
    data: PreparedData, best: BestRun, refit: Callable[[Array], BestRun]
) -> tuple[BestRun, Partition]:
    """Move centers and `refit`, for as long as that lowers J. Else give the same fit back."""
    hard = hard_partition(data, best.centers)
    for _ in range(MAX_ROUNDS):
        moves = _moves(data, hard)
        sure = [move for move in moves if move.sure]
        attempts = [[move] for move in moves[:MAX_SINGLE_MOVES]]
        if len(sure) > 1:
            attempts.insert(0, sure)
        for together in attempts:
            centers = hard.means.copy()
            for move in together:
                centers[move.clusters] = move.centers
            tried = refit(centers)
            if not at_best(np.array(best.objective), tried.objective):
                best = replace(tried, method=best.method, runs=best.runs, hits=0)
                hard = hard_partition(data, best.centers)
                break
        else:
            break
    return best, hard


def relocate(data: PreparedData, best: BestRun) -> BestRun:
    """Improve a fuzzy fit. Each move gets a few passes, and only the last fit runs to its end."""
    if len(best.centers) < 3:  # a move takes three clusters
        return best
    brief = replace(best.method, max_iter=min(best.method.max_iter, TRIAL_PASSES))
    moved, _ = improved(data, best, lambda centers: from_centers(data, centers, brief))
    if moved is best or moved.converged:
        return moved
    return replace(from_centers(data, moved.centers, best.method), runs=best.runs, hits=0)
