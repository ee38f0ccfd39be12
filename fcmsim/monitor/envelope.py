"""Learn the bounds on peaks, jumps and steps, which a tapered spectrum hides at a window's edges.

Hull loads are heavy-tailed, so no distribution is fitted: a bound is a multiple of what training
showed. benchmarks/alarms.py measures the false alarms that these multiples give.
"""

import numpy as np

from fcmsim.common import Array
from fcmsim.monitor.model import Envelope
from fcmsim.records.clock.jumps import is_clock_setting, is_summer_time_step
from fcmsim.records.windows.recipe import Recipe
from fcmsim.records.windows.windows import Windows

USUAL = 0.99  # the quantile of a cluster's peaks and jumps that stands for them
UNFAMILIAR = 2.0  # times a cluster's usual peak or jump
OVERLOAD = 3.0  # times the strongest cluster's usual peak
OVER_LARGEST = 2.0  # and times the largest of all, which is too much luck to serve alone
FEW_SPIKES, SPIKE_SHARE = 3, 0.02  # of training's windows; more than both are ordinary loads
SUDDEN = 0.8  # of a peak, reached from one sample to the next
STEP = 2.5  # times the largest rise of all
MIN_RISE = 0.5  # of the largest RMS: after a very steady training, drift would be a step
BASELINE = 3  # windows, whose median level is not moved by an impact in one of them
MAX_PAUSE = 60.0  # seconds without data across which windows are compared, unless they are long
TINY = 1e-280  # stands for 0 in a bound, which is divided by


def longest_pause(recipe: Recipe) -> float:
    """Give the seconds without data across which windows are still compared."""
    return max(MAX_PAUSE, BASELINE * recipe.window / recipe.rate)


def soon_after(before: Array, starts: Array, recipe: Recipe) -> Array:
    """Whether each of `starts` closely follows its `before`, even in another file.

    Where the logger's clock was set in between, no time is taken to have passed.
    """
    before, starts = np.broadcast_arrays(before, starts)
    wait = starts - before
    most = recipe.window / recipe.rate + longest_pause(recipe)
    soon = (wait > 0) & (wait <= most)
    soon[~soon] = is_summer_time_step(before[~soon], starts[~soon], most)
    return np.asarray(soon | is_clock_setting(before, starts))


def adjoining(starts: Array, recipe: Recipe) -> Array:
    """Whether each window comes soon after the one before it."""
    return soon_after(np.append(np.nan, starts)[:-1], starts, recipe)


def rises(windows: Windows, levels: Array) -> Array:
    """Give each of `levels` less the level before it, and less that of its neighbour alone.

    All are rows × channels. A gauge goes by the usable windows that measure it, with 0 in others.
    """
    c, rows = np.nonzero(windows.measured.T & windows.usable)  # one gauge after another
    own = levels[rows, c]
    each = np.arange(len(own))
    stamps = windows.timeline["stamp"].to_numpy()
    goes_on = adjoining(stamps[rows], windows.recipe) & (np.diff(c, prepend=-1) == 0)
    first = np.maximum.accumulate(np.where(goes_on, 0, each))
    back = windows.recipe.lag * np.arange(1, BASELINE + 1)
    before = own[np.maximum(each - back[:, None], first)]
    found = np.zeros((2, *levels.shape))
    found[:, rows, c] = own - np.median(before, axis=0), own - before[0]
    return found


def overload_peak(bounds: Envelope) -> Array:
    """For each channel, the peak that is far beyond training."""
    usual = bounds.peaks.max(axis=0)
    peak: Array = np.maximum(OVERLOAD * usual, OVER_LARGEST * bounds.largest_peak)
    return peak


def spikes(windows: Windows) -> Array:
    """Which usable windows hold one of a few sudden peaks, each an overload beside all the others.

    Were they learned from, one bad sample in training would put every real overload out of reach.
    """
    peaks = windows.stats.peak[windows.usable]
    jumps = windows.stats.jump[windows.usable]
    found = np.zeros(len(peaks), bool)
    few = max(FEW_SPIKES * windows.recipe.lag, int(SPIKE_SHARE * len(peaks)))
    most = min(few, len(peaks) // 10)
    for peak, jump in zip(peaks.T, jumps.T, strict=True):
        top = np.argsort(-peak)[: most + 1]
        sudden = np.logical_and.accumulate(jump[top] >= SUDDEN * peak[top])
        apart = np.flatnonzero(sudden[:-1] & (peak[top[:-1]] > OVERLOAD * peak[top[1:]]))
        found[top[: apart.max(initial=-1) + 1]] = True
    return found


def learn(windows: Windows, labels: Array, K: int) -> Envelope:
    """Learn from the windows whose label is not negative."""
    stats = windows.stats
    rows = np.flatnonzero(windows.usable)
    counted = rows[labels >= 0]
    groups = [rows[labels == k] if k in labels else counted for k in range(K)]
    rise = np.maximum(np.abs(rises(windows, stats.mean)[0]), MIN_RISE * stats.rms)

    def usual(values: Array) -> Array:
        return np.maximum([np.quantile(values[own], USUAL, axis=0) for own in groups], TINY)

    return Envelope(
        peaks=usual(stats.peak),
        largest_peak=stats.peak[counted].max(axis=0, initial=TINY),
        jumps=usual(stats.jump),
        largest_rise=rise[counted].max(axis=0, initial=TINY),
    )
