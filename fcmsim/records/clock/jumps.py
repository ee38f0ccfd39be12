"""Stretches of a record whose clock was plainly wrong, and where in time they belong.

A logger may count from 1970 until its clock is set, or garble one stamp. Taken at their word, such
stamps would make an outage of years. This needs their neighbours, so it serves the tables only.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.io.times.clock import HOUR, SECOND, UNIX_TIMES
from fcmsim.io.times.zones import is_set_between
from fcmsim.records.windows.windows import GAP, SLACK, STEP_BACK, Windows

MOVED = ["clock", "offset", "seconds"]
YEAR = 365 * 86_400
UNSET_BEFORE = pd.Timestamp("2001").timestamp()  # an unset clock counts from 1970, 1980 or 2000


def is_clock_setting(before: Array, after: Array) -> Array:
    """Whether a clock was set, or lost its setting, between two of its readings."""
    return np.asarray((np.minimum(before, after) < UNSET_BEFORE) & (np.abs(after - before) > YEAR))


def is_summer_time_step(before: Array, after: Array, pause: float) -> Array:
    """Whether two readings of a clock are at most `pause` seconds apart, but for summer time."""
    found = np.zeros(len(after), bool)
    for shift in (HOUR, -HOUR):
        wait = after - before - shift / SECOND
        for i in np.flatnonzero((wait >= -SLACK) & (wait <= pause) & (before > UNSET_BEFORE)):
            ends = int((before[i] - SLACK) * SECOND), int((after[i] + SLACK) * SECOND)
            found[i] |= after[i] < UNIX_TIMES[1] and is_set_between(*ends, shift)
    return found


def _are_misplaced(start: Array, length: Array, has_a_window: Array) -> Array:
    """Find the stretches, between two breaks in the time, whose clock was wrong.

    One that is too short for a window, or whose clock was not yet set, must lie between its valid
    neighbours. Any other is believed, however long the gap before it.
    """
    latest = start[has_a_window].max(initial=-np.inf)
    valid = has_a_window & ((start >= UNSET_BEFORE) | (start > latest - YEAR))
    before = pd.Series(start + length).where(valid).ffill()
    after = pd.Series(start).where(valid).bfill()
    earliest = before.fillna(after - YEAR) - SLACK
    last = after.fillna(before + YEAR)
    return np.asarray(~valid & ((start < earliest) | (start > last)))


def _laid_end_to_end(start: Array, length: Array, misplaced: Array) -> Array:
    """Each misplaced stretch follows the one before it, or leads up to the first valid one."""
    elapsed = length.cumsum() - length
    origin = pd.Series(start - elapsed).mask(misplaced).ffill().bfill()
    return np.where(misplaced, origin + elapsed, start)


def _undone(line: pd.DataFrame, rate: float) -> tuple[Array, int] | None:
    """Give one record's new columns MOVED, and the first sample that was misplaced."""
    breaks = line["reason"].isin([GAP, STEP_BACK]).to_numpy()
    clock, offset, seconds = line[MOVED].to_numpy(copy=True).T
    stretch = breaks.cumsum()
    start = np.append(clock[0], (clock + seconds)[breaks])
    length = np.bincount(stretch, seconds * ~breaks)
    misplaced = _are_misplaced(start, length, np.bincount(stretch, line["window"]) > 0)
    if not misplaced.any():
        return None

    placed = _laid_end_to_end(start, length, misplaced)
    gaps = np.rint((np.diff(placed) - length[:-1]) * rate).clip(0) / rate
    gaps = np.where(misplaced[1:] | misplaced[:-1], gaps, seconds[breaks])
    clock += (placed - start)[stretch]
    clock[breaks] = placed[1:] - gaps
    offset[breaks] += seconds[breaks] - gaps
    seconds[breaks] = gaps
    first = line["first_sample"][misplaced[stretch]].iloc[0]
    return np.column_stack([clock, offset, seconds]), first


def with_clock_jumps_undone(windows: Windows) -> Windows:
    """Only `clock` moves: `time` and `stamp` still show what was written."""
    line = windows.timeline.copy()
    read = list(windows.read)
    broken = line["file"][line["reason"].isin([GAP, STEP_BACK])]
    for name, own in line[line["file"].isin(broken)].groupby("file", sort=False):
        if found := _undone(own, windows.recipe.rate):
            line.loc[own.index, MOVED], first = found
            read.append(
                f"In {name}, stamps that are out of place, first at sample {first:,}, "
                "make no outage."
            )
    return replace(windows, timeline=line, read=read)
