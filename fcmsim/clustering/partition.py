"""The hard partition that centers make, and the order in which its clusters are numbered."""

import numpy as np

from fcmsim.clustering.memory import tiles
from fcmsim.clustering.space import Space
from fcmsim.clustering.update import squared_distances
from fcmsim.common import Array


def gaps(centers: Array) -> Array:
    """Distances between all pairs of centers, from differences."""
    pairs = [np.linalg.norm(centers[k + 1 :] - center, axis=1) for k, center in enumerate(centers)]
    return np.concatenate(pairs)


def hard_sums(space: Space, labels: Array, K: int) -> Array:
    """Each hard cluster's weighted sum of `Space.points`."""
    sums = np.zeros((K, space.points.shape[1]))
    for rows in tiles(space, K):
        member = labels[rows] == np.arange(K)[:, None]
        weights = 1.0 if space.weights is None else space.weights[rows]
        sums += (member * weights) @ space.points[rows]
    return sums


def nearest_two(space: Space, centers: Array) -> tuple[Array, Array]:
    """Each sample's nearest center, and how much farther (squared) its second nearest is."""
    labels, margin = np.empty(space.n, np.intp), np.zeros(space.n)
    for rows in tiles(space, len(centers)):
        squared = squared_distances(space, centers[:, None], rows)[:, 0]
        labels[rows] = squared.argmin(axis=0)
        if len(centers) > 1:
            squared.partition(1, axis=0)
            margin[rows] = squared[1] - squared[0]
    return labels, margin


def stable_order(space: Space, centers: Array) -> Array:
    """Largest cluster first; among equals, farthest from the mean; then by coordinates.

    Only the last depends on the axes, so rotating or reordering the data keeps the numbering.
    """
    K = len(centers)
    sizes = hard_sums(space, nearest_two(space, centers)[0], K)[:, -2]
    blur = 1e-3 * gaps(centers).min(initial=np.inf)  # runs from two seeds agree to within this
    keys = [
        (-sizes, 1e-9 * sizes.max()),
        (-np.linalg.norm(centers - space.mean, axis=1), blur),
        *((axis, blur) for axis in (centers if space.basis is None else centers @ space.basis.T).T),
    ]
    rank = np.zeros(K, int)
    for key, tolerance in keys:
        order = np.lexsort((key, rank))
        apart = (np.diff(rank[order]) > 0) | (np.diff(key[order]) > tolerance)
        rank[order] = np.concatenate([[0], apart.cumsum()])
        if apart.all():
            break
    return order
