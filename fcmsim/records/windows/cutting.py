"""Cut a record into windows as its rows arrive, around gaps, dropouts and stuck stretches.

A window is cut once nothing that follows can change it. That is at its last sample, unless it ends
in missing samples that may yet be bridged, or in a standstill that may yet prove a stuck gauge.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fcmsim.common import Array
from fcmsim.common.arrays import runs, trailing
from fcmsim.records.rows import NO_ROWS, Rows
from fcmsim.records.windows.recipe import Recipe

MIN_HELD = 0.4  # share of new values that are read twice; in noise of one step it is about 0.25
MIN_STEPS = 3  # a gauge that dies and comes back makes two
MAX_MISSING = 0.10  # of a window, in all
DROPOUT = "dropout"
STUCK = "stuck gauge"
FAULTS = ("", DROPOUT, STUCK)  # of a gauge in a window, by their codes


def coarse_gauges(values: Array) -> list[bool]:
    """Of channels × samples: those that often hold a value that they have just taken."""
    found = []
    for channel in values:
        moved = np.diff(channel[np.isfinite(channel)]) != 0
        steps = np.count_nonzero(moved)
        then_held = np.count_nonzero(moved[:-1] & ~moved[1:])
        found.append(bool(steps >= MIN_STEPS and then_held >= MIN_HELD * steps))
    return found


def are_readings(still: Array, at_zero: Array, coarse: list[bool], rests: bool) -> Array:
    """Tell which standstills are no stuck gauge. All arrays are windows × channels.

    Only a machine that `rests` in training may do so in new data.
    At rest, all gauges but the coarse ones stand still, and one reads exactly 0 throughout. A
    logger that freezes holds its last values instead. A window with a start or a stop in it is not
    at rest: such windows are so unlike all others that they would take a regime.
    """
    at_rest = np.asarray((still | coarse).all(axis=1) & (still & at_zero).any(axis=1) & rests)
    return np.asarray(still & (at_rest[:, None] | coarse))


@dataclass(frozen=True)
class Cut:
    """Some rows of the time line, in order: windows, runs of left-over samples, and gaps.

    Each has the samples from `begin` up to `end`. A gap has none, and lies before `begin`.
    """

    rows: Rows  # with short dropouts bridged
    raw: Array  # their values before that, infinite where the gauge was over its range
    begin: Array
    added: Array  # the first sample that the row before does not have too
    end: Array
    faults: Array  # rows × channels: places in FAULTS
    window: Array
    usable: Array  # the other windows are set aside

    @cached_property
    def continues(self) -> Array:
        """Which rows go straight on from a window before them."""
        return np.asarray((self.begin > 0) & np.isnan(self.rows.lost[self.begin]))


def count_within(places: Array, begin: Array, end: Array) -> Array:
    """Count the sorted `places` that lie from each `begin` up to its `end`."""
    return np.asarray(places.searchsorted(end) - places.searchsorted(begin))


def _in_runs(mask: Array, least: float, most: float) -> Array:
    """Find the places of the true values that lie in runs of so many."""
    begin, end = runs(mask)
    length = end - begin
    return np.flatnonzero(mask)[np.repeat((least <= length) & (length <= most), length)]


def _bridge(channel: Array, longest: int) -> None:
    """Draw a line through each short dropout, in place. An over-range sample counts as missing."""
    missing = ~np.isfinite(channel)
    channel[missing] = np.nan
    if len(edges := np.flatnonzero(np.diff(missing))):
        beside = edges + missing[edges]
        short = _in_runs(missing, 1, longest)
        channel[short] = np.interp(short, beside, channel[beside])


def _settled(raw: Array, bridged: Array, recipe: Recipe) -> int:
    """A window that ends within so many samples of a channel has its verdict."""
    missing = trailing(~np.isfinite(raw[-recipe.window :]))
    if missing > recipe.max_dropout:
        return len(raw)
    end = len(raw) - missing
    recent = bridged[:end][-recipe.window :]
    still = trailing(recent == recent[-1:])
    return end if still == recipe.window else min(end, end - still + recipe.max_dropout)


def _faults(raw: Array, bridged: Array, begin: Array, recipe: Recipe) -> Array:
    """Give the code of a channel's fault in each window."""
    end = begin + recipe.window
    missing = count_within(np.flatnonzero(~np.isfinite(raw)), begin, end)
    unbridged = count_within(np.flatnonzero(np.isnan(bridged)), begin, end)
    dropout = (unbridged > 0) | (missing > max(recipe.max_dropout, MAX_MISSING * recipe.window))
    # A gauge that stands still for a whole window also spoils the windows that it reaches into.
    still = _in_runs(bridged[1:] == bridged[:-1], recipe.window - 1, np.inf)
    stuck = count_within(still, begin, end - 1) >= recipe.max_dropout
    return np.select([dropout, stuck], [FAULTS.index(DROPOUT), FAULTS.index(STUCK)])


def _with_lost_rows(rows: Rows, longest: int) -> Rows:
    """A few lost rows are a dropout like any other; a longer gap ends a stretch."""
    short = (rows.lost > 0) & (rows.lost <= longest)
    if not short.any():
        return rows
    copies = np.where(short, rows.lost + 1, 1).astype(int)
    whole = replace(rows, lost=np.where(short, np.nan, rows.lost))
    whole = whole.take(np.arange(len(rows)).repeat(copies))
    whole.values[:, :-1][:, whole.numbers[:-1] == whole.numbers[1:]] = np.nan
    return whole


@dataclass
class Cutter:
    """Holds the samples that later windows need. Positions count from the first of them."""

    training: bool  # then a usable window has all its gauges valid; otherwise one is enough
    coarse: list[bool]  # where these gauges are known, some standstills are no fault
    rows: Rows = NO_ROWS  # not bridged
    start: int = 0  # of the next window
    covered: int = 0  # the samples before this one are in the time line
    known: int = 0  # and so are the gaps before this one
    bridged: int = 0  # samples, in all

    def _spans(self, known: int, recipe: Recipe, ended: bool) -> Iterator[tuple[int, int, int]]:
        """Move on to sample `known`, and give each new row's `begin`, `added` and `end`."""
        gaps = self.known + np.flatnonzero(~np.isnan(self.rows.lost[self.known : known]))
        self.known = known
        for end in [*gaps.tolist(), known]:
            while (stop := self.start + recipe.window) <= end:
                yield self.start, self.covered, stop
                self.covered = stop
                self.start += recipe.step
            if self.covered < end and (end < known or ended):
                yield self.covered, self.covered, end
                self.covered = end
            if end < known:
                yield end, end, end
                self.start = end

    def cut(self, new: Rows, recipe: Recipe, ended: bool, most: float = np.inf) -> Cut:
        """Give the rows of the time line that `new` complete, with at `most` so many usable."""
        self.rows = self.rows.then(_with_lost_rows(new, recipe.max_dropout))
        rows = self.rows
        values = rows.values.copy()
        for channel in values:
            _bridge(channel, recipe.max_dropout)
        channels = list(zip(rows.values, values, strict=True))
        settled = len(rows) if ended else min(_settled(*pair, recipe) for pair in channels)
        first = self.covered
        spans = list(self._spans(max(settled, self.known), recipe, ended))
        begin, added, end = np.array(spans, int).reshape(-1, 3).T
        mended = np.isfinite(values) & ~np.isfinite(rows.values)
        self.bridged += int(np.count_nonzero(mended[:, first : self.covered]))

        window = end - begin == recipe.window
        faults = np.column_stack([_faults(*pair, begin, recipe) for pair in channels])
        faults[~window] = 0
        if self.coarse and (still := faults == FAULTS.index(STUCK)).any():
            at_zero = [count_within(np.flatnonzero(own), begin, end) == 0 for own in values]
            rests = self.training or recipe.rests
            faults[are_readings(still, np.transpose(at_zero), self.coarse, rests)] = 0
        usable = window & ~(faults.any(axis=1) if self.training else faults.all(axis=1))
        kept = ~usable | (usable.cumsum() <= most)

        # A standstill that reaches into the next window may have begun that long before it.
        needless = max(0, self.start - recipe.window - 2 * recipe.max_dropout - 2)
        self.rows = rows.tail(needless)
        self.start -= needless
        self.covered -= needless
        self.known -= needless
        by_row = (part[kept] for part in (begin, added, end, faults, window, usable))
        return Cut(replace(rows, values=values), rows.values, *by_row)
