"""Learn a projection of windows that shows their regimes, and tell steps in a level from drift.

Windows that are near in time are mostly in one regime, so whatever differs between them is noise.
The projection divides each direction by that noise, and keeps those that then vary the most. This
is slow feature analysis (Wiskott and Sejnowski 2002), with a ridge. It needs no labels.

A slam is over in one window, and would count as noise. So pairs of windows that differ by far more
than the others can be left out of the noise.
"""

import math
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array

DIMENSIONS = 12  # that are kept: enough to set 13 regimes apart from one another
COMPONENTS = 64  # the principal components among which they are sought
NEAR = 2  # window lengths, within which two windows are a pair
MAX_PAIRS = 3000
MAX_LAGS = 8  # different distances in time among the pairs
MIN_NOISE = 0.02  # of its group's mean: a feature that seldom moves is not trusted without bound
# No direction counts as quieter than this share of the noise, lest a short record be overfitted.
# The loudest directions, which follow the phase of a periodic load, are not counted in that noise.
RIDGE, LOUDEST = 0.02, 6
SILENCE = 0.02  # the least noise that is reckoned with; that of a real record is about 1
PROBES = 3  # the principal components along which jumps are looked for
JUMP = 8.0  # standard deviations of the ordinary differences
HIDDEN = 4.0  # a direction whose variance is under so many times its noise would be lost

MIN_EVIDENCE = 4.0  # in nats: odds of about 50 to 1
MAX_RUN = 256  # values; it bounds the time, and a longer run pays for one more step
OVER_ITS_SIDES = 1.5  # times the RMS of the windows before and after
NORMAL_MEDIAN = 0.6745  # of the absolute value of a standard normal
MIN_VARIANCE = 1e-6  # of the whole: the noise of a level that is exactly constant between steps


class Groups(NamedTuple):
    of_features: Array  # each feature's place in the next two
    weights: Array
    finest: Array  # the least SD that counts as noise


class Pairs(NamedTuple):
    earlier: Array
    later: Array

    def differences(self, values: Array) -> Array:
        return values[self.later] - values[self.earlier]

    def only(self, kept: Array) -> "Pairs":
        """Those that are `kept`, unless that leaves none."""
        return Pairs(self.earlier[kept], self.later[kept]) if kept.any() else self

    def noise(self, values: Array) -> Array:
        """The variance of each column, as far as it shows between near windows."""
        differences = self.differences(values)
        found: Array = np.einsum("ij,ij->j", differences, differences) / (2 * len(differences))
        return found


def near_pairs(count: int, lag: int) -> Pairs:
    """`lag` is the number of windows to a window's length: 1 if they do not overlap."""
    lags = np.unique(np.linspace(0, NEAR * lag, MAX_LAGS + 1)[1:].round().clip(1, count - 1))
    earlier = np.concatenate([np.arange(count - int(apart)) for apart in lags])
    later = np.concatenate([np.arange(int(apart), count) for apart in lags])
    some = np.random.default_rng(0).permutation(len(earlier))[:MAX_PAIRS]
    return Pairs(earlier[some], later[some])


def _scales(features: Array, pairs: Pairs, groups: Groups) -> Array:
    """What makes the features of a group equally noisy, with its weight as their whole noise."""
    noise, (each, weights, finest) = pairs.noise(features).astype(float), groups
    sizes = np.bincount(each, minlength=len(weights)).clip(1)
    usual = np.bincount(each, noise, len(weights)) / sizes
    noise += MIN_NOISE * usual[each] + finest[each] ** 2
    shares = np.divide((weights / sizes)[each], noise, out=np.zeros(len(noise)), where=noise > 0)
    scales: Array = np.sqrt(shares).astype(features.dtype)
    return scales


def _principal_axes(X: Array, count: int, rounds: int) -> Array:
    """Features × `count`, by subspace iteration. They span the leading axes, roughly in order."""
    axes = np.random.default_rng(0).standard_normal((X.shape[1], min(count, *X.shape)))
    for _ in range(rounds):
        axes = np.linalg.qr(X.T @ (X @ axes.astype(X.dtype)))[0]
    return axes


def _ordinary(probe: Array, pairs: Pairs, lag: int) -> Array:
    """Which pairs are no jumps along one direction. Jumps that are rare for their size stay in."""
    sizes = np.abs(pairs.differences(probe))
    apart = sizes[pairs.later - pairs.earlier >= lag]
    if not len(apart):
        return np.ones(len(sizes), bool)
    # Where regimes change at every window most pairs are jumps, so this starts from the least.
    rough = np.quantile(apart, 0.15) / 0.189
    deviation = np.median(apart[apart <= 4 * rough]) / NORMAL_MEDIAN
    hidden = probe.var() < HIDDEN * np.mean(sizes**2) / 2
    ordinary: Array = (sizes <= JUMP * deviation) | (not (hidden and deviation))
    return ordinary


def without_jumps(
    features: Array, groups: Groups, pairs: Pairs, loudness: Array, lag: int
) -> Pairs:
    """The pairs, less those that a brief and plain event lies between."""
    scaled = features * _scales(features, pairs, groups)
    probes = [loudness, *(scaled @ _principal_axes(scaled, 2 * PROBES, 3)).T[:PROBES]]
    return pairs.only(np.all([_ordinary(probe, pairs, lag) for probe in probes], axis=0))


def slow_projection(features: Array, groups: Groups, pairs: Pairs) -> Array:
    """Features × dimensions. Within a regime, the mean squared distance to its center is about 1.

    `features` is windows × features, centered.
    """
    scales = _scales(features, pairs, groups)
    scaled = features * scales
    axes = _principal_axes(scaled, COMPONENTS, 2)
    components = (scaled @ axes).astype(float)
    differences = pairs.differences(components)
    noise, directions = np.linalg.eigh(differences.T @ differences / (2 * len(differences)))
    whole = max(float(pairs.noise(scaled).sum()), SILENCE)
    ridge = RIDGE * max(whole - noise[-LOUDEST:].sum(), 0.01 * whole)
    whitening = directions / np.sqrt(np.abs(noise) + ridge)
    white = components @ whitening
    slow = whitening @ np.linalg.eigh(white.T @ white)[1][:, ::-1][:, :DIMENSIONS]
    unit = np.sqrt(max(pairs.noise(components @ slow).sum(), SILENCE))
    projection: Array = scales[:, None] * (axes @ slow) / unit
    return projection


def moves_in_steps(levels: Array) -> bool:
    """Whether the means of consecutive stretches change in steps, and do not drift.

    A drift is slow too, so the metric would take it for the best evidence of all, and cut it into
    slices. Two accounts of the level are therefore compared by Schwarz's criterion: runs of one
    level in independent noise, and a first-order autoregression, which includes a random walk.
    """
    from fcmsim.core.regimes.loops import best_steps

    if not (spread := levels.std()) > 1e-12 * np.abs(levels).max():
        return False
    x, count = (levels - levels.mean()) / spread, len(levels)
    noise = (np.median(np.abs(np.diff(x))) / NORMAL_MEDIAN) ** 2 / 2 + MIN_VARIANCE
    penalty, (costs, runs) = 2 * noise * math.log(count), np.zeros((2, count + 1))
    best_steps(x, penalty, MAX_RUN, costs, runs)
    by_steps = max(costs[-1] - runs[-1] * penalty, 0) / count + MIN_VARIANCE
    memory = np.clip(x[1:] @ x[:-1] / (x[:-1] @ x[:-1]), 0, 1)
    by_drift = np.mean((x[1:] - memory * x[:-1]) ** 2) + MIN_VARIANCE
    evidence = count / 2 * math.log(by_drift / by_steps) - (runs[-1] - 1) * math.log(count)
    return bool(evidence > MIN_EVIDENCE)


def at_a_step(means: Array, rms: Array, lag: int) -> Array:
    """Windows × channels: where the strength comes from a step. That is a change, and no slam."""
    means, around = (np.pad(figure, [(lag, lag), (0, 0)], "edge") for figure in (means, rms))
    beside = np.maximum(around[: -2 * lag], around[2 * lag :])
    step = np.abs(means[2 * lag :] - means[: -2 * lag])
    return np.asarray((rms > OVER_ITS_SIDES * beside) & (step > rms))
