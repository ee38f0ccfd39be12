"""Signs that a fit is not what it seems."""

import numpy as np

from fcmsim.clustering.memory import tiles
from fcmsim.clustering.partition import gaps, hard_sums
from fcmsim.clustering.space import Space
from fcmsim.common import Array

SAME_MEMBERSHIPS = 0.01  # two clusters are one when their memberships differ by less, relatively
SAME_OPTIMUM = 1e-4  # objectives this near the best, relatively, count as the best
LEAST_SEPARATION = 0.7


def collapsed(U: Array) -> Array:
    """For each trial: have two of its clusters become one, or has one emptied?"""
    K = len(U)
    overlap = U.transpose(1, 0, 2) @ U.transpose(1, 2, 0)
    own = overlap[:, range(K), range(K)]
    both = own[:, :, None] + own[:, None, :]
    alike = both - 2 * overlap <= SAME_MEMBERSHIPS**2 * both / 2
    found: Array = (alike.sum(axis=(1, 2)) > K) | (own == 0).any(axis=1)
    return found


def at_best(objective: Array, best: float) -> Array:
    return objective <= best * (1 + SAME_OPTIMUM)


def separation(space: Space, centers: Array, labels: Array) -> float:
    """The least ratio of two centers' distance to that of their hard clusters' means.

    It is near 1 for sound clusters, and falls to 0 as too large an m draws centers together.
    """
    sums = hard_sums(space, labels, len(centers))
    if not sums[:, -2].all():
        return 0.0
    hard = gaps(sums[:, :-2] / sums[:, -2:-1])
    return float((gaps(centers) / hard).min(initial=1)) if hard.all() else 0.0


def collapse_bound(space: Space) -> float:
    """The m above which "every center at the mean" attracts; infinite if there is none."""
    dimensions = len(space.mean)
    weights = np.ones(space.n) if space.weights is None else space.weights

    def scatter(vectors: Array) -> Array:
        """The mean of y·yᵀ, y being a sample's direction from the mean, times `vectors`."""
        total = np.zeros(vectors.shape)
        for rows in tiles(space, 1):
            y = space.coordinates[rows] - space.mean
            squared = np.vecdot(y, y)
            share = np.divide(weights[rows], squared, out=np.zeros(len(y)), where=squared > 0)
            total += y.T @ (share[:, None] * (y @ vectors))
        return total / float(weights.sum())

    if dimensions <= 100:
        top = np.linalg.eigvalsh(scatter(np.eye(dimensions)))[-1]
    else:  # Lanczos, which never forms the dimensions × dimensions matrix
        from scipy.sparse.linalg import LinearOperator, eigsh

        matrix = LinearOperator((dimensions,) * 2, lambda v: scatter(v.reshape(-1, 1)), dtype=float)
        first = np.random.default_rng(0).standard_normal(dimensions)
        top = eigsh(matrix, 1, v0=first, tol=1e-6, return_eigenvectors=False)[0]
    return float(1 / (1 - 2 * top)) if top < 0.5 else np.inf


def distinct_rows(X: Array, weights: Array | None, enough: int) -> int:
    """How many different rows have weight, counting no further than `enough`."""
    seen: set[bytes] = set()
    for i, row in enumerate(X):
        if weights is None or weights[i]:
            seen.add((row + 0.0).tobytes())  # −0.0 + 0.0 is 0.0
            if len(seen) == enough:
                break
    return len(seen)
