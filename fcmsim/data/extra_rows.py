"""Rows of a record that are no samples of its channels: events, and rows that were saved twice."""

import numpy as np

from fcmsim.common import Array


def event_rows(seconds: Array, values: Array) -> Array:
    """The rows with no value at a time when none was due. A dropout keeps to the beat instead."""
    empty = np.isnan(values).all(axis=0)
    rows = np.flatnonzero(empty)
    if not 0 < len(rows) < len(seconds) - 2:
        return rows[:0]
    filled = np.flatnonzero(~empty)
    steps = np.diff(seconds[filled[:100_000]])
    tick = np.median(steps)
    if not tick > 0:
        return rows[:0]
    following = np.searchsorted(filled, rows)
    before = seconds[filled[np.maximum(following - 1, 0)]]
    after = seconds[filled[np.minimum(following, len(filled) - 1)]]
    no_room = (before < after) & (after - before < 1.5 * tick)
    beats = np.abs(seconds[rows] - before) / tick
    off_beat = (np.abs(beats - beats.round()) > 0.02 + 1e-6 * beats) | (beats < 0.5)
    exact = np.mean(np.abs(steps - tick) < 1e-6 * tick) > 0.9
    events: Array = rows[no_room | (off_beat & exact)]
    return events


def repeated_rows(seconds: Array, values: Array) -> Array:
    """The rows that have an earlier row's time and values, as where two downloads overlap."""
    none = np.zeros(0, int)
    if (seconds[1:] > seconds[:-1]).all():
        return none
    fresh = np.append(True, seconds[1:] > np.maximum.accumulate(seconds)[:-1])
    # Rounded stamps are shared all along, and then a coarse gauge repeats itself by chance.
    if np.mean(seconds[1:] == seconds[:-1]) > 0.4:
        return none
    firsts, rows = np.flatnonzero(fresh), np.flatnonzero(~fresh)
    twins = firsts[np.searchsorted(seconds[firsts], seconds[rows])]
    same_time = seconds[twins] == seconds[rows]
    equal = np.isclose(values[:, twins], values[:, rows], rtol=0, atol=0, equal_nan=True)
    copies = same_time & equal.all(axis=0)
    return rows[copies] if copies.sum() >= 0.9 * same_time.sum() else none
