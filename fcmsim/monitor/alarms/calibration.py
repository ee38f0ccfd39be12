"""Fit the detector of lasting change to training, and set its limits.

Each limit is Student's prediction interval for one stated rate of false alarms. Its degrees of
freedom are the independent values that training had, so a gauge that drifted gets a wide one. What
the gauges leave unexplained is held out: each stretch of training is judged by a fit to the others.
"""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from fcmsim.common import Array
from fcmsim.monitor.alarms import changes
from fcmsim.monitor.alarms.changes import LEVEL, STRENGTH, Readings
from fcmsim.monitor.alarms.persistence import recent_mean
from fcmsim.monitor.envelope import TINY
from fcmsim.monitor.model import Baseline, ContextEffect, appended
from fcmsim.records.windows.recipe import Recipe

FALSE_ALARMS = 0.001  # the share of unchanged windows that may pass any of the limits
# Of that rate, for all but waveforms' strengths: what is slow wanders further than training shows.
SLOW_SHARE = 0.001
FOLDS = 5  # stretches of training
STEADY = 8  # independent levels. With fewer, gauges that merely drift would pass for related.
PRIOR = 4  # windows' worth of the pooled variance that a regime's own is mixed with
RIDGE = 0.01  # of a gauge's variance, which the others are never taken to explain
FAST = 2.0  # Hz, from which a gauge that swings more than its level moves is a waveform
# Of the span of training's readings, by which a waveform's zero may wander. Simulated zeros differ
# by up to 1.2, and a bridge's measured settlements by 2 to 10.
MAX_ZERO = 1.7
MAX_DRIFT = 2.5  # of that span: such a level is an alarm, however little training showed
ROUNDING = 1e-9  # relative: a gauge that stood still in training showed no scatter at all


def _autocorrelation(values: Array, lag: int) -> Array:
    centered = values - values.mean(axis=0)
    products = (centered[lag:] * centered[:-lag]).sum(axis=0)
    return np.asarray((products / ((centered**2).sum(axis=0) + TINY)).clip(0, 1))


def independent(values: Array, lag: int) -> Array:
    """Count the independent values that each column is worth. A drift is worth two."""
    r = _autocorrelation(values, lag)
    return np.asarray(np.maximum(len(values) / lag * (1 - r) / (1 + r), 2))


def _regime_means(values: Array, regime: Array, K: int, prior: float = 0) -> Array:
    """Average the rows of each regime with `prior` rows of the mean of all."""
    prior += np.finfo(float).eps  # a regime with no rows takes the mean of all
    pooled = prior * values.mean(axis=0)
    groups = (values[regime == k] for k in range(K))
    return np.array([(own.sum(axis=0) + pooled) / (len(own) + prior) for own in groups])


def _covariance(samples: Array) -> Array:
    """Of windows × gauges × samples with an SD near 1, as if one more window had them unrelated."""
    flat = samples.swapaxes(0, 1).reshape(samples.shape[1], -1)
    identity = np.eye(len(flat))
    total = flat @ flat.T / samples.shape[2] + identity
    return np.asarray(total / (len(samples) + 1) + RIDGE * identity)


def _context_effect(readings: Readings, usual: Baseline, lag: int) -> ContextEffect:
    """Regress levels and strengths on the slow channels, within the regimes."""
    means = _regime_means(readings.context, readings.regime, len(usual.rms))
    offsets = readings.context - means[readings.regime]
    inverse = np.linalg.pinv(offsets)
    slopes = np.tensordot(inverse, changes.own_deviations(readings, usual), 1)
    ranges = np.ptp(np.tensordot(offsets, slopes, 1), axis=0)
    return ContextEffect(means, slopes, lag * inverse @ inverse.T, ranges)


def _with_covariances(readings: Readings, usual: Baseline) -> Baseline:
    level = changes.own_deviations(readings, usual)[:, LEVEL, :, None]
    # The swings within the windows count too: a few windows' means cannot relate many gauges.
    whole = (level + readings.probes) / usual.units[:, None]
    within = [
        _covariance(readings.probes[readings.regime == k] / rms[:, None])
        for k, rms in enumerate(usual.rms)
    ]
    return replace(usual, level_covariance=_covariance(whole), covariances=np.array(within))


def _held_out(readings: Readings, usual: Baseline, lag: int) -> Array:
    """Give training's statistics as new windows would have them."""
    each = np.arange(len(readings.regime))
    found = []
    for rows in np.array_split(each, min(FOLDS, len(each))):
        others = (each <= rows[0] - lag) | (each >= rows[-1] + lag)
        fit = _with_covariances(readings.take(others if others.any() else each), usual)
        found.append(changes.statistics(readings.take(rows), fit)[0])
    return np.concatenate(found)


def _prediction_limits(z: Array, fast: Array, lag: int) -> Array:
    """Give Student's limits for one more window, and for one more long mean.

    `z` is windows × quantities × statistics, about 0, and `fast` marks those of waveforms.
    """
    rates = np.full(z.shape[1:], FALSE_ALARMS * SLOW_SHARE)
    rates[STRENGTH, fast] = FALSE_ALARMS * (1 - SLOW_SHARE)
    tail = rates / (4 * len(fast))  # shared among the statistics, both sides and both lengths
    count = independent(z, lag)
    variance = (z**2).mean(axis=0) * count / (count - 1)
    single = -stdtrit(count - 1, tail) * np.sqrt(variance * (1 + 1 / count))
    if len(z) < 2 * (span := changes.long_span(lag)):
        return np.array([single, single])
    means = recent_mean(z, span)[span - 1 :]
    # A few long means may scatter little by chance, so the least is what the windows imply.
    apart = np.abs(np.arange(changes.LONG) - np.arange(changes.LONG)[:, None])
    implied = (_autocorrelation(z, lag)[..., None] ** apart.ravel()).mean(axis=-1)
    spread = np.sqrt(np.maximum((means**2).mean(axis=0), implied * variance) + variance / count)
    # Levels wander, which only the long means show.
    count[LEVEL] = np.minimum(count[LEVEL], independent(means[:, LEVEL], span))
    return np.array([single, np.minimum(-stdtrit(count - 1, tail) * spread, single)])


def baseline(readings: Readings, K: int, span: Array, recipe: Recipe) -> Baseline:
    """Fit the detector to training's windows, in which every gauge is valid."""
    lag = recipe.lag
    known: Array = np.isfinite(readings.context.sum(axis=1))
    if has_context := readings.context[known].size > 0:
        readings = readings.take(known)
    regime = readings.regime
    gauges = len(span)
    swing = (readings.rms**2).mean(axis=0)
    levels = _regime_means(readings.mean, regime, K)
    wander = (readings.mean - levels[regime]).var(axis=0)
    if not has_context:  # unless the regimes decide a gauge's level, it has one for them all
        decided = wander < (1 - changes.MOST) * readings.mean.var(axis=0)
        levels = np.where(decided, levels, readings.mean.mean(axis=0))
    units = np.where(span > 0, np.sqrt(swing + wander) + TINY, 1)
    waveforms = (swing > wander) & (recipe.rate >= FAST)
    rms = np.maximum(np.sqrt(_regime_means(readings.rms**2, regime, K)), RIDGE**2 * units)
    unset = np.empty(0)
    usual = Baseline(units, waveforms, levels, rms, ~waveforms, unset, unset, unset, unset)
    if has_context:
        usual = replace(usual, context=_context_effect(readings, usual, lag))
    # Gauges that drift are related only if what the others leave unexplained of them is steady.
    found = _held_out(readings, usual, lag)[:, LEVEL]
    steady = (independent(found[:, :-1], lag) >= STEADY).reshape(2, gauges).any(axis=0)
    usual = replace(usual, related=steady & ~waveforms)

    found = _held_out(readings, usual, lag)
    centers = _regime_means(found, regime, K)
    centers[:, LEVEL, :-1] = 0
    found -= centers[regime]
    spreads = np.sqrt(_regime_means(found**2, regime, K, PRIOR * lag)) + TINY
    fast = np.r_[waveforms, waveforms, waveforms.any()]
    limits = spreads[:, None] * _prediction_limits(found / spreads[regime], fast, lag)
    if len(regime) <= K:  # no regime has shown any scatter
        limits[:] = changes.NO_LIMIT
    own = limits[:, :, LEVEL, :gauges]
    own[:] = np.where(waveforms, MAX_ZERO * span, np.minimum(own, MAX_DRIFT * span))
    own += ROUNDING * np.abs(readings.mean).max(axis=0)
    # A strength is never quite what it was, however steady it was in training.
    limits[:, :, STRENGTH] = limits[:, :, STRENGTH].clip(changes.softened(changes.MIN_RATIO))
    usual = _with_covariances(readings, usual)
    return replace(usual, centers=centers, limits=limits + TINY)


def with_regime(usual: Baseline, like: int, readings: Readings, recipe: Recipe) -> Baseline:
    """Add a regime that has the strengths of `readings`, and the levels of the regime `like` it.

    A gauge that is not valid throughout keeps that regime's strength, and is related to no other.
    """
    valid = np.asarray(readings.valid.all(axis=0))
    filled = readings._replace(
        mean=np.zeros(readings.mean.shape),
        rms=np.where(valid, readings.rms, usual.rms[like]),
        probes=np.where(valid[:, None], readings.probes, 0),
        context=readings.context[:, :0],
    )
    own = baseline(filled, 1, usual.units, recipe)
    centers = usual.centers[like].copy()
    limits = usual.limits[like].copy()
    centers[STRENGTH] = own.centers[0, STRENGTH]
    limits[:, STRENGTH] = np.maximum(limits, own.limits[0])[:, STRENGTH]
    limits[:, STRENGTH, len(valid) :][:, ~np.append(valid, valid.all())] = changes.NO_LIMIT
    if context := usual.context:
        usual = replace(usual, context=appended(context, means=context.means[like]))
    return appended(
        usual,
        levels=usual.levels[like],
        rms=own.rms[0],
        covariances=own.covariances[0],
        centers=centers,
        limits=limits,
    )
