"""Estimate the largest load to expect of each gauge in each regime, with an interval.

The largest peaks are fitted with a Weibull tail, P(peak > x) ∝ exp(−(x / scale) ** shape), by
maximum likelihood. It has no upper bound. Its shape is 2 for a Gaussian sea, 1 for exponential
blows, and near 0 for a power law. The interval is that of the profile likelihood, which is as
lopsided as the doubt is: a return value may be far higher than it looks, and not far lower.

benchmarks/loads.py measures how often the interval holds, which is what set the constants here.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.monitor.alarms.persistence import share_around
from fcmsim.monitor.loads import ALL, CODES, UNCLASSIFIED
from fcmsim.records.events import QUIET, Peaks, rows_in_a_level
from fcmsim.records.merging import Tables, by_gauge
from fcmsim.records.timekeeping import Axis
from fcmsim.records.windows.recipe import Recipe
from fcmsim.records.windows.windows import Windows

FITTED = 2 / 3  # of n peaks, the largest n ** FITTED are the tail
MIN_PEAKS = 42  # which give a tail of 12
MAX_KEPT = 10_000  # peaks of a gauge in a regime: the tail of a million
REACH = 5  # times the record's length. Further out, the interval holds too seldom.
SHAPES = np.linspace(0.02, 2.5, 25)[:, None]
DEVIANCE = 5  # for a 95% interval. Chi-square's 3.84 is for independent peaks, and waves are not.
ALLOWANCE = 0.02  # on each side, for the level's error and for crests that share a window
APART = 3  # seconds. A reading nearer to a larger one is on its flank.
LARGE = 0.9  # the quantile of the peaks from which one at a rail is clipping
MIN_AT_RAIL = 3  # windows with the very same extreme
HOURS = (1.0, 24.0)  # the exposures that are always given
MAX_POINTS = 25  # of the peaks that are kept for a figure
CLIPPED, TOO_SHORT = "clipped", "too short a record"
KEYS = ["channel", "code", "hours"]
COLUMNS = {
    "return_values": ["value", "low", "high", "peaks"],
    "withheld": ["reason", "needed_hours"],
    "peaks": ["peak"],
}


class Tail(NamedTuple):
    """The fits that the data allow, each with how much worse than the best it is."""

    threshold: float
    excesses: int  # how many peaks lie above it
    shapes: Array
    scales: Array  # the mean of ((peak / threshold) ** shape − 1) / shape, which is exponential
    deviances: Array

    def levels(self, peaks: Array | float) -> Array:
        """For each fit, the level that one of so many peaks above the threshold passes."""
        rise = self.shapes * self.scales * np.log(peaks)
        return np.asarray(self.threshold * (1 + rise).clip(0) ** (1 / self.shapes))

    def return_value(self, times: float) -> Array:
        """In `times` the time of the data: the level, and the ends of its 95% interval."""
        expected = self.excesses * times
        # What deviance a fit leaves goes to the doubt in how often the threshold is passed.
        doubt = np.exp(np.sqrt((DEVIANCE - self.deviances) / self.excesses))
        best = self.levels(expected)[self.deviances.argmin()]
        low = self.levels(expected / doubt).min() * (1 - ALLOWANCE)
        high = self.levels(expected * doubt).max() * (1 + ALLOWANCE)
        return np.array([best, low, high])


def fitted(largest: Array, total: int) -> Tail | None:
    """Fit the `largest` of so many peaks, in falling order. None if they are few, or all equal."""
    if total < MIN_PEAKS:
        return None
    count = min(round(total**FITTED), len(largest) - 1)
    if not largest[0] > (threshold := largest[count]) > 0:
        return None
    logs = np.log(largest[:count] / threshold)
    best = np.expm1(SHAPES * logs).mean(axis=1, keepdims=True) / SHAPES
    scales = best * np.exp(np.linspace(-1, 1, len(SHAPES)) * np.sqrt(2 * DEVIANCE / count))
    cost = 2 * count * (np.log(scales) + best / scales - SHAPES * logs.mean())
    kept = (deviances := cost - cost.min()) <= DEVIANCE
    shapes = np.broadcast_to(SHAPES, kept.shape)
    return Tail(threshold, count, shapes[kept], scales[kept], deviances[kept])


def _independent(peak: Array, when: Array, recipe: Recipe) -> Array:
    """Which peaks have no larger one near them. Of equal ones, the first counts."""
    apart = max(APART, recipe.window / recipe.rate / 2)
    kept = ~np.isnan(peak)
    for lag in range(1, int((apart * recipe.rate + recipe.window) / recipe.step) + 1):
        near = np.abs(when[lag:] - when[:-lag]) < apart
        kept[:-lag] &= ~(near & (peak[lag:] > peak[:-lag]))
        kept[lag:] &= ~(near & (peak[:-lag] >= peak[lag:]))
    return kept


def _inner(own: Array, recipe: Recipe) -> Array:
    """A regime's rows without those at its ends, which may have another's loads or its level.

    A few of those would bend a quiet regime's tail. A regime of brief events keeps all its rows.
    """
    inner = share_around(own, 2 * recipe.lag + 1) == 1
    inner &= share_around(own, rows_in_a_level(recipe)) > 2 / 3
    return inner if 2 * inner.sum() > own.sum() else own


def _is_clipped(windows: Windows, peaks: Peaks, c: int) -> bool:
    """Whether a gauge was over its range, or its largest peaks were cut off.

    Short blows leave too few samples at a rail to pile up within a window. But then several windows
    have the very same extreme, and more than have the next two readings within it. A rail cuts its
    own side's peaks down, so it counts wherever it lies beyond the peaks of quiet windows. One
    that is nearer is a floor on which the gauge rests. A rail among the largest peaks counts even
    if other readings lie beyond it, as they do once a gauge's range has been raised.
    """
    stats = windows.stats
    size = peaks.size[:, c]
    rail = stats.rail[:, c]
    reading = peaks.reading[:, c]
    level = reading - np.where(peaks.up[:, c], size, -size)
    rows = np.flatnonzero(~np.isnan(size))[:: windows.recipe.lag]  # which share no sample
    clipped = (stats.over_range[:, c] > 0).any()  # it is NaN in a gap
    if not len(rows):
        return bool(clipped)
    quiet, large = np.quantile(size[rows], [QUIET, LARGE])
    clipped |= (size[reading == rail] >= large).any()
    for sign, extremes in ((1, stats.greatest), (-1, stats.least)):
        outward = sign * extremes[rows, c]
        furthest = np.fmax.reduce(sign * rail, initial=outward.max())
        piled = furthest in sign * rail
        counts = np.unique(outward, return_counts=True)[1]
        tied = counts[-1] >= max(MIN_AT_RAIL, counts[-3:-1].sum() + 1)
        is_far = furthest - sign * level[rows[outward.argmax()]] >= quiet
        clipped |= is_far and (piled or tied)
    return bool(clipped)


def tally(windows: Windows, axis: Axis, peaks: Peaks, codes: Array, trusted: Array) -> Tables:
    """Give each gauge's `peaks` in each state, and the `exposure` in which they came.

    `trusted` is rows × channels: the windows in which a gauge's readings can be trusted.
    """
    recipe = windows.recipe
    hours = windows.seconds[:, None] / 3600 * trusted
    present = np.setdiff1d(codes, CODES[UNCLASSIFIED])
    own = np.vstack([codes == present[:, None], np.ones(len(codes), bool)])
    inner = np.array([*(_inner(rows, recipe) for rows in own[:-1]), own[-1]])
    present = np.append(present, CODES[ALL])
    kept = _independent(peaks.size, axis.start[:, None] + peaks.after, recipe)
    counted = inner[:, :, None] & kept & trusted  # states × rows × channels
    state, rows, c = np.nonzero(counted)
    exposure = by_gauge(
        recipe.channels,
        code=present[:, None],
        recorded=own @ hours,
        fitted=inner @ hours,
        peaks=counted.sum(axis=1),
        clipped=np.array([_is_clipped(windows, peaks, c) for c in range(len(recipe.channels))]),
    )
    found = {"channel": exposure["channel"].array[c], "code": present[state]}
    return {"exposure": exposure, "peaks": pd.DataFrame(found).assign(peak=peaks.size[rows, c])}


def thinned(peaks: pd.DataFrame) -> pd.DataFrame:
    """The largest of each gauge in each state, in falling order."""
    return peaks.sort_values("peak", ascending=False).groupby(["channel", "code"]).head(MAX_KEPT)


def _figures(exposure: pd.DataFrame, peaks: pd.DataFrame, spans: list[float]) -> Iterator[Any]:
    """For one gauge, give each row of the three tables after the table's name.

    The regimes' figures are held to what the whole record's imply. No regime's peak comes more
    often than in the whole, and the regime with the largest has it at least as often by the hour.
    """
    states: list[Any] = list(exposure.itertuples())
    whole = states[-1]
    largest = {s.code: peaks["peak"][peaks["code"] == s.code].to_numpy() for s in states}
    strongest = next(iter(peaks["code"][peaks["code"] != whole.code]), None)
    overall = fitted(largest[whole.code], whole.peaks)
    for state in states:
        key = state.channel, state.code
        if whole.clipped:
            yield from (("withheld", (*key, hours, CLIPPED, np.nan)) for hours in spans)
            continue
        tail = fitted(largest[state.code], state.peaks)
        for hours in spans:
            needed = max(hours / REACH, state.recorded * MIN_PEAKS / max(state.peaks, 1))
            if needed > state.recorded:
                yield "withheld", (*key, hours, TOO_SHORT, needed)
            elif tail and tail.excesses * hours > state.fitted:  # or it is below the threshold
                figures = tail.return_value(hours / state.fitted)
                if overall and state.code == strongest:
                    figures = np.maximum(figures, overall.return_value(hours / whole.fitted))
                if overall:
                    figures = np.minimum(figures, overall.return_value(hours / state.recorded))
                yield "return_values", (*key, hours, *figures, state.peaks)
        if tail:
            for rank in np.unique(np.geomspace(1, tail.excesses, MAX_POINTS).round().astype(int)):
                yield "peaks", (*key, state.fitted / (rank - 0.5), largest[state.code][rank - 1])


def tables(exposure: pd.DataFrame, peaks: pd.DataFrame, hours: float | None) -> Tables:
    """`return_values`, the `peaks` that they come from, and those that are `withheld`."""
    spans = sorted({*HOURS, hours or HOURS[0]})
    peaks = thinned(peaks)
    rows = defaultdict(list)
    for title, own in exposure.groupby("channel"):
        for name, row in _figures(own, peaks[peaks["channel"] == title], spans):
            rows[name].append(row)
    return {name: pd.DataFrame(rows[name], columns=KEYS + own) for name, own in COLUMNS.items()}
