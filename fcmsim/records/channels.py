"""Find the gauges that were asked for, and follow slow channels such as a ship's speed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fcmsim.common import Array, InputError, listing, plural
from fcmsim.io import sentinels
from fcmsim.io.cells import among, is_pattern, matching, to_numbers
from fcmsim.io.sheet import Sheet, without_marks
from fcmsim.records.windows.windows import CONTEXT, CONTEXT_MEAN

MAX_PLACES = 32  # in a window
MIN_HOLD = 600.0  # seconds for which a value holds, however often its channel is logged


@dataclass(frozen=True)
class Wanted:
    names: Sequence[str] = ()
    context: Sequence[str] = ()  # slow channels, which no pattern takes for a gauge
    patterns: Sequence[str] = ()  # that found the names in another file, and serve if they fail
    of_a_model: bool = False


def _found(sheet: Sheet, names: Sequence[str], offered: list[str]) -> list[str]:
    found = []
    for name in names:
        if not is_pattern(name) or among(sheet.frame.columns, [name]):
            found.append(sheet.find(name, offered, "channel"))
        elif matches := matching(offered, [name]):
            found += matches
        else:
            raise InputError(
                f"{sheet.name} has no channel like {name!r}. It has: {listing(offered, 60)}."
            )
    return list(dict.fromkeys(found))


def _renamed(sheet: Sheet, wanted: Wanted, offered: list[str]) -> list[str]:
    """Channels are paired in order, so one that has kept its name must keep its place."""
    found = _found(sheet, wanted.patterns, offered)
    pairs = zip(found, wanted.names, strict=False)
    moved = any(among(found, [name]) - {title} for title, name in pairs)
    if moved or len(found) != len(wanted.names):
        raise InputError(
            f"{sheet.name} has {plural(len(found), 'channel')} for {listing(wanted.patterns)} "
            f"({listing(found)}), which cannot stand for {listing(wanted.names)}. "
            "Name them in order with --channel."
        )
    return found


def find_channels(sheet: Sheet, wanted: Wanted, offered: list[str]) -> list[str]:
    """A channel that is named may be empty so far: its gauge may come to life later."""
    if wanted.patterns and not all(among(sheet.frame.columns, [name]) for name in wanted.names):
        return _renamed(sheet, wanted, offered)
    try:
        channels = _found(sheet, wanted.names, offered)
    except InputError as error:
        if wanted.of_a_model:
            raise InputError(f"{error} If the gauge was renamed, name it with --channel.") from None
        raise
    if not (channels or offered):
        raise InputError(f"{sheet.name} has no column of numbers besides its times and counters.")
    if not channels and len(offered) > 1:
        message = (
            f"{sheet.name} has {len(offered)} channels. Choose with --channel from: "
            f"{listing(offered, 60)}."
        )
        if len(offered) > len(sheet.frame):
            message += " If its channels run along the rows, use --transpose."
        raise InputError(message)
    for title in channels:
        if title in sheet.words:
            raise InputError(
                f"{sheet.name}, column {title} holds no numbers. Channels: {listing(offered, 60)}."
            )
    return channels or offered


@dataclass(frozen=True)
class Series:
    """The values of one slow channel, in the order of their `places`.

    It may have a value in few of a record's rows, or come from a file of its own. A window's
    context is the latest value up to its middle: a mean turns headings of 359° and 1° into 180°.
    """

    places: Array  # row numbers in a record; or times, in a file of their own
    seconds: Array
    values: Array

    def then(self, places: Array, seconds: Array, values: Array) -> "Series":
        known = np.isfinite(values)
        added = places[known], seconds[known], values[known]
        return Series(*map(np.append, vars(self).values(), added))

    def at(self, places: Array, seconds: Array) -> Array:
        """Give the latest value at each place, or NaN if that is too old.

        A value holds for twice its channel's interval. That is the lesser of the two intervals
        before it, since one of them may have been an outage.
        """
        intervals = np.abs(np.diff(self.seconds, prepend=[np.nan, np.nan]))
        holds = np.fmax(MIN_HOLD, 2 * np.fmin(intervals[:-1], intervals[1:]))
        latest = np.searchsorted(self.places, places, "right") - 1
        fresh = np.abs(seconds - self.seconds[latest]) <= holds[latest]
        return np.where(fresh, self.values[latest], np.nan)

    def in_windows(self, name: str, places: Array, seconds: Array) -> dict[str, Array]:
        """Give its entries of `Windows.extras`, from a row of places as of `spread_over`."""
        found = self.at(places, seconds)
        along = found[:, 1:]
        with np.errstate(invalid="ignore"):
            means = np.nansum(along, axis=1) / np.isfinite(along).sum(axis=1)
        return {CONTEXT_MEAN + name: means, CONTEXT + name: found[:, 0].copy()}

    def since(self, place: float) -> "Series":
        """Drop the values that no later place needs, for itself or for the interval."""
        first = max(0, int(np.searchsorted(self.places, place, "right")) - 3)
        return Series(*(part[first:].copy() for part in vars(self).values()))


# It begins with a missing value before all places, so that every place has a latest one.
EMPTY = Series(np.array([-np.inf]), np.array([np.nan]), np.array([np.nan]))


def spread_over(window: int) -> Array:
    """Give the shares of a window at which a slow channel is read: its middle, then all along."""
    count = min(window, MAX_PLACES)
    return np.append(0.5, (np.arange(count) + 0.5) / count)


def values_in(sheet: Sheet, name: str, missing: Sequence[str]) -> Array:
    """Read a slow channel. A word is a missing value, and costs no gauge its row."""
    title = sheet.find(name)
    values = to_numbers(sheet.frame[title], sheet.decimal, missing)[0]
    values = without_marks(values, title, missing).copy()
    if sentinels.are_sought(missing):  # with no range to go by, so that batches make no difference
        values[sentinels.judge(values, np.full(2, np.nan))[0]] = np.nan
    return values


def by_channel(
    flag: str, entries: Sequence[Any], channels: list[str], renamed: Sequence[str]
) -> dict[int, Any]:
    """The entry for each channel that has one. An entry begins with a name or a pattern.

    It names a channel as the model does, or as --channel has `renamed` it.
    """
    found: dict[int, Any] = {}
    # All the gauges, then patterns, then single gauges: the more exact entry has the last word.
    for entry in sorted(entries, key=lambda x: (x[0] != "*", not is_pattern(x[0]))):
        name = entry[0]
        titles = channels
        if not matching(channels, [name]) and len(renamed) == len(channels):
            titles = list(renamed)
        if not (chosen := matching(titles, [name])):
            raise InputError(f"{flag} names {name}, but the model has {listing(channels)}.")
        found |= {titles.index(title): entry for title in chosen}
    return found
