"""Signs that a fit is not what it seems."""

import numpy as np

from fcmsim.common import Array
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
    y = data.rows(slice(None))
    y -= data.mean
    y[np.isnan(y)] = 0
    # Each sample's direction from the mean, so scaled that yᵀy is the weighted mean of the squares.
    squared = np.vecdot(y, y) * data.weights.sum()
    y *= np.sqrt(data.weights / np.where(squared > 0, squared, np.inf))[:, None]
    if y.shape[1] <= MAX_DENSE_FEATURES:
        top = np.linalg.eigvalsh(y.T @ y)[-1]
    else:  # Lanczos, which never forms that matrix
        from scipy.sparse.linalg import svds

        top = svds(y, 1, tol=1e-3, random_state=0, return_singular_vectors=False)[0] ** 2
    return float(1 / (1 - 2 * top)) if top < 0.5 else np.inf
