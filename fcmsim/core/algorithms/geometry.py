"""Distances and means of samples that lie a row each, with NaN for a hole."""

import numpy as np

from fcmsim.common import Array, threads

CHUNK = 100_000  # values that NumPy works on at a time, so that its temporaries stay in the cache
WORTH_SCIPY = 500_000  # terms; its distances are four times as fast, but slow to import
MIN_MASS = 1e-300  # a cluster with less pulls its center nowhere; near the least normal double


def chunks(n: int, width: int) -> list[slice]:
    """Runs of samples that have `width` values each."""
    size = max(64, CHUNK // width)
    return [slice(first, min(first + size, n)) for first in range(0, n, size)]


def stretch(holes: Array) -> Array:
    """For each sample, all the features over those that it has."""
    return np.asarray(holes.shape[1] / np.maximum((~holes).sum(axis=1), 1))


def partial_distances(X: Array, centers: Array) -> Array:
    """n × K, squared. Over the features that a sample has, scaled up to all of them."""
    holes = np.isnan(X)
    holed = holes.any()
    if not holed and X.size * len(centers) > WORTH_SCIPY:
        from scipy.spatial.distance import cdist

        return np.asarray(cdist(centers, X, "sqeuclidean").T)
    squared, columns = np.empty((len(centers), len(X))), np.ascontiguousarray(X.T)
    size = max(1, CHUNK // 4 // max(1, X.size))  # centers that are taken at once
    for first in range(0, len(centers), size):
        offsets = columns - centers[first : first + size, :, None]
        if holed:
            offsets[:, holes.T] = 0
        np.einsum("kfj,kfj->kj", offsets, offsets, out=squared[first : first + size])
    if holed:
        squared *= stretch(holes)
    return squared.T


@np.errstate(invalid="ignore")
def weighted_means(X: Array, pull: Array) -> Array:
    """K × features, from K × n `pull`. A hole does not count; NaN if nothing does."""

    def sums(rows: slice) -> Array:
        x, own = X[rows], pull[:, rows]
        holes = np.isnan(x)
        if holes.any():
            return np.array([own @ np.where(holes, 0, x), own @ ~holes])
        return np.array(np.broadcast_arrays(own @ x, own.sum(axis=1, keepdims=True)))

    total, mass = threads.total(sums, chunks(len(X), len(pull) + X.shape[1]))
    return np.asarray(total / mass)
