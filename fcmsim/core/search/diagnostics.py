"""Signs that a fit is not what it seems."""

import numpy as np

from fcmsim.common import Array
from fcmsim.core.algorithms.geometry import chunks
from fcmsim.core.engine.distances import same_clusters
from fcmsim.core.engine.prepared import PreparedData

SAME_OPTIMUM = 1e-4  # objectives this near the best, relatively, count as the best
MAX_DENSE_FEATURES = 100  # past this, one singular value is found faster than all of them
FEW = 2  # samples in a cluster that are more likely outliers than a group


def at_best(objective: Array, best: float) -> Array:
    return objective <= best + SAME_OPTIMUM * abs(best)  # a user's objective may be negative


def twins(U: Array) -> Array:
    """For each cluster of n × K memberships, the first of those that it has become one with.

    Between such clusters a sample's label is decided by what little is left of the start.
    """
    known = U[~np.isnan(U[:, 0])]
    return np.asarray(same_clusters(known.T).argmax(axis=0))


def collapse_bound(data: PreparedData) -> float:
    """The m above which "every center at the mean" attracts; infinite if there is none."""
    features = len(data.mean)

    def scatter(vectors: Array) -> Array:
        """Multiply by the mean of y·yᵀ, where y is a sample's direction from the mean.

        It goes a chunk at a time, since copies of large data would cost more than the fit.
        """
        total = np.zeros(vectors.shape)
        for rows in chunks(data.n, features):
            y = data.rows(rows) - data.mean
            if data.holes is not None:
                y[data.holes[rows]] = 0
            squared = np.vecdot(y, y)
            share = np.divide(data.weights[rows], squared, out=squared, where=squared > 0)
            total += y.T @ (share[:, None] * (y @ vectors))
        return total / float(data.weights.sum())

    if features <= MAX_DENSE_FEATURES:
        top = np.linalg.eigvalsh(scatter(np.eye(features)))[-1]
    else:  # Lanczos, which never forms the features × features matrix
        from scipy.sparse.linalg import LinearOperator, eigsh

        matrix = LinearOperator((features,) * 2, lambda v: scatter(v.reshape(-1, 1)), dtype=float)
        first = np.random.default_rng(0).standard_normal(features)
        top = eigsh(matrix, 1, v0=first, tol=1e-6, return_eigenvectors=False)[0]
    return float(1 / (1 - 2 * top)) if top < 0.5 else np.inf
