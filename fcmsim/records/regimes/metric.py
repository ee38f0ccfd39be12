"""The metric that a model stores, and the distances of old or new windows to its regimes.

A channel's vector holds the shares of the shapes, the bands in decibels, the loudness and the
level. Only the last depends on the gauge's zero.

A window's coordinates are a sum over its channels. Each regime's center is kept as such a sum too,
so that a dead gauge is left out of both and nothing needs to be guessed for it.
"""

from dataclasses import dataclass

import numpy as np

from fcmsim.common import Array
from fcmsim.core.algorithms.fcm import FCM
from fcmsim.core.algorithms.geometry import weighted_means
from fcmsim.core.regimes import lasting
from fcmsim.records.windows import shapes
from fcmsim.records.windows.recipe import Recipe, to_decibels
from fcmsim.records.windows.shapes import SLOPES, scales_in
from fcmsim.records.windows.windows import Windows

SHAPES, BANDS, LOUDNESS, LEVEL, UNUSED = range(5)
WEIGHTS = np.array([1.0, 0.3, 0.02, 0.2, 0])  # each group's part in the noise, before the metric
FINEST = np.array([1e-3, 0.01, 0.01, 0, 0])  # a smaller difference is rounding, even in a tone

MEMORY = 16  # window lengths: no earlier window bears on a new one's regime
ZERO_MEMORY = 256  # the same for the zero of a gauge whose level counts; a long pause ends it
DIGITS = 5  # of a stored weight
BATCH = 256  # windows whose vectors are held at a time


def feature_groups(recipe: Recipe) -> Array:
    """For each place in a channel's vector."""
    shares = len(recipe.shapes[0]) * (len(recipe.shapes[0][0]) + 1)
    return np.repeat([SHAPES, BANDS, LOUDNESS, LEVEL], [shares, len(recipe.axis), 1, 1])


def channel_vectors(windows: Windows, c: int, some: slice = slice(None)) -> Array:
    """Usable windows × features, of one channel. A row is NaN where the gauge was left out."""
    recipe = windows.recipe
    rows = np.flatnonzero(windows.usable)[some]
    shares, pieces = shapes.split(windows.shapes[some, c].astype(float), recipe.window)
    bands = np.hsplit(windows.X[some], len(recipe.channels))[c]
    rms, mean = windows.stats.rms[rows, c], windows.stats.mean[rows, c]
    # Unlike the bands, it has no taper, which would hide a slam near the window's edge.
    loudness = to_decibels(rms**2 / (recipe.rate / 2), recipe.floors[c])
    # The level has one, or it would swing with the phase of a periodic load.
    taper = np.sin(np.pi * (np.arange(pieces.level.shape[1]) + 0.5) / pieces.level.shape[1])
    level = mean + rms * np.vecdot(pieces.level, taper / taper.sum())
    vectors = np.column_stack([shares, bands, loudness, level])
    vectors[np.isnan(vectors).any(axis=1)] = np.nan
    return vectors


@dataclass(frozen=True)
class Metric:
    weights: list[list[list[float]]]  # channels × dimensions × features
    centers: list[list[list[float]]]  # channels × regimes × dimensions: each channel's part
    price: float  # the switching penalty, under the key that model.json has for it
    first: int  # the regime in which training began, from 0

    def levels(self) -> list[int]:
        """The channels whose level counts."""
        return [c for c, weights in enumerate(self.weights) if any(row[-1] for row in weights)]

    def reach(self, recipe: Recipe) -> int:
        """No window's regime depends on more than so many windows before it."""
        return (MEMORY + ZERO_MEMORY * bool(self.levels())) * recipe.lag

    def check(self, recipe: Recipe, K: int) -> None:
        known, scales = np.array(recipe.shapes), len(scales_in(recipe.window))
        size = len(recipe.channels), scales, *known.shape[2:3], SLOPES
        if known.shape != size or not np.isfinite(known).all():
            raise ValueError("its shapes do not match its window")
        weights, centers = np.array(self.weights), np.array(self.centers)
        channels = len(recipe.channels)
        dimensions = centers.shape[-1]
        shapes = (channels, dimensions, len(feature_groups(recipe))), (channels, K, dimensions)
        finite = np.isfinite(weights).all() and np.isfinite(centers).all()
        if (weights.shape, centers.shape) != shapes or not finite or not 0 <= self.price < np.inf:
            raise ValueError("its metric does not match its features")


def channel_part(windows: Windows, c: int, weights: Array) -> Array:
    """Usable windows × dimensions: what one channel adds to the coordinates. NaN if left out."""
    part = np.empty((len(windows.X), len(weights)))
    for first in range(0, len(part), BATCH):
        some = slice(first, first + BATCH)
        # Not a matrix product, whose rounding depends on how many windows come at once.
        part[some] = np.vecdot(channel_vectors(windows, c, some)[:, None], weights)
    return part


def make_metric(windows: Windows, weights: Array, pull: Array, penalty: float) -> Metric:
    """`pull` is regimes × windows: how much each window counts in each center."""
    weights = np.vectorize(lambda weight: float(f"{weight:.{DIGITS}g}"))(weights)
    centers = [weighted_means(channel_part(windows, c, own), pull) for c, own in enumerate(weights)]
    first = int(pull[:, 0].argmax())
    return Metric(weights.tolist(), np.nan_to_num(centers).tolist(), penalty, first)


def _moves_of_zero(offsets: Array, windows: Windows, metric: Metric) -> Array:
    from fcmsim.core.regimes.loops import zero_moves

    levels = np.array(metric.weights)[metric.levels(), :, -1].T
    levels /= np.abs(levels).max(axis=0)
    stamp, each = windows.timeline["stamp"].to_numpy()[windows.usable], np.arange(len(offsets))
    pause = np.diff(stamp, prepend=-np.inf) * windows.recipe.rate / windows.recipe.window
    since = np.maximum.accumulate(np.where((pause > 0) & (pause <= MEMORY), 0, each))
    number = np.cumsum(windows.whole)[windows.usable]  # those that were set aside count too
    earliest = np.searchsorted(number, number - ZERO_MEMORY * windows.recipe.lag).clip(since)
    moves = np.zeros((len(offsets), len(levels)))
    along = np.vecdot(offsets[:, :, None], levels @ np.linalg.pinv(levels))
    zero_moves(offsets, along, earliest, metric.first, moves)
    return moves


def regime_distances(windows: Windows, metric: Metric, used: Array | None = None) -> Array:
    """Usable windows × regimes, squared. `used` is usable windows × channels: those to go by."""
    offsets, gauges = np.zeros((2, len(windows.X), *np.shape(metric.centers[0])))
    for c, weights in enumerate(metric.weights):
        own = channel_part(windows, c, np.array(weights))[:, None] - metric.centers[c]
        if used is not None:
            own[~used[:, c]] = np.nan
        counted = ~np.isnan(own)
        offsets += np.where(counted, own, 0)
        gauges += counted
    offsets *= len(metric.weights) / gauges.clip(1)  # up, for the gauges that were left out
    if metric.levels():
        offsets -= _moves_of_zero(offsets, windows, metric)[:, None]
    distances: Array = np.vecdot(offsets, offsets)
    return distances


def regime_memberships(windows: Windows, metric: Metric, m: float, used: Array) -> Array:
    """Each window goes by itself and the windows before it, so nothing waits for later ones."""
    distances, penalties = regime_distances(windows, metric, used), metric.price * windows.unbroken
    return FCM.memberships(lasting.filtered(distances, penalties, MEMORY * windows.recipe.lag), m)
