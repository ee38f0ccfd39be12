"""Telling a sample that is unlike anything in training from one that merely lies between clusters.

Memberships cannot, since they always sum to 1, and a distance dilutes one strange feature among
many usual ones. So a sample's score is its largest per-feature z-score, in the cluster where
that is least.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array

LEAST_LIMIT = 4.0
FALSE_ALARMS = 0.01  # the share of training samples that would score above the limit
PRIOR = 2  # samples' worth of the pooled variance that each cluster's own is mixed with
MOST_VALUES = 2_000_000  # worked on at a time, and used to set the limit


class Familiar(NamedTuple):
    means: Array  # K × features, of the hard clusters
    deviations: Array
    limit: float


def scores(X: Array, means: Array, deviations: Array) -> Array:
    least = np.full(len(X), np.inf)
    step = max(1, MOST_VALUES // X.shape[1])
    for rows in (slice(first, first + step) for first in range(0, len(X), step)):
        for mean, deviation in zip(means, deviations, strict=True):
            with np.errstate(over="ignore"):
                z = np.abs(X[rows] - mean) / deviation
            np.minimum(least[rows], np.fmax.reduce(z, axis=1), out=least[rows])
    return least


def _filled(X: Array, labels: Array) -> Array:
    """Each hole takes a value from the same cluster, which keeps that cluster's scatter."""
    if not (holes := np.isnan(X)).any():
        return X
    X = X.copy()
    for k, column in product(np.unique(labels), np.flatnonzero(holes.any(axis=0))):
        own, gone = labels == k, holes[:, column]
        donors = X[own & ~gone, column] if (own & ~gone).any() else X[~gone, column]
        X[own & gone, column] = np.resize(donors, np.count_nonzero(own & gone))
    return X


def learn(X: Array, labels: Array, centers: Array) -> Familiar:
    K, X = len(centers), _filled(X, labels)
    unit = np.maximum(np.maximum(X.max(axis=0), -X.min(axis=0)), 1e-280)  # keeps squares in range
    sizes = np.bincount(labels, minlength=K)[:, None]
    means, scatter = centers / unit, np.zeros(centers.shape)
    for k in np.flatnonzero(sizes):
        members = X[labels == k]
        members /= unit
        means[k] = members.mean(axis=0)
        members -= means[k]
        scatter[k] = np.einsum("ij,ij->j", members, members)
    prior = PRIOR * scatter.sum(axis=0) / max(1, len(X) - K) + 1e-26
    deviations = np.sqrt((scatter + prior) / (np.maximum(sizes - 1, 0) + PRIOR))

    # Each sample is scored against its cluster without itself, as a new sample would be.
    some = slice(None, None, max(1, X.size // MOST_VALUES))
    own = labels[some]
    others = np.maximum(sizes[own] - 1, 1)
    offset = X[some] / unit - means[own]
    left = np.maximum(scatter[own] - offset**2 * (others + 1) / others, 0)
    z = np.abs(offset) * (others + 1) / others / np.sqrt((left + prior) / (others - 1 + PRIOR))
    limit = max(LEAST_LIMIT, float(np.quantile(z.max(axis=1), 1 - FALSE_ALARMS)))
    return Familiar(means * unit, deviations * unit, limit)
