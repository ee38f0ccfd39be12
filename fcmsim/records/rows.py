"""A batch of a record's rows, and those of them that are no samples: events and repeats.

Each filter judges as many rows as it can, and holds back the last few until those that follow tell.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.common.arrays import runs, trailing
from fcmsim.io.sheet import NOWHERE, Places
from fcmsim.records.clock.rate import LONG_STEP

REMEMBERED = 100_000  # rows, among which the original of a copy is sought
MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
SURE_REPEAT = 100  # consecutive copies, which are no chance even with a coarse gauge


@dataclass(frozen=True)
class Rows:
    values: Array  # channels × rows, NaN where missing, and infinite where over the gauge's range
    seconds: Array  # on the file's clock
    numbers: Array  # among the file's rows, from 0
    lines: Array  # for messages
    lost: Array  # samples missing before each row, or STEP_BACK; NaN if there is no gap

    def __len__(self) -> int:
        return len(self.seconds)

    @property
    def empty(self) -> Array:
        """Which of them have no value."""
        return np.asarray(np.isnan(self.values).all(axis=0))

    def take(self, which: slice | Array) -> "Rows":
        return Rows(*(array[..., which] for array in vars(self).values()))

    def tail(self, first: int) -> "Rows":
        """A copy, which lets go of the rest."""
        return Rows(*(array[..., first:].copy() for array in vars(self).values()))

    def then(self, later: "Rows") -> "Rows":
        if not len(self):
            return later
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return Rows(*(np.concatenate(pair, axis=-1) for pair in pairs))


def no_rows(channels: int) -> Rows:
    whole = np.zeros(0, np.int64)
    return Rows(np.zeros((channels, 0)), np.zeros(0), whole, whole, np.zeros(0))


NO_ROWS = no_rows(0)  # rows of any width may follow


@dataclass(kw_only=True)
class Filter(ABC):
    """Leaves out the rows of some kind, and notes their lines."""

    held: Rows = NO_ROWS
    left_out: Places = NOWHERE

    @abstractmethod
    def find(self, rows: Rows, ended: bool) -> Array:
        """Mark the rows to leave out. The result stops short of those that must wait."""

    def apply(self, new: Rows, ended: bool) -> Rows:
        rows = self.held.then(new)
        found = self.find(rows, ended)
        self.held = rows.tail(len(found))
        rows = rows.take(slice(len(found)))
        self.left_out = self.left_out.plus(rows.lines[found].tolist())
        return rows.take(~found) if found.any() else rows


@dataclass
class Events(Filter):
    """Rows with no value at a time when none was due. A dropout keeps to the due times."""

    tick: float = np.nan  # if it is not known, no row is taken for an event
    exact: bool = False
    last: float = np.nan  # the time of the last row with a value

    def find(self, rows: Rows, ended: bool) -> Array:
        empty = rows.empty
        if len(rows) and not empty.any():  # as in most batches
            self.last = rows.seconds[-1]
            return empty
        begin, end = runs(empty)
        times = np.concatenate([[self.last], rows.seconds, [np.nan]])
        before = times[begin].repeat(end - begin)
        room = times[end + 1].repeat(end - begin) - before
        ticks = np.abs(rows.seconds[empty] - before) / self.tick
        off_time = (np.abs(ticks - ticks.round()) > 0.02 + 1e-6 * ticks) | (ticks < 0.5)
        no_room = (room > 0) & (room < LONG_STEP * self.tick)
        events = empty.copy()
        events[empty] = no_room | (off_time & self.exact)
        filled = len(rows) - trailing(empty)
        self.last = times[filled]
        if filled < len(rows) and ticks[-1] < LONG_STEP and not ended:  # there may yet be no room
            return events[:filled]
        return events


def event_filter(opening: Rows) -> Events:
    seconds = opening.seconds[~opening.empty]
    steps = np.diff(seconds)
    if len(steps) < 2 or not (tick := np.median(steps)) > 0:
        return Events()
    ticks = steps / tick
    exact = np.mean(np.abs(ticks - ticks.round()) < 1e-6 * np.maximum(ticks, 1)) > 0.99
    return Events(tick, bool(exact), seconds[0])


def _keys(rows: Rows) -> Array:
    """A multiplicative hash of each row's bits. pandas' own takes several times as long."""
    keys: Array = rows.seconds.view(np.uint64) * MIXER
    for channel in rows.values:
        keys ^= keys >> 32
        keys ^= np.fmin(channel + 0.0, np.inf).view(np.uint64)  # one zero, and one NaN
        keys *= MIXER
    return keys


@dataclass
class Repeats(Filter):
    """Rows with an earlier row's time and values, as where two downloads overlap."""

    rounded: bool  # stamps are shared, and then a coarse gauge repeats itself by chance
    latest: float = -np.inf
    previous: float = np.nan  # the last row's time
    keys: Array = field(default_factory=lambda: np.zeros(0, np.uint64))  # of the last fresh rows
    repeating: bool = False  # the last row was left out, and so is any copy that follows it

    def find(self, rows: Rows, ended: bool) -> Array:
        repeats = np.zeros(len(rows), bool)
        if self.rounded:
            return repeats
        latest = np.append(self.latest, rows.seconds)
        if (rows.seconds < latest[:-1]).any():  # which is seldom, and spares a slow pass
            latest = np.maximum.accumulate(latest)
        fresh = rows.seconds > latest[:-1]
        keys = _keys(rows)
        known = np.append(self.keys, keys[fresh])
        copies = ~fresh
        if copies.any():
            original = pd.factorize(np.append(known, keys))[0][len(known) :]
            age = len(self.keys) + fresh.cumsum() - original  # in fresh rows; not above 0 if new
            copies &= (age > 0) & (age <= REMEMBERED)
            shared = ~copies & (np.diff(rows.seconds, prepend=self.previous) == 0)
            self.rounded = shared.any()  # the stamps have grown coarse
            copies &= ~np.logical_or.accumulate(shared)
        begin, end = runs(copies)
        # Copies that stop before the clock has caught up are chance, after a step back.
        sure = (end - begin >= SURE_REPEAT) | np.append(fresh, ended)[end]
        sure[begin == 0] |= self.repeating
        repeats[copies] = sure.repeat(end - begin)
        if count := len(rows) - trailing(copies & ~repeats):
            self.keys = known[-REMEMBERED:]
            self.latest = latest[-1]
            self.previous = rows.seconds[count - 1]
            self.repeating = repeats[-1]
        return repeats[:count]


def without_events(opening: Rows) -> Rows:
    return event_filter(opening).apply(opening, ended=True)


def repeat_filter(opening: Rows) -> Repeats:
    """`opening` is without its events."""
    shared = np.diff(opening.seconds) == 0
    differ = np.count_nonzero(np.diff(_keys(opening))[shared])
    return Repeats(bool(shared.sum() > 0.4 * len(opening) or differ > 0.1 * shared.sum()))
