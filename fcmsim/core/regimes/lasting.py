"""Fuzzy c-means in which a change of regime pays a switching penalty, since regimes last.

A window's squared distance to a regime is raised by what the cheapest path through time loses by
being in that regime there. The memberships and centers then follow as ever. The largest
memberships trace Viterbi's path, and at a penalty of 0 this is plain fuzzy c-means.

Distances are in units of the record's own noise (see `metric.py`), and so is the penalty. A window
that is clearly in another regime, as a slam is, outweighs it many times over.
"""

from typing import NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.core.algorithms.fcm import Algorithm

# In squared distances of windows that do not overlap. With the noise spread over 12 dimensions it
# is 3 nats, which is to expect a change in one window of 20.
PENALTY = 0.45
MAX_PASSES = 15  # of a crisp fit; few take half as many


class Path(NamedTuple):
    """A crisp fit, by which starts and numbers of regimes are compared."""

    cost: float  # the squared distances, and the penalties paid
    centers: Array
    labels: Array


def _crisp_fit(columns: Array, centers: Array, penalties: Array) -> Path:
    from fcmsim.core.regimes.loops import best_path

    centers, labels, before = centers.copy(), np.empty(len(penalties), np.int64), np.inf
    for _ in range(MAX_PASSES):
        cost = best_path(columns, centers, penalties, labels)
        if cost >= before * (1 - 1e-4):
            break
        before = cost
    return Path(cost, centers, labels)


def best_paths(
    Z: Array, penalties: Array, lag: int, most: int, tries: int, seed: int
) -> list[Path]:
    """The best crisp fit that is found for each K from 1 to `most`.

    Each K starts from equal slices of time, and from the fit before with one more center. That is
    put where the fit is poor, as in k-means++.
    """
    rng, columns = np.random.default_rng(seed), np.ascontiguousarray(Z.T)
    paths = [_crisp_fit(columns, Z.mean(axis=0, keepdims=True), penalties)]
    for K in range(2, most + 1):
        _, centers, labels = paths[-1]
        misfit = np.cumsum(np.sum((Z - centers[labels]) ** 2, axis=1))
        places = np.searchsorted(misfit, (np.arange(tries) + rng.random()) / tries * misfit[-1])
        around = (Z[max(0, t - lag // 2) : t + lag // 2 + 1].mean(axis=0) for t in places)
        starts = [np.array([part.mean(axis=0) for part in np.array_split(Z, K)])]
        starts += [np.vstack([centers, added]) for added in around]
        fits = (_crisp_fit(columns, start, penalties) for start in starts)
        paths.append(min(fits, key=lambda path: path.cost))
    return paths


def smoothed(distances: Array, penalties: Array) -> Array:
    """Windows × K squared distances, raised by the evidence of all windows before and after."""
    from fcmsim.core.regimes.loops import path_costs

    before = path_costs(distances.copy(), penalties)
    after = path_costs(distances[::-1].copy(), np.roll(penalties[::-1], 1))[::-1]
    both = before + after
    raised: Array = distances + both - both.min(axis=1, keepdims=True)
    return raised


def filtered(distances: Array, penalties: Array, memory: int) -> Array:
    """The same from the `memory` windows before each, so that nothing waits for later ones."""
    own, raised = distances.T.copy(), distances.T.copy()
    for _ in range(memory):  # each round looks one window further back
        behind = raised - raised.min(axis=0)
        raised[:, 1:] = own[:, 1:] + np.minimum(behind[:, :-1], penalties[1:])
    return raised.T.copy()


class Lasting(Algorithm):
    """The algorithm for one record, whose windows are the rows of X in the order of time."""

    invariant_to = ("shift",)

    def __init__(self, penalties: Array) -> None:
        self.penalties = penalties

    def distances(self, X: Array, centers: Array) -> Array:
        return smoothed(super().distances(X, centers), self.penalties)
