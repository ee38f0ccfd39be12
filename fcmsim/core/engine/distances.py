"""Distances, hard partitions and seeds, for the search. Each chooses NumPy or a kernel itself."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array, threads
from fcmsim.core.algorithms.geometry import partial_distances, weighted_means
from fcmsim.core.engine.prepared import STRIPE, PreparedData, over_stripes, stripe_edges
from fcmsim.core.kernels import EQUAL, SAME_MEMBERSHIPS, compiled, worth_compiling

EVENLY = 2.0**-500  # a cap below every distance: all samples that lie on no center are as likely


def over_rows(
    kernel: Callable[..., None], X: Array, centers: Array, limits: Array | float, out: Array
) -> None:
    """Call a kernel that gives a value for each row, on threads if the rows are many."""
    shares = threads.shares(len(X)) if len(X) * sum(centers.shape) > STRIPE else [slice(None)]
    threads.each(lambda rows: kernel(X[rows], centers, limits, out[rows]), shares)


def squared_distances(X: Array, centers: Array) -> Array:
    """K × n. Over the features that a sample has, scaled up to all of them."""
    if not worth_compiling(X.size * len(centers)):
        return partial_distances(X, centers).T
    out = np.empty((len(centers), len(X)))
    compiled("samples").row_distances(X, np.array(centers, order="C"), out)
    return out


def gaps(centers: Array) -> Array:
    """K × K distances between centers, with infinity on the diagonal."""
    squared = squared_distances(centers, centers)
    squared.flat[:: len(centers) + 1] = np.inf
    return np.sqrt(squared, out=squared)


def same_clusters(U: Array) -> Array:
    """Tell which pairs of clusters have become one, for each K × n matrix of memberships."""
    products = U @ U.mT
    squares = np.linalg.diagonal(products)
    both = (squares[..., None] + squares[..., None, :]) / 2
    return np.asarray(2 * (both - products) <= SAME_MEMBERSHIPS**2 * both)


class Partition(NamedTuple):
    labels: Array  # each sample's nearest center
    nearest: Array  # and its squared distance from it
    sizes: Array  # each cluster's Σ w
    means: Array  # of each cluster's samples; its center, where it has none


def _partition_in_numpy(data: PreparedData, centers: Array) -> Partition:
    squared = squared_distances(data.coordinates, centers)
    labels = squared.argmin(axis=0)
    nearest = squared.min(axis=0)
    pull = data.weights * (labels == np.arange(len(centers))[:, None])
    means = weighted_means(data.coordinates, pull)
    means = np.where(np.isnan(means), centers, means)
    return Partition(labels, nearest, pull.sum(axis=1), means)


def hard_partition(data: PreparedData, centers: Array) -> Partition:
    if not worth_compiling():
        return _partition_in_numpy(data, centers)
    K, features = centers.shape
    edges = stripe_edges(data.panels, len(centers))
    labels = np.empty(data.panel_weights.size, int)
    nearest = np.empty(data.panel_weights.shape)
    sums = np.zeros((len(edges) - 1, 1 if data.holes is None else 2, K, features + 4))
    given = data.holed_panels, data.panel_weights, data.stretch, np.ascontiguousarray(centers)
    over_stripes(compiled("samples").partition, (*given, labels, nearest), edges, sums)
    total = sums.sum(axis=0)
    sizes = total[-1, :, -1]
    mass = sizes[:, None] if data.holes is None else total[0, :, :features]
    means = np.divide(total[-1, :, :features], mass, out=centers.copy(), where=mass > 0)
    return Partition(labels[: data.n], nearest.reshape(-1)[: data.n], sizes, means)


def _seed_in_numpy(data: PreparedData, marks: Array, cap: float) -> Array:
    X, trials = data.filled, np.arange(len(marks))
    nearest = np.ones((len(marks), data.n))
    chosen = []
    for k, own in enumerate(marks.swapaxes(0, 1)):
        running = np.cumsum(data.weights * np.minimum(nearest, cap), axis=1)
        rows = (running[:, None, :-1] <= (own * running[:, -1:])[..., None]).sum(axis=2)
        left = squared_distances(X, X[rows.ravel()]).reshape(*rows.shape, -1)
        left = np.minimum(left, nearest[:, None]) if k else left
        costs = np.minimum(left, cap) @ data.weights
        best = (costs * (1 - EQUAL) <= costs.min(axis=1, keepdims=True)).argmax(axis=1)
        nearest = left[trials, best]
        chosen.append(rows[trials, best])
    return np.asarray(X[np.transpose(chosen)])


def seed_centers(
    rng: np.random.Generator,
    data: PreparedData,
    K: int,
    trials: int = 1,
    candidates: int = 1,
    cap: float = np.inf,
) -> Array:
    """Put each trial's centers on samples, as k-means++ does. Gives trials × K × features.

    The first goes to any sample. Each later one goes to the best of some candidates, drawn by their
    squared distance from the centers so far. Of equally good ones the first is taken. No squared
    distance counts as more than `cap`, so a low one is blind to outliers.
    """
    first = rng.random((1, 1, trials)).repeat(candidates, axis=1)  # where there is no choice
    marks = np.vstack([first, rng.random((K - 1, candidates, trials))]).transpose(2, 0, 1)
    if not worth_compiling():
        return _seed_in_numpy(data, marks, cap)
    centers = np.empty((trials, K, len(data.mean)))
    compiled("samples").seed(data.panels, data.panel_weights, data.n, cap, marks, centers)
    return centers


def stable_order(data: PreparedData, centers: Array, sizes: Array) -> Array:
    """Largest cluster first; among equals, farthest from the mean; then by coordinates.

    Only the last depends on the axes, so rotating or reordering the data keeps the numbering.
    """
    K = len(centers)
    blur = 1e-3 * gaps(centers).min()  # runs from two seeds agree to within this
    keys = [
        (-sizes, 1e-9 * sizes.max()),
        (-np.linalg.norm(centers - data.mean, axis=1), blur),
        *((axis, blur) for axis in (centers if data.basis is None else centers @ data.basis.T).T),
    ]
    rank = np.zeros(K, int)
    for key, tolerance in keys:
        order = np.lexsort((key, rank))
        apart = (np.diff(rank[order]) > 0) | (np.diff(key[order]) > tolerance)
        rank[order] = np.concatenate([[0], apart.cumsum()])
        if apart.all():
            break
    return order
