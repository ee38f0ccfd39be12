"""The one detector of lasting change: how far each window is from training, against a limit.

It watches two quantities, the level (a window's mean) and the strength (its RMS). Of each it has
these statistics, in this order: every gauge's own, what the other gauges leave unexplained of
every gauge, and Hotelling's distance of all together. Each is tested in the window, and in its
mean over the last `LONG` windows, which shows a smaller change. `calibration` sets the limits.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.monitor.alarms.persistence import on_all_rows, recent_mean
from fcmsim.monitor.model import Baseline
from fcmsim.records.windows.windows import CONTEXT_MEAN, Windows

LEVEL, STRENGTH = range(2)
LONG = 12  # windows that share no sample
SOFTENING = 0.5  # added to a ratio under its logarithm, so that a still window is no extreme
MIN_RATIO = 1.45  # of strengths or gains that matters: midway between unchanged and doubled
ALLOWANCE = 3  # standard deviations of what a gauge that is missing would have explained
NO_LIMIT = 1e100  # JSON has no infinity
MOST = 0.75  # of a variance: what explains so much of it is taken for its cause


class Readings(NamedTuple):
    """What the detector sees of some rows of a time line."""

    mean: Array  # windows × gauges, as are the next two
    rms: Array
    valid: Array
    probes: Array  # windows × gauges × a few samples, less their mean
    regime: Array
    context: Array  # windows × slow channels

    def take(self, rows: Array) -> "Readings":
        return Readings(*(part[rows] for part in self))


def readings(windows: Windows, valid: Array, regime: Array) -> Readings:
    """Give all rows. `valid` is rows × channels, and `regime` is by usable window."""
    stats = windows.stats
    slow = np.full((len(valid), len(windows.recipe.context)), np.nan)
    for i, name in enumerate(windows.recipe.context):
        slow[:, i] = windows.extras.get(CONTEXT_MEAN + name, np.nan)
    probes = on_all_rows(windows.probes, windows.usable)
    return Readings(
        stats.mean, stats.rms, valid, probes, on_all_rows(regime, windows.usable, 0), slow
    )


class Changes(NamedTuple):
    """Each is windows × quantities × statistics, but for the last."""

    over: Array  # its limit, in this window or in the mean of many
    score: Array  # as a multiple of the smallest change that is seen
    value: Array  # a change of level in the gauge's unit, or a ratio of strengths
    gain: Array  # windows × gauges: that of a gauge which is out of step, and else 1


def softened(ratio: Array | float) -> Array:
    """Put a ratio of strengths on a scale where its scatter is near normal, and 1 is 0."""
    return np.asarray(np.log((ratio + SOFTENING) / (1 + SOFTENING)))


def unsoftened(strength: Array) -> Array:
    return np.asarray(np.maximum(np.exp(strength) * (1 + SOFTENING) - SOFTENING, 0))


def long_span(lag: int) -> int:
    """Count the windows in a long mean. Of those `lag` apart, none shares a sample."""
    return 1 + (LONG - 1) * lag


class _Regression(NamedTuple):
    residuals: Array  # windows × gauges × samples
    sizes: Array  # their RMS, less what a missing gauge would have explained: windows × gauges
    spreads: Array  # their usual SD
    distance: Array  # Hotelling's, of each window


def _regress(samples: Array, valid: Array, regime: Array, covariances: Array) -> _Regression:
    """Predict each valid gauge from the other valid ones. `samples` is windows × gauges × any."""
    residuals = np.zeros(samples.shape)
    usual = 1 / np.linalg.inv(covariances).diagonal(0, 1, 2)[regime]
    variances = usual.copy()
    alike = defaultdict(list)
    for row, key in enumerate(zip(regime.tolist(), map(bytes, valid), strict=True)):
        alike[key].append(row)
    for (k, _), rows in alike.items():
        if len(gauges := np.flatnonzero(valid[rows[0]])) > 1:
            own = np.ix_(np.array(rows), gauges)
            precision = np.linalg.inv(covariances[k][np.ix_(gauges, gauges)])
            residuals[own] = precision / precision.diagonal()[:, None] @ samples[own]
            variances[own] = 1 / precision.diagonal()
    count = samples.shape[2]
    allowance = ALLOWANCE * np.sqrt(np.abs(variances - usual).round(12))
    sizes = (np.sqrt(np.vecdot(residuals, residuals) / count) - allowance).clip(0)
    squares = (np.vecdot(residuals, samples) / variances).mean(axis=1) / count
    return _Regression(residuals, sizes, np.sqrt(usual), np.sqrt(np.abs(squares)))


def own_deviations(readings: Readings, usual: Baseline) -> Array:
    """Give windows × quantities × gauges, less what the regime and the context explain."""
    level = readings.mean - usual.levels[readings.regime]
    strength = softened(readings.rms / usual.rms[readings.regime])
    found = np.stack([level, strength], axis=1)
    if usual.context:
        offsets = np.nan_to_num(readings.context - usual.context.means[readings.regime])
        found -= np.einsum("wx,xqg->wqg", offsets, usual.context.slopes)
    return np.where(readings.valid[:, None], found, 0)


def _regress_levels(level: Array, valid: Array, usual: Baseline) -> _Regression:
    related = usual.related
    covariance = np.where(np.outer(related, related), usual.level_covariance, np.eye(len(related)))
    samples = (level / usual.units)[..., None]
    return _regress(samples, valid & related, np.zeros(len(level), int), covariance[None])


def _from_nearest_level(level: Array, valid: Array, usual: Baseline) -> Array:
    """Related gauges move to a later level together, and the others each by itself."""
    options = np.array([level, *(level - valid * shift for shift in usual.later_levels)])
    distances = [_regress_levels(option, valid, usual).distance for option in options]
    together = np.argmin(distances, axis=0)[:, None]
    nearest = np.where(usual.related, together, np.abs(options).argmin(axis=0))
    return np.asarray(np.take_along_axis(options, nearest[None], axis=0)[0])


def is_predictable(usual: Baseline) -> Array:
    """Mark, by regime and gauge, where the other gauges explain most of its swings."""
    return np.asarray(np.linalg.inv(usual.covariances).diagonal(0, 1, 2) * (1 - MOST) > 1)


def _gains(samples: Array, residuals: Array) -> Array:
    """Fit each gauge to its prediction by a factor, or give 1 where no factor is the cause."""
    predicted = samples - residuals
    along = np.vecdot(residuals, predicted)
    with np.errstate(all="ignore"):
        gain = 1 + along / np.vecdot(predicted, predicted)
        explains = (gain - 1) * along > MOST * np.vecdot(residuals, residuals)
    matters = (gain < 1 / MIN_RATIO) | (gain > MIN_RATIO)
    return np.where(explains & matters, gain, 1)


def statistics(readings: Readings, usual: Baseline) -> tuple[Array, Array, Array]:
    """Give windows × quantities × statistics, and the gains that would explain the residuals.

    One gauge that changes spoils the prediction of all. Last comes the gauge whose level does so
    in each window: it has the largest residual, in standard deviations.
    """
    valid = readings.valid
    level, strength = own_deviations(readings, usual).swapaxes(0, 1)
    if usual.later_levels:
        level = _from_nearest_level(level, valid, usual)
    fit = _regress_levels(level, valid, usual)
    unexplained = np.copysign(fit.sizes, fit.residuals[..., 0]) * usual.units
    of_level = np.column_stack([level, unexplained, fit.distance])
    moved = is_largest(fit.sizes / fit.spreads)

    samples = np.nan_to_num(readings.probes / usual.rms[readings.regime, :, None])
    fit = _regress(samples, valid, readings.regime, usual.covariances)
    ratios = np.column_stack([fit.sizes / fit.spreads, fit.distance])
    of_strength = np.column_stack([strength, softened(ratios)])
    gains = np.where(is_predictable(usual)[readings.regime], _gains(samples, fit.residuals), 1)
    return np.stack([of_level, of_strength], axis=1), gains, moved


def _limits(readings: Readings, usual: Baseline) -> Array:
    """Give (one window, many) × windows × quantities × statistics.

    A context beyond training's widens them, as in any regression. Where it has no value, all that
    it explained in training is allowed for.
    """
    limits = usual.limits[readings.regime].swapaxes(0, 1)
    if context := usual.context:
        offsets = readings.context - context.means[readings.regime]
        leverage = np.einsum("wx,xy,wy->w", offsets, context.precision, offsets)
        limits *= np.sqrt(1 + np.outer([1, LONG], np.nan_to_num(leverage)))[..., None, None]
        unknown = np.isnan(leverage)
        limits[:, unknown, :, : len(usual.units)] += context.ranges
        limits[:, unknown, LEVEL, len(usual.units) :] = NO_LIMIT
    return limits


def changes(readings: Readings, usual: Baseline, lag: int) -> Changes:
    """Test consecutive windows. Each verdict depends only on `long_span(lag)` of them."""
    gauges = len(usual.units)
    found, gains, moved = statistics(readings, usual)
    judged = np.column_stack([readings.valid, readings.valid, readings.valid.any(axis=1)])
    deviation = np.where(judged[:, None], found - usual.centers[readings.regime], 0)
    single, long = _limits(readings, usual)
    with np.errstate(over="ignore"):
        score = (deviation / long).clip(-NO_LIMIT, NO_LIMIT)
    most = single / long
    # No one window counts for more than its own limit, or a spike would be a lasting change.
    recent = recent_mean(score.clip(-most, most), long_span(lag))
    # A window in which a gauge is not valid adds 0, so the noise falls as the root of the others.
    share_judged = 1 - recent_mean(~judged[:, None], long_span(lag))
    recent /= np.sqrt(share_judged.clip(1 / LONG))
    # A distance is only ever too large, and a waveform's load may well be lighter than it was.
    two_sided = np.zeros(score.shape[1:], bool)
    two_sided[LEVEL, :-1] = True
    two_sided[STRENGTH, :gauges] = ~usual.waveforms
    sign = np.where(two_sided, np.sign(score), 1)
    score *= sign
    # What is unexplained counts only for the gauge that it is due to. Of two that are out of step
    # with each other, that is the one further from its own strength.
    own = np.abs(recent_mean(deviation[:, STRENGTH, :gauges], long_span(lag)))
    unexplained = score[..., gauges:-1]
    unexplained *= np.stack([moved, is_largest(found[:, STRENGTH, gauges:-1] + own)], axis=1)
    over = (score > most) | ((score > 1) & (sign * recent > 1))
    over[..., gauges:] &= usual.calibrated
    deviation[:, STRENGTH] = unsoftened(deviation[:, STRENGTH])
    return Changes(over, score, deviation, np.where(unexplained[:, STRENGTH] > 1, gains, 1))


def is_largest(values: Array) -> Array:
    """Mark the largest of each row."""
    return np.asarray(np.arange(values.shape[1]) == values.argmax(axis=1)[:, None])
