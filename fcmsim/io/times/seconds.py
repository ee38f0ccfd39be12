"""From a batch of a record's rows to its clock: seconds since the first stamp.

What earlier rows have shown (the order of day and month, midnights, summer time) is carried in a
Calendar, so that a file gives the same seconds however it is cut into batches. A file that is
dated 03/04 throughout leaves that order open, and the files beside it may settle it.
"""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, listing
from fcmsim.io.sheet import IGNORE_TIMES, Reading, Sheet
from fcmsim.io.times import zones
from fcmsim.io.times.clock import DAY, HOUR, ISO, NAT, SECOND, TIME_OF_DAY, Clock, Stamps
from fcmsim.io.times.columns import Part, add_parts, find_time_columns
from fcmsim.io.times.date_formats import date_readings

# Such a --time-format gives only the order of day and month. The times are then read as usual.
_DATE_ALONE = re.compile("%([dm])[-/ ]%([dm])[-/ ]%[Yy]")
# Dates with dots have the day first, and the name of a month shows no order for numbers.
_IN_ANY_ORDER = re.compile(r"\d+([-/ ])\d+\1\d+")
_DOUBLED_HOUR = "it lies in the hour that comes twice, and is placed in the first of the two"


@dataclass
class Calendar:
    """What the stamps of earlier rows have shown. Times are in nanoseconds.

    `with_clock` makes a copy for each batch, and the steps below bring that copy up to date.
    """

    parts: tuple[Part, ...] | None = None  # that hold the times, once the first rows have shown it
    first: int | None = None  # as `Stamps.nanoseconds` has it
    last: int = 0  # since the first, by the file's own clock
    step: int = 0  # the last one forward
    last_utc: int = 0  # since the first, where a zone is known
    began_late: bool = False  # in an hour that comes twice, and then the second time
    doubled: bool = False  # all rows lie in such an hour, and nothing has shown in which
    elapsed: bool = False
    hours_24: bool = False  # an hour that no 12-hour clock shows has been seen
    days: dict[str, int] = field(default_factory=dict)  # each date, and how long after the first
    remarks: tuple[str, ...] = ()
    # These three are as a Clock has them.
    shifts: tuple[tuple[float, float], ...] = ()
    date_order: str = ""
    open_date: str = ""

    def remark(self, *remarks: str) -> None:
        self.remarks = tuple(dict.fromkeys(self.remarks + remarks))


def _days(name: str, dates: pd.Categorical, known: str, seen: Calendar) -> tuple[int, Array]:
    """Read the file's first day, and that of each row.

    Day and month are in the `known` order if that fits, or else in the one that spans least time.
    """
    spelled = list(dict.fromkeys([*seen.days, dates[0], *dates.categories]))
    if not (readings := date_readings(spelled)):
        raise InputError(f"{name}: no one order of day and month fits all of its dates.")
    spans = {order: np.ptp(days // DAY) for order, days in readings.items()}
    shortest = [order for order in spans if spans[order] == min(spans.values())]
    any_order = _IN_ANY_ORDER.fullmatch(spelled[0])
    order, *rivals = [known] if any_order and known in readings else shortest
    days = pd.Series(readings[order], spelled)
    first = int(days.iloc[0])
    since = (days - first).to_dict()
    if not seen.days.items() <= since.items():
        raise InputError(
            f"{name}: the date {spelled[len(seen.days)]} has day and month in another order than "
            "the dates before it seemed to. Give the order, as in --time-format '%m/%d/%Y'."
        )
    seen.days = since
    if any_order:
        seen.date_order = "" if rivals else order
        seen.open_date = spelled[0] if any((days != readings[r]).any() for r in rivals) else ""
    return first, days[dates.categories].to_numpy()[dates.codes]


def _as_written(date: str, fields: Sequence[str] = ("%d", "%m")) -> str:
    """The format of a date whose order is open."""
    year = "%Y" if re.search(r"\d{4}", date) else "%y"
    return date.lstrip(string.digits)[0].join([*fields, year])


def _expected(steps: Array, before: int) -> tuple[Array, int]:
    """The last step forward before each row, and before the one that will follow them."""
    every = np.append(before, steps)
    if (every <= 0).any():
        every = every[np.maximum.accumulate((every > 0) * np.arange(len(every)))]
    return every[:-1], int(every[-1])


def _check_24_hours(sheet: Sheet, title: str, wall: Array, steps: Array, expected: Array) -> bool:
    """Refuse a clock that goes from 12 to 1. Gives whether it has shown that it has 24 hours."""
    hours = wall % DAY // HOUR
    shown = np.logical_or.accumulate((hours == 0) | (hours > 12))
    back = (hours <= 2) & (steps > -12 * HOUR) & (steps <= -10 * HOUR)
    # At midnight the date moves on, and so the time leaps from 11:59 to the next day's 12:00.
    on_time = (np.abs(steps - DAY - expected) <= expected // 2) & (expected <= HOUR)
    ahead = (hours == 12) & (wall % HOUR < expected) & on_time
    if (leaps := (back | ahead) & ~shown).any():
        raise sheet.error(
            int(leaps.argmax()),
            title,
            "the times leap at 12 o'clock, as on a 12-hour clock without AM and PM. "
            f"Write 24 hours. {IGNORE_TIMES}",
        )
    return bool(shown[-1])


def _in_utc(
    sheet: Sheet, title: str, first: int, wall: Array, zone: str, expected: Array, seen: Calendar
) -> tuple[int, Array]:
    """Convert the file's `first` stamp, and those of the rows."""
    early, late = zones.localized([first], zone).ravel().tolist()
    origin = late if seen.began_late else early
    last = origin + seen.last_utc
    utc = zones.to_utc(wall, zone, last, expected)
    if (skipped := utc == NAT).any():
        raise sheet.error(
            int(skipped.argmax()),
            title,
            f"{zone} has no such time, for its clocks skip that hour. "
            "If the logger keeps one offset all year, give a --timezone such as Etc/GMT-1.",
        )
    if origin != late:
        # A file that leaves the doubled hour without a step back began in its second half.
        before = np.append(last, utc[:-1])
        if ((before < late) & (utc - before > HOUR) & (wall <= first + HOUR)).any():
            seen.began_late = True
            return _in_utc(sheet, title, first, wall, zone, expected, seen)
    seen.last_utc = int(utc[-1]) - origin
    seen.doubled = origin != late and origin + seen.last_utc < late
    return origin, utc


def _clock(
    sheet: Sheet, titles: list[str], stamps: Stamps, reading: Reading, seen: Calendar
) -> Clock:
    """Seconds count from the file's first stamp, so they hold when later rows settle its date."""
    title = " ".join(titles)
    wall = stamps.nanoseconds
    if seen.first is None:
        seen.first = int(wall[0])
    origin = seen.first
    seen.remark(*stamps.guesses)
    seen.elapsed |= stamps.elapsed
    if seen.elapsed:
        return Clock((wall - origin) / SECOND, titles, zero=origin / SECOND)
    form = ISO
    if stamps.dates is not None:
        first_day, days = _days(sheet.name, stamps.dates, reading.date_order, seen)
        origin += first_day
        wall = wall + days
        form = f"{_as_written(seen.open_date)} {TIME_OF_DAY}" if seen.open_date else ISO
    elif period := stamps.period:  # midnight, where they fall by more than half of it
        wraps, last = divmod(origin + seen.last, period)
        wall = wall % period
        falls = np.diff(wall, prepend=last) < -period // 2
        wall += period * (wraps + falls.cumsum())
        form = TIME_OF_DAY
    steps = np.diff(wall, prepend=origin + seen.last)
    expected, seen.step = _expected(steps, seen.step)
    seen.last = int(wall[-1]) - origin
    seen.hours_24 = seen.hours_24 or _check_24_hours(sheet, title, wall, steps, expected)

    local = not (stamps.utc or stamps.period)
    zone = local and (stamps.zone or reading.timezone)
    if zone and seen.open_date:
        seen.remark("--timezone needs the order of day and month, which --time-format gives")
    elif zone:
        origin, wall = _in_utc(sheet, title, origin, wall, zone, expected, seen)
        form += "Z"
    # With no zone to go by, the seconds run on where the clock was set, and the clock notes it.
    seconds = (wall - origin) / SECOND - sum(by for _, by in seen.shifts)
    if local and not zone:
        for row, shift in zones.summer_time_shifts(wall, steps, expected):
            seconds[row:] -= shift
            seen.shifts += ((float(seconds[row]), shift),)
            what = "begins" if shift > 0 else "ends"
            place = sheet.lines([row])
            seen.remark(f"summer time {what} at {place} (--timezone UTC if it does not)")
    if stamps.utc:
        form += "Z"
    return Clock(
        seconds,
        titles,
        origin,
        form,
        shifts=seen.shifts,
        date_order=seen.date_order,
        open_date=seen.open_date,
    )


def with_clock(sheet: Sheet, reading: Reading, seen: Calendar) -> tuple[Sheet, Calendar]:
    """A batch of a record, with its clock if it has dates or times."""
    if told := _DATE_ALONE.fullmatch(reading.time_format or ""):
        reading = replace(reading, time_format=None, date_order=f"{told[1]}{told[2]}y")
    seen = replace(seen)
    clock = None
    if len(sheet.frame) and reading.uses_times:
        if seen.parts is None:
            seen.parts = find_time_columns(sheet, reading)
        if titles := [title for part in seen.parts for title in part.titles]:
            clock = _clock(sheet, titles, add_parts(sheet, seen.parts, reading), reading, seen)
    if told and seen.days and seen.date_order != reading.date_order:
        raise InputError(f"{sheet.name}: its dates do not fit --time-format {told[0]!r}.")
    remarks = [*sheet.remarks, *seen.remarks]
    if seen.doubled:
        remarks.append(_DOUBLED_HOUR)
    return replace(sheet, clock=clock, remarks=remarks), seen


def start_at(moment: pd.Timestamp, zone: str | None, columns: tuple[str, ...] = ()) -> Clock:
    """The clock of a header that states when the record began. `columns` count from there."""
    if zone and (utc := zones.localized([moment.value], zone).item(0)) != NAT:
        return Clock(np.zeros(1), columns, utc, f"{ISO}Z")
    return Clock(np.zeros(1), columns, moment.value)


class OpenDatesError(InputError):
    """The order decides how far apart some files lie, and nothing settles it."""


def in_order(clock: Clock, order: str) -> Clock:
    """Settle a clock whose date is open, if it can be read in `order`."""
    readings = date_readings([clock.open_date]) if clock.open_date else {}
    if order not in readings or clock.origin is None:
        return clock
    shift = int(readings[order][0] - readings["dmy"][0])  # an open date is held day first
    form = ISO + "Z" * clock.form.endswith("Z")
    return replace(clock, origin=clock.origin + shift, form=form, date_order=order, open_date="")


def shared_order(records: Sequence[tuple[Clock, float]]) -> str:
    """Find the order of some records, each given by its clock and its length in seconds.

    One of them may show it. Otherwise it is that in which most records follow on from another,
    and then that which spans the fewest years. It is empty if it is open, and does not matter.
    """
    shown = {clock.date_order for clock, _ in records} - {""}
    dates = sorted({clock.open_date for clock, _ in records} - {""})
    if len(shown) == 1:
        return shown.pop()
    if not dates:
        return ""
    dated = [(clock, length) for clock, length in records if clock.origin and clock.dated]
    lengths = np.array([length for _, length in dated]) * SECOND
    scores = {}
    spacings = {}
    for order in date_readings(dates):
        starts = np.array([in_order(clock, order).origin for clock, _ in dated])
        in_time = starts.argsort()
        following = np.diff(starts[in_time]) < 2 * lengths[in_time][:-1]
        scores[order] = following.sum(), -pd.to_datetime(starts).year.nunique()
        spacings[order] = tuple(np.diff(starts))
    best = [order for order in scores if scores[order] == max(scores.values())]
    if len(best) == 1:
        return best[0]
    if len({spacings[order] for order in best}) == 1:
        return ""
    raise OpenDatesError(
        f"Nothing tells whether the day or the month comes first in {listing(dates, 3)}, and that "
        f"decides how far apart the files lie. Give --time-format '{_as_written(dates[0])}' or "
        f"--time-format '{_as_written(dates[0], ('%m', '%d'))}'."
    )
