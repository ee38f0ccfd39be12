"""Fuzzy c-means under other metrics, each with the centers that minimize its own objective.

Both minimize J = Σ w · u^m · d. The distance d enters as it is, and is not squared.
"""

import numpy as np

from fcmsim.common import Array
from fcmsim.core.algorithms.fcm import Algorithm
from fcmsim.core.algorithms.geometry import partial_distances, stretch, weighted_means


class Manhattan(Algorithm):
    """Fuzzy c-medians (Jajuga 1991). A far value pulls on a center no harder than a near one."""

    name, kernel = "fcm-manhattan", "manhattan"
    invariant_to = ("shift",)
    takes_holes = True

    def distances(self, X: Array, centers: Array) -> Array:
        """d_ij = Σ_f |x_jf − c_if|, over the features that a sample has, scaled up to all."""
        holes, found = np.isnan(X), np.empty((len(centers), len(X)))
        for k, center in enumerate(centers):
            np.abs(X - center).sum(axis=1, where=~holes, out=found[k])
        if holes.any():
            found *= stretch(holes)
        return found.T

    def centers(self, X: Array, weights: Array, U: Array, m: float) -> Array:
        """c_if is the median of feature f, with the weights w_j · u_ij^m."""
        pull = weights * self.pull(U, m).T
        return np.column_stack([weighted_medians(values, pull) for values in X.T])


class Cosine(Algorithm):
    """Fuzzy c-means of directions. A sample's length does not count, and a center has length 1."""

    name, kernel = "fcm-cosine", "cosine"
    invariant_to = ("length", "rotation")

    def distances(self, X: Array, centers: Array) -> Array:
        """d_ij = 1 − cos(x_j, c_i), as half the squared chord, which is exact at small angles."""
        return partial_distances(directions(X), directions(centers)) / 2

    def centers(self, X: Array, weights: Array, U: Array, m: float) -> Array:
        """c_i is the direction of Σ_j w_j · u_ij^m · x_j / ‖x_j‖."""
        return directions(weighted_means(directions(X), weights * self.pull(U, m).T))


def weighted_medians(values: Array, pull: Array) -> Array:
    """For each row of K × n `pull`, the least value that has half of the pull at or below it.

    A hole does not count, and the median is NaN if nothing does.
    """
    order = values.argsort()[: max(1, np.count_nonzero(~np.isnan(values)))]  # NaN sorts last
    below = pull[:, order].cumsum(axis=1)
    middle = (below >= below[:, -1:] / 2).argmax(axis=1)
    return np.where(below[:, -1] > 0, values[order[middle]], np.nan)


def directions(X: Array) -> Array:
    """Each row at length 1. A row of zeros stays as it is."""
    largest = np.abs(X).max(axis=1, keepdims=True)
    X = X / np.where(largest > 0, largest, 1)  # so that no square overflows or vanishes
    lengths = np.sqrt(np.vecdot(X, X))[:, None]
    return X / np.where(lengths > 0, lengths, 1)
