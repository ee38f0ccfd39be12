"""Account for a record's time: outages, availability, hours by day, and files that overlap.

Every second between the first sample and the last is counted once, so that shares add up to 1.
Where two files share time, a window is dropped only if that loses no time and no extreme.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, listing, plural
from fcmsim.common.study import concatenated
from fcmsim.common.words import name_and_unit
from fcmsim.io.times.clock import Clock, unix_unit
from fcmsim.records.clock.jumps import is_summer_time_step
from fcmsim.records.settings import Period
from fcmsim.records.windows.windows import GAP, SLACK, STEP_BACK, Windows, taken

DAY = 86_400
ROUNDING = 5e-7  # seconds by which a double may miss a time since 1970
BETWEEN_FILES = "no file"
UNFAMILIAR = "unfamiliar"
NO_DATA = "no data"
KNOWN = "known"
# Of a window's extremes, the share that the other file's windows must have too. Where windows are
# cut differently, about two thirds are shared; between two gauges, next to none.
SHARED = 0.25


@dataclass(frozen=True)
class Axis:
    """One axis of time for all the files, with a value for each row of the time line."""

    dated: bool  # then it counts from 1970, and otherwise from the first sample
    start: Array
    end: Array

    @property
    def title(self) -> str:
        """Of a column of its values."""
        return "clock" if self.dated else "elapsed"


def time_column(table: pd.DataFrame) -> str:
    """Name the column in which a table has the values of an `Axis`."""
    return "clock" if "clock" in table else "elapsed"


class Stretches(NamedTuple):
    """The rows of a time line in the order of time, in unbroken stretches."""

    order: Array
    anew: Array  # which of the ordered rows do not go straight on from the one before

    @property
    def numbers(self) -> Array:
        """The stretch of each row, in the time line's own order."""
        return self.anew.cumsum()[self.order.argsort()]


def _on_the_clock(moment: float | str, clock: Clock, zone: str | None) -> float:
    """A time with no zone is read as the record's own were: on its logger's clock, or in `zone`."""
    if clock.open_date:
        raise InputError(
            f"Nothing tells the day from the month in {clock.open_date}, which --since and --until "
            "depend on. Give --time-format."
        )
    if not isinstance(moment, str):
        if clock.dated and unix_unit(moment) != 1:
            raise InputError(
                "The record is dated. Give --since and --until such as 2026-01-05T14:30."
            )
        return moment
    if not clock.dated:
        raise InputError(
            "The record has no dates. Give --since and --until in seconds on its own clock, "
            "or as a time such as 30min."
        )
    stamp = datetime.fromisoformat(moment)
    if stamp.tzinfo and clock.is_local:
        raise InputError("The record's times name no zone, so give --since and --until with none.")
    own_zone = ZoneInfo(zone) if zone and not clock.is_local else UTC
    return stamp.replace(tzinfo=stamp.tzinfo or own_zone).timestamp()


def bounds_on(clock: Clock, period: Period, zone: str | None) -> tuple[float, float]:
    """Where a period begins and ends among the values of `clock.absolute`."""
    since = -np.inf if period.since is None else _on_the_clock(period.since, clock, zone)
    until = np.inf if period.until is None else _on_the_clock(period.until, clock, zone)
    if not since < until:
        raise InputError("--since must be before --until.")
    return since - ROUNDING, until - ROUNDING


def within(bounds: tuple[float, float], times: Array) -> Array:
    return (bounds[0] <= times) & (times < bounds[1])


def cause(reason: str, channel: Any) -> str:
    """Of an outage, in words: "stuck gauge (bow)"."""
    if channel and pd.notna(channel):
        return f"{reason} ({name_and_unit(str(channel))[0]})"
    return reason


def lengths(windows: Windows) -> Array:
    """Of the rows of the time line, in seconds. Overlapping windows are longer than they add."""
    whole = windows.seconds * windows.recipe.window / windows.recipe.step
    return np.where(np.asarray(windows.timeline["follows"]), whole, windows.seconds)


def time_axis(windows: Windows) -> Axis:
    """Files without dates are laid end to end, unless their times carry on from file to file."""
    line = windows.timeline
    length = lengths(windows)
    start = line["clock"].to_numpy(float)
    dated = bool(len(line) and line["dated"].all() and windows.elapsed is None)
    if not dated and len(line):
        onward = (np.diff(start) >= 0).all() and not line["dated"].any()
        start = start if onward else windows.seconds.cumsum() - length
        start = start - start[0] + (windows.elapsed or 0)
    return Axis(dated, start, start + length)


def find_stretches(windows: Windows, axis: Axis) -> Stretches:
    """File by file, since `cluster` keeps its files in the order in which they were named."""
    files = pd.factorize(windows.timeline["file"])[0]
    recipe = windows.recipe
    order = np.argsort(axis.start[np.unique(files, return_index=True)[1]][files], kind="stable")
    line = windows.timeline.iloc[order]
    end = axis.end[order]
    wait = np.abs(end - windows.seconds[order] - np.append(np.nan, end[:-1]))
    # A file's own gaps are rows of the time line, so its stamps may be rough.
    bridged = (recipe.max_dropout + 0.5) / recipe.rate
    allowed = bridged + np.where(np.diff(files[order], prepend=-1), 0, SLACK)
    anew = ~(wait <= allowed) | line["reason"].isin([GAP, STEP_BACK]).to_numpy()
    anew[:1] = ~line["follows"].to_numpy(bool)[:1]  # a piece goes on from the one before
    return Stretches(order, anew)


def times_at(windows: Windows, rows: Array, after: Array | float = 0) -> list[object]:
    """The times, as results show them, so many seconds after the start of some rows."""
    times = np.empty(len(rows), object)
    offsets = windows.timeline["offset"].to_numpy()[rows] + after
    files = windows.timeline["file"].iloc[rows]
    for name, own in files.groupby(files).indices.items():
        times[own] = windows.clocks[name].tell(offsets[own])
    return list(times)


def _between_files(windows: Windows, axis: Axis) -> pd.DataFrame:
    """Find the files that begin later than all those before them have ended."""
    files = windows.timeline["file"]
    order = np.argsort(axis.start, kind="stable")
    # A file covers all the time up to its latest row, even where its clock was set back.
    latest = pd.Series(axis.end).groupby(files).transform("idxmax").to_numpy(int)[order]
    reached = np.maximum.accumulate(axis.end[latest])
    apart = np.flatnonzero(axis.start[order[1:]] - reached[:-1] > SLACK)
    before = latest[reached.searchsorted(reached[apart])]
    after = order[apart + 1]
    columns = {
        "file": "",
        "start": times_at(windows, before, lengths(windows)[before]),
        "end": times_at(windows, after),
        "seconds": (axis.start[after] - axis.end[before]).round(6),
        "reason": BETWEEN_FILES,
        "channel": "",
        axis.title: axis.end[before],
    }
    # A logger that starts a file each hour starts one just as its clock is set for summer time.
    local = np.array([windows.clocks[name].is_local for name in files.iloc[after]], bool)
    set_forward = local & is_summer_time_step(axis.end[before], axis.start[after], SLACK)
    return pd.DataFrame(columns)[~set_forward]


def outages(windows: Windows, axis: Axis) -> pd.DataFrame:
    """Each unbroken stretch of time that has no usable window, and why."""
    seconds = windows.seconds
    rows = np.flatnonzero(~windows.usable & (seconds > 0))
    causes = windows.timeline.loc[rows, ["file", "reason", "channel"]]
    anew = (causes != causes.shift()).any(axis=1) | (np.diff(rows, prepend=-2) > 1)
    first = rows[anew]
    last = rows[np.roll(anew, -1)]  # each ends where the next begins anew
    length = lengths(windows)
    shared = length[first] - seconds[first]  # with the window before
    table = causes[anew]
    table.insert(1, "start", times_at(windows, first, shared))
    table.insert(2, "end", times_at(windows, last, length[last]))
    table.insert(3, "seconds", np.add.reduceat(seconds[rows], np.flatnonzero(anew)).round(9))
    table[axis.title] = axis.start[first] + shared
    table = concatenated([table, _between_files(windows, axis)])
    return table.sort_values(axis.title, kind="stable", ignore_index=True)


def availability(usable: float, lost: pd.DataFrame) -> pd.DataFrame:
    """The whole time: the seconds in `usable` windows, then those in outages, by their cause."""
    causes = lost.groupby(["reason", "channel"])["seconds"].sum().sort_values(ascending=False)
    rows = [("usable", "", usable), *((*cause, seconds) for cause, seconds in causes.items())]
    table = pd.DataFrame(rows, columns=["state", "channel", "seconds"]).round(6)
    return table.assign(share=table["seconds"] / (table["seconds"].sum() or np.nan))


def days(
    windows: Windows, axis: Axis, lost: pd.DataFrame, numbers: Array, unfamiliar: Array
) -> pd.DataFrame:
    """The hours in each cluster, unfamiliar and without data. Undated days are numbered."""
    seconds = windows.seconds[windows.usable]
    start = np.append(axis.end[windows.usable] - seconds, lost[axis.title])
    end = start + np.append(seconds, lost["seconds"])
    # Each stretch gets a row for every day that it reaches into.
    first = pd.Series(start // DAY).repeat((end // DAY - start // DAY + 1).astype(int))
    day = (first + first.groupby(level=0).cumcount()).to_numpy(int)
    own = first.index
    spent = np.minimum(end[own], (day + 1) * DAY) - np.maximum(start[own], day * DAY)
    columns = {
        "day": np.datetime_as_string(day.astype("datetime64[D]")) if axis.dated else day + 1,
        "state": np.append(np.where(unfamiliar, UNFAMILIAR, KNOWN), [NO_DATA] * len(lost))[own],
        "cluster": np.append(numbers, np.full(len(lost), np.nan))[own],
        "hours": spent / 3600,
    }
    totals = pd.DataFrame(columns).groupby(["day", "cluster", "state"], dropna=False).sum()
    totals = totals[totals["hours"] > 1e-7].round(9)
    return totals.reset_index()[list(columns)]


def _covered_by(windows: Windows, axis: Axis, rows: Array, by: Array) -> Array:
    """Those of `rows` that lie within an unbroken run of the rows `by`, and within their readings.

    So leaving them out loses no time and no overload.
    """
    if not len(by):
        return by
    by = by[np.argsort(axis.start[by], kind="stable")]
    slack = 0.5 / windows.recipe.rate
    starts = axis.start[by]
    reached = np.maximum.accumulate(axis.end[by])
    run = np.cumsum(starts > np.append(-np.inf, reached[:-1]) + slack)
    first = np.searchsorted(reached, axis.start[rows] + slack).clip(max=len(by) - 1)
    last = (np.searchsorted(starts, axis.end[rows] - slack) - 1).clip(min=first)
    within = (starts[first] <= axis.start[rows] + slack) & (reached[last] >= axis.end[rows] - slack)

    readings = np.hstack([windows.stats.greatest, -windows.stats.least])
    ranges = np.column_stack([first, last + 1]).ravel()
    bounds = np.fmax.reduceat(readings[np.append(by, by[-1])], ranges)[::2]
    bounded = (np.isnan(readings[rows]) | (readings[rows] <= bounds)).all(axis=1)
    return np.asarray(rows[within & (run[first] == run[last]) & bounded])


def _extremes(windows: Windows, axis: Axis, rows: Array, since: float) -> Array:
    """Channels × extremes, each as one complex number: its sample's place, and its value."""
    stats = windows.stats
    after = np.array([stats.least_at[rows], stats.greatest_at[rows]])
    places = np.rint((axis.start[rows, None] - since + after) * windows.recipe.rate)
    return np.vstack(places + 1j * np.array([stats.least[rows], stats.greatest[rows]])).T


def _are_one_record(windows: Windows, axis: Axis, ours: Array, theirs: Array) -> bool:
    """Whether two files' usable windows agree, in every channel, over the time that they share."""
    since = axis.start[theirs].min(initial=np.inf)
    middle = (axis.start[ours] + axis.end[ours]) / 2
    ours = ours[(middle > since) & (middle < axis.end[theirs].max(initial=-np.inf))]
    channels = zip(*(_extremes(windows, axis, rows, since) for rows in (ours, theirs)), strict=True)
    return len(ours) > 0 and all(
        np.isin(own, other).sum() >= SHARED * np.isfinite(own).sum() for own, other in channels
    )


def repeated(windows: Windows) -> Array:
    """Which rows of the time line another file of the same record makes needless.

    They are what an earlier file has too, and an earlier file's outages that a later one fills.
    Files that only share their time, such as those of two ships, repeat nothing.
    """
    line = windows.timeline
    axis = time_axis(windows)
    usable = windows.usable
    found = np.zeros(len(line), bool)
    if not axis.dated:
        return found
    files = sorted(line.groupby("file").indices.values(), key=min)
    starts = np.array([axis.start[rows].min() for rows in files])
    ends = np.array([axis.end[rows].max() for rows in files])
    for i, later in enumerate(files):
        for j in np.flatnonzero((starts[:i] < ends[i]) & (ends[:i] > starts[i])):
            earlier = files[j]
            new = later[usable[later]]
            old = earlier[usable[earlier]]
            if _are_one_record(windows, axis, new, old):
                found[_covered_by(windows, axis, new, old)] = True
                found[_covered_by(windows, axis, later[~usable[later]], earlier)] = True
                found[_covered_by(windows, axis, earlier[~usable[earlier]], new)] = True
    return found


def once_each(windows: Windows) -> tuple[Windows, list[str]]:
    """Without the repeated rows; and a note, if any of them is a window."""
    line = windows.timeline
    twice = repeated(windows)
    if not twice.any():
        return windows, []
    gone = line[twice & line["window"]]
    note = (
        f"Left out {plural(len(gone), 'window')} of {listing(gone['file'].unique(), 4)} "
        "that another file has too."
    )
    line = line.assign(follows=line["follows"] & ~np.roll(twice, 1))
    return taken(replace(windows, timeline=line), ~twice), [note] if len(gone) else []
