"""Tell a sample that is unlike anything in training from one that merely lies between clusters.

Memberships cannot, since they always sum to 1, and a distance dilutes one strange feature among
many usual ones. So a sample's score is its largest per-feature z-score, in the cluster where
that is least. It is given as a multiple of the limit that training set.
"""

from itertools import product

import numpy as np

from fcmsim.common import Array
from fcmsim.core.engine.distances import over_rows
from fcmsim.core.kernels import compiled, worth_compiling
from fcmsim.monitor.model import NoveltyModel

MIN_LIMIT = 4.0  # standard deviations: one normal value in 16,000 lies beyond
# A spectrum's levels have long tails, which a few hundred windows may happen not to show.
MIN_LIMIT_FOR_RECORDS = 5.0
FALSE_ALARMS = 0.01  # the share of training samples that would score above the limit
SIDES = ("low", "high")
PRIOR = 2  # samples' worth of the pooled variance that each cluster's own is mixed with
MAX_VALUES = 2_000_000  # used to set the limit


def scores(X: Array, usual: NoveltyModel, clusters: slice = slice(None)) -> Array:
    """Score each sample in the best of `clusters`. A sample with no value scores 0."""
    means = usual.means[clusters]
    deviations = usual.deviations[clusters]
    if worth_compiling():
        found = np.empty(len(X))
        over_rows(compiled("samples").least_deviation, X, means, deviations, found)
    else:
        with np.errstate(over="ignore"):
            scaled = (np.abs(X - mean) / sd for mean, sd in zip(means, deviations, strict=True))
            found = np.min([np.fmax.reduce(z, axis=1, initial=0) for z in scaled], axis=0)
    return found / usual.limit


def most_alike(X: Array, usual: NoveltyModel) -> Array:
    """For each sample, the cluster that most of its features fit, however far off a few are."""
    unit = usual.deviations.mean(axis=0)
    with np.errstate(over="ignore"):
        sums = [np.nansum(np.abs(X - mean) / unit, axis=1) for mean in usual.means]
    return np.asarray(np.argmin(sums, axis=0))


def z_scores(X: Array, usual: NoveltyModel, clusters: Array | int) -> Array:
    """Give each feature in standard deviations of its sample's cluster."""
    with np.errstate(over="ignore"):
        return np.asarray((X - usual.means[clusters]) / usual.deviations[clusters])


def strangest(X: Array, usual: NoveltyModel, clusters: Array | int) -> tuple[Array, Array]:
    """Give the feature that sets each sample's score in its cluster, and its place in `SIDES`."""
    z = z_scores(X, usual, clusters)
    features = np.nanargmax(np.abs(z), axis=1)
    return features, 1 * (z[np.arange(len(X)), features] > 0)


def completed(X: Array, usual: NoveltyModel) -> Array:
    """Give a sample's holes the usual values of the cluster that the rest of it is most like."""
    holes = np.isnan(X)
    return np.where(holes, usual.means[most_alike(X, usual)], X) if holes.any() else X


def _imputed(X: Array, labels: Array) -> Array:
    """Each hole takes a value from the same cluster, which keeps that cluster's scatter."""
    if not (holes := np.isnan(X)).any():
        return X
    X = X.copy()
    for k, column in product(np.unique(labels), np.flatnonzero(holes.any(axis=0))):
        own = labels == k
        gone = holes[:, column]
        donors = X[own & ~gone, column] if (own & ~gone).any() else X[~gone, column]
        X[own & gone, column] = np.resize(donors, np.count_nonzero(own & gone))
    return X


def learn(X: Array, labels: Array, centers: Array, record: bool, lag: int = 1) -> NoveltyModel:
    """Learn the clusters' scatter and the limit. `lag` windows begin within one window's length."""
    K = len(centers)
    X = _imputed(X, labels)
    unit = np.maximum(np.maximum(X.max(axis=0), -X.min(axis=0)), 1e-280)  # keeps squares in range
    sizes = np.bincount(labels, minlength=K)[:, None]
    means = centers / unit
    scatter = np.zeros(centers.shape)
    for k in np.flatnonzero(sizes):
        members = X[labels == k]
        members /= unit
        means[k] = members.mean(axis=0)
        members -= means[k]
        scatter[k] = np.einsum("ij,ij->j", members, members)
    prior = PRIOR * scatter.sum(axis=0) / max(1, len(X) - K) + 1e-26
    deviations = np.sqrt((scatter + prior) / (np.maximum(sizes - 1, 0) + PRIOR))

    # Each sample is scored against its cluster without itself, as a new sample would be. Nor does
    # a new window share samples with training, so those that overlap it are taken out too.
    some = np.arange(0, len(X), max(1, X.size // MAX_VALUES))
    own = labels[some]
    others = sizes[own]
    sums = np.zeros((len(some), X.shape[1]))
    left = scatter[own]
    for shift in range(1 - lag, lag):
        near = (some + shift).clip(0, len(X) - 1)
        out = ((near == some + shift) & (labels[near] == own))[:, None]
        offset = (X[near] / unit - means[own]) * out
        others -= out
        sums += offset
        left -= offset**2
    others = np.maximum(others, 1)
    offset = X[some] / unit - means[own] + sums / others
    left = np.maximum(left - sums**2 / others, 0)
    z = np.abs(offset) / np.sqrt((left + prior) / (others - 1 + PRIOR))
    least = MIN_LIMIT_FOR_RECORDS if record else MIN_LIMIT
    limit = max(least, float(np.quantile(z.max(axis=1), 1 - FALSE_ALARMS)))
    return NoveltyModel(means * unit, deviations * unit, limit)
