"""Learn a metric from a record's windows, and fit crisp regimes in it for each K.

A channel's level is used only where it moves in steps, and where those steps show a change of
regime that spectrum and shape do not. Otherwise the model is blind to a gauge's zero.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.core.regimes import choice, lasting, metric
from fcmsim.core.regimes.metric import at_a_step, moves_in_steps
from fcmsim.records.regimes.metric import FINEST, UNUSED, WEIGHTS, channel_vectors, feature_groups
from fcmsim.records.windows import shapes
from fcmsim.records.windows.windows import Windows

MIN_WINDOWS = 9  # that a record is worth; with fewer, noise cannot be told from regimes
LEVEL_VALUES = 110  # in which steps are looked for: at a coarser scale, a drift looks like one
MAX_DOUBLES = 1 << 20  # more features are held in single precision, which rounds by the processor
SAME, ALIKE = 0.9, 0.7  # of two fits, as normalized mutual information
PLAIN = 0.7  # the gain of regimes that halve the cost
LASTING = 3  # window lengths
MIN_MISSED = 0.1  # of the changes: a drift, too, now and then crosses from one center to another


class Search(NamedTuple):
    Ks: Sequence[int]
    tries: int
    seed: int


class Described(NamedTuple):
    features: Array  # windows × channels × features, centered
    steady: Array  # the same, but a window at a step has the spectrum of the one before
    units: Array  # channels × features


class Learned(NamedTuple):
    weights: Array  # channels × dimensions × features
    Z: Array  # windows × dimensions
    penalties: Array
    paths: list[lasting.Path]  # by K, from 1
    gains: choice.Gains
    K: int

    @property
    def path(self) -> lasting.Path:
        return self.paths[self.K - 1]


def can_learn(windows: Windows, K: int) -> bool:
    count = len(windows.X)
    return count > K and choice.effective_windows(count, windows.recipe.lag) >= MIN_WINDOWS


def _filled(values: Array) -> Array:
    """A gauge that was left out keeps its last vector, so that it shows no change."""
    known = ~np.isnan(values[:, 0])
    last = np.maximum.accumulate(np.where(known, np.arange(len(known)), known.argmax()))
    return values[last] if known.any() else np.zeros_like(values)


def _after_a_pause(windows: Windows) -> Array:
    """For each usable window, whether a gap or a new file has come since the one before."""
    line = windows.timeline
    pauses = np.cumsum((line["window"] & ~line["follows"]).to_numpy())[windows.usable]
    return np.diff(pauses, prepend=pauses[0]) > 0


def _stepping(windows: Windows) -> Array:
    """For each channel, whether its level moves in steps. A new zero after a pause is no step."""
    recipe, stats, usable = windows.recipe, windows.stats, windows.usable
    pieces, lag = shapes.split(windows.shapes, recipe.window)[1].level, recipe.lag
    own = max(1, round(pieces.shape[2] / lag))  # the pieces before the next window begins
    size = int(np.clip(round(len(pieces) * own / LEVEL_VALUES), 1, own * lag))
    found, stretch = np.zeros(len(recipe.channels), bool), np.cumsum(_after_a_pause(windows))
    for c in range(len(found)):
        mean = _filled(stats.mean[usable, c, None])
        mean = mean - (np.bincount(stretch, mean[:, 0]) / np.bincount(stretch))[stretch, None]
        level = (mean + np.nan_to_num(stats.rms[usable, c, None] * pieces[:, c, :own])).ravel()
        values = level[: len(level) // size * size].reshape(-1, size).mean(axis=1)
        found[c] = moves_in_steps(values)
    return found


def _described(windows: Windows) -> Described:
    shape = len(windows.recipe.channels), len(feature_groups(windows.recipe))
    kind = np.float32 if len(windows.X) * shape[0] * shape[1] > MAX_DOUBLES else np.float64
    features, units = np.empty((len(windows.X), *shape), kind), np.ones(shape)
    for c in range(shape[0]):
        own = _filled(channel_vectors(windows, c))
        own -= own.mean(axis=0)
        units[c, -1] = np.abs(own[:, -1]).max() or 1  # a level may lie beyond single precision
        features[:, c] = own / units[c]
    steps = at_a_step(windows.stats.mean[windows.usable], windows.rms, windows.recipe.lag)
    steady = features.copy() if steps.any() else features
    for c in np.flatnonzero(steps.any(axis=0)).tolist():
        steady[:, c, :-1] = _filled(np.where(steps[:, c, None], np.nan, features[:, c, :-1]))
    return Described(features, steady, units)


def _learn(
    windows: Windows, described: Described, with_level: Array, search: Search, events: bool
) -> Learned:
    (features, steady, units), lag = described, windows.recipe.lag
    X, steady_X = (each.reshape(len(each), -1) for each in (features, steady))
    each = np.tile(feature_groups(windows.recipe), (len(units), 1))
    each[~with_level, -1] = UNUSED
    groups = metric.Groups(each.ravel(), WEIGHTS, FINEST)
    # A machine at rest has no noise, and its starts and stops would pass for a great deal.
    moving = np.any(windows.stats.greatest > windows.stats.least, axis=1)[windows.usable]
    pairs = metric.near_pairs(len(X), lag)
    pairs = pairs.only(moving[pairs.earlier] & moving[pairs.later])
    if events:
        pairs = metric.without_jumps(steady_X, groups, pairs, steady[:, :, -2].mean(axis=1), lag)
    projection = metric.slow_projection(X, groups, pairs)
    Z = (steady_X @ projection.astype(X.dtype)).astype(float)
    # A change is free after a gap. Windows that overlap repeat their evidence `lag` times.
    penalties = lasting.PENALTY * lag * windows.unbroken
    most = max(choice.MIN_K, *search.Ks)
    paths = lasting.best_paths(Z, penalties, lag, most, search.tries, search.seed)
    gains = choice.measure_gains(Z, paths, penalties, lag)
    weights = (projection.reshape(*units.shape, -1) / units[:, :, None]).transpose(0, 2, 1)
    K = 1 if 1 in search.Ks and gains.lead <= 0 else gains.favorite(search.Ks)
    return Learned(weights, Z, penalties, paths, gains, K)


def trial(windows: Windows, search: Search) -> Learned:
    """For comparing lengths of window.

    Brief events are passed over: in too short a window, each beat of a periodic load would be one.
    """
    return _learn(windows, _described(windows), _stepping(windows), search, events=False)


def _missed(labels: Array, others: Array, windows: Windows) -> float:
    """The share of the changes in `labels` that are lasting, and that `others` does not have.

    One of theirs within two window lengths counts as the same, and so does a pause.
    """
    lag, changes = windows.recipe.lag, np.flatnonzero(np.diff(labels)) + 1
    stays = np.diff(changes, prepend=0, append=len(labels))
    lasting = changes[np.minimum(stays[:-1], stays[1:]) >= LASTING * lag]
    theirs = np.diff(others, prepend=others[0]) != 0
    explained = np.convolve(theirs, [True] * (4 * lag + 1), "same") | _after_a_pause(windows)
    return np.count_nonzero(~explained[lasting]) / max(1, len(changes))


def _with_level_if_needed(windows: Windows, search: Search) -> Learned:
    described, stepping = _described(windows), _stepping(windows)
    blind = _learn(windows, described, np.zeros_like(stepping), search, events=True)
    if not stepping.any():
        return blind
    seeing = _learn(windows, described, stepping, search, events=True)
    agreement = choice.label_agreement(blind.path.labels, seeing.path.labels)
    # Plain regimes are not to be split by the zero that the gauge had each time they came.
    credible = agreement >= ALIKE or blind.gains.by_K[blind.K - 1] >= PLAIN
    whole = _missed(seeing.path.labels, blind.path.labels, windows) < MIN_MISSED
    return blind if agreement >= SAME or (credible and whole) else seeing


def learn(windows: Windows, search: Search) -> Learned:
    """Where more regimes are asked for than would pay their penalties, the penalty comes down."""
    learned, lag = _with_level_if_needed(windows, search), windows.recipe.lag
    for cut in (0.5, 0.5, 0.5, 0):
        if len(np.unique(learned.path.labels)) < learned.K:
            penalties = cut * learned.penalties
            paths = lasting.best_paths(learned.Z, penalties, lag, max(search.Ks), *search[1:])
            learned = learned._replace(penalties=penalties, paths=paths)
    return learned
