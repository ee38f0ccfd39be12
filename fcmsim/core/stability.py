"""Measure how well each cluster of a fit comes back when a resample is clustered.

This is Hennig's (2007) bootstrap. A cluster is compared with the most similar one of the new fit,
on the rows that were drawn. The new fit knows nothing of the old one but its K and its m.

Only half as many rows are drawn as there are. A chance feature of the sample, such as the direction
in which a round cloud is best cut, is as large as what a full resample changes, so it would come
back too often and pass for stable.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.core.engine.clusters import assigned
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.engine.random_streams import stream
from fcmsim.core.search.best_fit import best_fit
from fcmsim.core.search.restarts import Plan

MIN_DRAWS = 15  # for each cluster, or a small table's clusters would be lost for want of rows
DISSOLVED = 0.5  # an agreement at or below which Hennig (2008) calls a cluster dissolved
# The least mean agreement for each verdict, as the manual of Hennig's fpc package has them.
VERDICTS = {"highly stable": 0.85, "stable": 0.75, "doubtful": 0.6, "unstable": 0.0}


class Stability(NamedTuple):
    """Of each cluster."""

    mean: Array
    error: Array  # the standard error of that mean
    dissolved: Array  # the share of the resamples in which it was


def best_jaccards(before: Array, after: Array, weights: Array, K: int) -> Array:
    """For each cluster `before`, the largest |both| / |either| with one `after`. Noise is −1."""
    cells = (before + 1) * (K + 1) + after + 1
    both = np.bincount(cells, weights, (K + 1) ** 2).reshape(K + 1, K + 1)
    either = both.sum(axis=1)[:, None] + both.sum(axis=0) - both
    best = (both / np.where(either > 0, either, 1))[1:, 1:].max(axis=1)
    return np.where(both[1:].any(axis=1), best, np.nan)  # none of its rows was drawn


def resampled(data: PreparedData, labels: Array, K: int, plan: Plan, trial: int) -> Array:
    """The agreements in one resample, which depends on the seed and the trial's number alone."""
    rng, rows = stream(plan.seed, "resamples", 0, data.n, trial), np.flatnonzero(data.weights)
    counts = np.bincount(
        rng.choice(rows, max(len(rows) // 2, min(len(rows), MIN_DRAWS * K))), minlength=data.n
    )
    drawn = np.flatnonzero(counts)
    if len(drawn) < K + plan.method.algorithm.shaped * (len(data.origin) + 1):
        return np.full(K, np.nan)  # too few rows to fit
    sample = data.subset(drawn, data.weights[drawn] * counts[drawn])
    if data.source is not None:
        sample = replace(sample, source=data.source[drawn])
    best = best_fit(sample, K, replace(plan, seed=int(rng.integers(2**62))))
    after = assigned(sample, best.parameters, best.method).labels
    return best_jaccards(labels[drawn], after, sample.weights, K)


def summarized(agreements: Array) -> Stability:
    """From resamples × K agreements."""
    known = np.ma.masked_invalid(agreements)
    error = known.std(axis=0, ddof=1) / np.ma.sqrt(known.count(axis=0))
    parts = known.mean(axis=0), error, (known <= DISSOLVED).mean(axis=0)
    return Stability(*(np.ma.filled(part, np.nan) for part in parts))


def verdict(mean: float) -> str:
    return next((word for word, least in VERDICTS.items() if mean >= least), "not known")
