"""Tally the rainflow cycles and the damage of each gauge in each regime.

Damage is Miner's sum over the exact ranges. A cycle that spans two rows of the time line belongs
to that of its turning point farther from the gauge's usual level, since that load caused it.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.records.events import stuck_values, usual_levels
from fcmsim.records.rainflow import PAIR, Curve, across_rows, to_bins, to_ranges, turning_points
from fcmsim.records.timekeeping import Axis, Stretches, time_column
from fcmsim.records.windows.windows import Windows

MAX_POINTS = 200  # of a gauge's curve of damage over time


class Points(NamedTuple):
    """A gauge's turning points, with NaN where the count starts again."""

    values: Array
    distances: Array  # from its usual level
    codes: Array  # of their states
    rows: Array  # of the time line; the first, for those of an earlier piece


def _within_rows(histograms: Array) -> tuple[Array, Array, Array]:
    """The bins and counts in some rows' histograms, and the row of each."""
    bins, counts = np.frombuffer(b"".join(histograms), PAIR).reshape(-1, 2).T
    sizes = np.fromiter(map(len, histograms), int, len(histograms)) // (2 * PAIR.itemsize)
    return bins, counts, np.arange(len(histograms)).repeat(sizes)


def _histogram(codes: Array, bins: Array, counts: Array) -> pd.DataFrame:
    width = int(bins.max(initial=0)) + 1
    places, present = pd.factorize(codes, sort=True)
    totals = np.bincount(places * width + bins, counts)
    state, used = np.divmod(filled := np.flatnonzero(totals), width)
    return pd.DataFrame({"code": present[state], "range": to_ranges(used), "count": totals[filled]})


def _causes(codes: Array, peaks: Array, lag: int) -> Array:
    """The state that caused each row's loads, which is nearly always its own.

    A window that holds a change of regime goes to one of the two. If that is the weaker, and its
    peak is twice any that this regime has elsewhere, its loads are the stronger one's.
    """
    rows = np.arange(len(codes))
    before, after = (rows - lag).clip(0), np.minimum(rows + lag, len(rows) - 1)
    inner = (codes[before] == codes) & (codes[after] == codes)
    largest = pd.Series(peaks).where(inner).groupby(codes).transform("max").to_numpy()
    beside = np.where(largest[before] > largest[after], before, after)
    return np.where((peaks > 2 * largest) & (largest[beside] > largest), codes[beside], codes)


def _is_a_leap(values: Array, rows: Array, windows: Windows, c: int) -> Array:
    """Mark the turning points at which a gauge stuck beyond all its readings while healthy.

    No load caused those. A gauge that only holds a reading adds no range, and is counted through.
    """
    stats = windows.stats
    stuck = stuck_values(windows, slice(c, c + 1))[..., 0]
    healthy = (stats.fault[:, c] == 0) & np.isnan(stuck).all(axis=0)
    below = values < stats.least[healthy, c].min(initial=np.inf)
    above = values > stats.greatest[healthy, c].max(initial=-np.inf)
    return np.asarray((values == stuck[:, rows]).any(axis=0) & (below | above))


class CycleCounter:
    """Counts the cycles of one gauge through the pieces of a record."""

    def __init__(self, gauge: int, curve: Curve) -> None:
        self.gauge = gauge
        self.curve = curve
        self.open = Points(*np.zeros((len(Points._fields), 0), int))
        self.damage = 0.0  # so far

    def _between_rows(self, new: Points) -> tuple[Array, Array, Points]:
        """The ranges and counts of the cycles that `new` close, and the point that caused each."""
        points = Points(*map(np.append, self.open, new))
        ranges, counts, first, last = across_rows(points.values)
        farther = np.where(points.distances[first] > points.distances[last], first, last)
        still_open = Points(*(part[first[counts == 0]] for part in points))
        self.open = still_open._replace(rows=0 * still_open.rows)
        return ranges, counts, Points(*(part[farther] for part in points))

    def tally(
        self, windows: Windows, axis: Axis, stretches: Stretches, states: Array, peaks: Array
    ) -> tuple[dict[str, pd.DataFrame], Array]:
        """`fatigue`, `cycles` and `damage`, which is over time; and the damage in each row."""
        c, order = self.gauge, stretches.order
        counted = pd.notna(windows.extras["residual"][:, c])
        histograms, residuals = (
            np.where(counted, windows.extras[name][:, c], np.array(b"", object))
            for name in ("cycles", "residual")
        )
        bins, counts, rows = _within_rows(histograms)
        damage = windows.extras["damage"][:, c]
        if np.isnan(damage).any():  # a history's rows for another curve have only their histograms
            estimate = np.bincount(rows, counts * self.curve.damage(to_ranges(bins)), len(damage))
            damage = np.where(np.isnan(damage), estimate, damage)
        stats = windows.stats
        span = stats.greatest[:, c] - stats.least[:, c]
        dead = np.isnan(span) | ((span == 0) & (stats.fault[:, c] > 0))
        seconds = windows.seconds * (counted & ~dead)
        hours = pd.DataFrame({"hours": seconds / 3600}, states)
        own = {"cycles": np.bincount(rows, counts, len(hours)), "damage": damage}
        codes = _causes(states, peaks[:, c], windows.recipe.lag)

        anew = stretches.anew | ~counted[order]
        values, places = turning_points(residuals[order], anew, ended=not windows.goes_on)
        at = order[places]
        values[_is_a_leap(values, at, windows, c)] = np.nan  # the count starts again, as at a gap
        distances = np.abs(values - usual_levels(windows, c, stretches)[at])
        ranges, more, causes = self._between_rows(Points(values, distances, codes[at], at))
        shared = {"cycles": more, "damage": more * self.curve.damage(ranges)}

        by_state = pd.concat([hours, pd.DataFrame(own, codes), pd.DataFrame(shared, causes.codes)])
        by_row = damage + np.bincount(causes.rows, shared["damage"], len(damage))
        so_far = self.damage + by_row[order].cumsum()
        self.damage += by_row.sum()
        some = np.linspace(0, len(order) - 1, min(len(order), MAX_POINTS)).astype(int)
        tables = {
            "fatigue": by_state.groupby(level=0).sum().reset_index(names="code"),
            "cycles": _histogram(
                np.append(codes[rows], causes.codes),
                np.append(bins, to_bins(ranges)),
                np.append(counts, more),
            ),
            "damage": pd.DataFrame({axis.title: axis.end[order][some], "damage": so_far[some]}),
        }
        return tables, by_row


def thinned(damage: pd.DataFrame) -> pd.DataFrame:
    """The curves of several pieces, with as few points as one has."""
    stretches = pd.cut(damage[time_column(damage)], MAX_POINTS)
    return damage.groupby(["channel", stretches], observed=True).tail(1)
