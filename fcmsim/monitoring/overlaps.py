"""Dated files that hold some of the same samples, as overlapping exports of one logger do."""

import numpy as np

from fcmsim.common import Array
from fcmsim.data.windows import GAP, Windows
from fcmsim.monitoring.timekeeping import Axis, axis_of

# Of a window's extremes, the share that the other file's windows must have too. Where windows are
# cut differently, about two thirds are shared; between two gauges, next to none.
SHARED = 0.25


def _covered(axis: Axis, rows: Array, by: Array, slack: float) -> Array:
    """Whether each of `rows` lies within one unbroken run of the rows `by`."""
    if not len(by):
        return np.zeros(len(rows), bool)
    by = by[np.argsort(axis.start[by], kind="stable")]
    reached = np.maximum.accumulate(axis.end[by])
    begins = np.append(True, axis.start[by][1:] > reached[:-1] + slack)
    starts, ends = axis.start[by][begins], reached[np.roll(begins, -1)]
    run = np.searchsorted(starts, axis.start[rows] + slack) - 1
    return np.asarray((run >= 0) & (axis.end[rows] <= ends[run] + slack))


def _extremes(windows: Windows, axis: Axis, rows: Array, since: float) -> Array:
    """Those of the usable rows, each as one complex number: its sample's place, and its value."""
    figures, rows = windows.figures, rows[windows.usable[rows]]
    after = np.hstack([figures.least_at[rows], figures.greatest_at[rows]])
    places = np.rint((axis.start[rows, None] - since + after) * windows.recipe.rate)
    return np.ravel(places + 1j * np.hstack([figures.least[rows], figures.greatest[rows]]))


def repeated(windows: Windows) -> Array:
    """Which rows of the time line an earlier file has too: at the same time, and with its values.

    Files that only share their time, such as those of two ships, repeat nothing.
    """
    line, axis = windows.timeline, axis_of(windows)
    found, slack = np.zeros(len(line), bool), 0.5 / windows.recipe.rate
    if not axis.dated:
        return found
    whole, gap = line["window"].to_numpy(), (line["reason"] == GAP).to_numpy()
    files = sorted(line.groupby("file").indices.values(), key=min)
    starts = np.array([axis.start[rows].min() for rows in files])
    ends = np.array([axis.end[rows].max() for rows in files])
    for i, rows in enumerate(files):
        for j in np.flatnonzero((starts[:i] < ends[i]) & (ends[:i] > starts[i] + slack))[::-1]:
            left, theirs = rows[~found[rows]], files[j]
            covered = left[_covered(axis, left, theirs[whole[theirs]], slack)]
            ours = _extremes(windows, axis, covered, starts[i])
            known = np.isin(ours, _extremes(windows, axis, theirs, starts[i]))
            if len(ours) and known.mean() >= SHARED:
                found[covered] = True
                found[left] |= gap[left] & _covered(axis, left, theirs, slack)
    return found
