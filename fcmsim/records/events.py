"""Find each gauge's extremes, its drift, and its largest events.

Every sample that a gauge gave counts, also in windows that are set aside and in no window at all.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.records.timekeeping import Axis, Stretches, find_stretches, times_at
from fcmsim.records.windows.cutting import FAULTS, STUCK
from fcmsim.records.windows.recipe import Recipe
from fcmsim.records.windows.windows import Windows

MAX_EVENTS = 10  # of each channel
MIN_AROUND = 3  # windows on each side, in a level: or the recovery from a dip would be the event
QUIET = 0.25  # the share of windows, of least RMS, whose mean is taken for the gauge's zero
ENDS = 0.1  # the share of those at each end of the record
LEVEL_SECONDS = 120  # longer than any wave, and shorter than a gauge takes to drift
EXTREMES = [
    "channel",
    *("least", "least_file", "least_time"),
    *("greatest", "greatest_file", "greatest_time"),
    *("first_zero", "last_zero"),
]


class Peaks(NamedTuple):
    """Each is rows × channels."""

    size: Array  # from the gauge's level
    reading: Array
    up: Array  # whether it is above that level
    after: Array  # seconds after the row's start


def extremes(windows: Windows, axis: Axis) -> pd.DataFrame:
    """Each channel's least and greatest reading, in a usable window or not, and its drift.

    Its zeros are its levels near the start and near the end, in quiet windows: a load is no drift.
    """
    stats = windows.stats
    rms = pd.DataFrame(stats.rms).where(windows.measured)
    quiet = pd.DataFrame(stats.mean).where(rms <= rms.quantile(QUIET))
    quiet = quiet.iloc[np.argsort(axis.start, kind="stable")]
    files = windows.timeline["file"]
    rows = []
    for c, title in enumerate(windows.recipe.channels):
        if np.isnan(stats.least[:, c]).all():
            continue
        low = np.nanargmin(stats.least[:, c])
        high = np.nanargmax(stats.greatest[:, c])
        after = np.array([stats.least_at[low, c], stats.greatest_at[high, c]])
        when = times_at(windows, np.array([low, high]), after)
        least = stats.least[low, c], files[low], when[0]
        greatest = stats.greatest[high, c], files[high], when[1]
        levels = quiet[c].dropna()
        count = max(1, round(ENDS * len(levels)))
        zeros = levels.head(count).median(), levels.tail(count).median()
        rows.append((title, *least, *greatest, *zeros))
    table = pd.DataFrame(rows, columns=EXTREMES)
    return table.assign(drift=table["last_zero"] - table["first_zero"])


def usual_levels(windows: Windows, c: int, stretches: Stretches) -> Array:
    """For each row, the level of a gauge in the quiet windows of its stretch."""
    stats = windows.stats
    stretch = stretches.numbers
    rms = pd.Series(stats.rms[:, c]).where(windows.measured[:, c])
    quiet = rms <= rms.groupby(stretch).transform("quantile", QUIET)
    means = pd.Series(stats.mean[:, c]).where(quiet)
    return np.asarray(means.groupby(stretch).transform("median"))


def rows_in_a_level(recipe: Recipe) -> int:
    """Over so many windows, a window's level is taken. It lies in their middle."""
    each_side = int(LEVEL_SECONDS / 2 * recipe.rate / recipe.step)
    return 2 * max(each_side, MIN_AROUND * recipe.lag) + 1


def stuck_values(windows: Windows, gauges: slice = slice(None)) -> Array:
    """Give the values that some gauges are stuck at, just before each row and just after it.

    The array is 2 × rows × gauges, and NaN where there is none. A gauge sticks in the middle of
    a window, so the first and last samples of that value lie in rows that may seem healthy. A
    rail that the signal ran into is left out, since the load did reach it.
    """
    stats = windows.stats
    reach = windows.recipe.lag + 1
    least = stats.least[:, gauges]
    still = (stats.fault[:, gauges] == FAULTS.index(STUCK)) & (least == stats.greatest[:, gauges])
    values = pd.DataFrame(least).where(still)
    around = np.array([values.ffill(limit=reach), values.bfill(limit=reach)])
    return np.where(around == stats.rail[:, gauges], np.nan, around)


def find_peaks(windows: Windows, stretches: Stretches) -> Peaks:
    """Each row's furthest reading from the median of the means of the windows around it.

    A short window's own mean rides on the wave, and would hide it. A median follows a step.
    """
    stats = windows.stats
    means = pd.DataFrame(stats.mean).where(windows.measured)
    around = means.groupby(stretches.numbers).rolling(rows_in_a_level(windows.recipe), 1, True)
    level = around.median().droplevel(0).sort_index() if len(means) else means
    known = level.ffill().bfill().to_numpy()
    middle = np.where(np.isnan(known), (stats.least + stats.greatest) / 2, known)
    up = stats.greatest - middle >= middle - stats.least
    reading = np.where(up, stats.greatest, stats.least)
    size = np.abs(reading - middle)
    stuck = (stats.fault == FAULTS.index(STUCK)) | (reading == stuck_values(windows)).any(axis=0)
    size[stuck] = np.nan  # the value that it sticks at is no load
    return Peaks(size, reading, up, np.where(up, stats.greatest_at, stats.least_at))


def largest(windows: Windows, axis: Axis, numbers: Array, unfamiliar: Array) -> pd.DataFrame:
    """Each channel's largest peaks. Those less than a window apart are one event."""
    peak, value, _up, after = find_peaks(windows, find_stretches(windows, axis))
    recipe = windows.recipe
    chosen = []
    for c, left in enumerate(np.nan_to_num(peak.T, nan=-1)):
        when = axis.start + after[:, c]
        for _ in range(MAX_EVENTS):
            if left.max(initial=-1) >= 0:
                row = left.argmax()
                chosen.append((row, c))
                left[np.abs(when - when[row]) < recipe.window / recipe.rate] = -1
    rows, gauges = np.array(chosen, int).reshape(-1, 2).T
    usable = np.flatnonzero(windows.usable)
    columns = {
        "channel": np.take(recipe.channels, gauges),
        "file": windows.timeline["file"].to_numpy()[rows],
        "time": times_at(windows, rows, after[rows, gauges]),
        "value": value[rows, gauges],
        "peak": peak[rows, gauges],
        "cluster": pd.Series(numbers, usable).reindex(rows).to_numpy(),
        "unfamiliar": np.isin(rows, usable[unfamiliar]),
    }
    return pd.DataFrame(columns | {name: own[rows] for name, own in windows.context.items()})
