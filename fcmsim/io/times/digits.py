"""Dates and times that are written as numbers: in several columns, or packed as in 103005.25.

Such numbers look like measurements or like seconds, so their titles or their steps must show it.
"""

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.common.words import name_and_unit
from fcmsim.io.cells import SECONDS, to_numbers
from fcmsim.io.sheet import Sheet
from fcmsim.io.times.clock import DAY, NAT, SECOND, Stamps, parsed
from fcmsim.io.times.titles import (
    GREATEST,
    date_parts,
    date_parts_in,
    hints_at_time,
    names_time,
    stated_unit,
    time_unit,
)

Found = dict[str, str]  # for each unit, such as "year" or "hhmmss", the title of its column

FIRST_YEAR = 1969  # that two digits stand for, as in POSIX
MIDNIGHT = 240_000  # as hhmmss
MAX_TIME_DIGITS = 12  # of a time of day, down to microseconds
_RANGES = {"hour": (3600, 24), "minute": (60, 59), "second": (1, 60.999999), "ms": (1e-3, 999.999)}
_PACKED = {"hhmm": 100, "hhmmss": 1, "hhmmssfff": 1e-3}  # the factor that makes hhmmss of each
_PACKED_DATE = re.compile(r"(19|20)\d\d(0\d|1[012])[0-3]\d((\d\d){0,3}|\d{9})(\.\d+)?")


def _values(sheet: Sheet, title: str) -> Array:
    values, words = to_numbers(sheet.frame[title], sheet.decimal, ())
    if words.any():  # a month by its name
        names = sheet.frame[title].astype(str).str.strip().str[:3]
        values = np.where(
            words, pd.to_datetime(names, format="%b", errors="coerce").dt.month, values
        )
    return values


def may_be_time(title: str) -> bool:
    unnamed = re.fullmatch(r"column\d", title)
    return bool(unnamed or names_time(title) or hints_at_time(title) or date_parts([title]))


def is_packed_date(sheet: Sheet, title: str) -> bool:
    """Such as 20200131 or 202001311230. Seconds since 1970 begin with 19 only from 2030 on."""
    column = sheet.frame[title]
    if not _PACKED_DATE.fullmatch(str(column.iloc[0])) or name_and_unit(title)[1] in SECONDS:
        return False
    return all(map(_PACKED_DATE.fullmatch, map(str, column.dropna())))


def _seconds(values: Array, unit: str) -> Array:
    """NaN for a number that is out of its range."""
    if unit in _RANGES:
        factor, most = _RANGES[unit]
        return np.where((values >= 0) & (values <= most), values * factor, np.nan)
    values = values * _PACKED[unit]
    with np.errstate(invalid="ignore"):
        hours = values // 10_000
        minutes = values // 100 % 100
        seconds = values % 100
    valid = (values >= 0) & (values <= MIDNIGHT) & (minutes < 60) & (seconds < 60)
    return np.where(valid, hours * 3600 + minutes * 60 + seconds, np.nan)


def read_numbers(sheet: Sheet, found: Found) -> Stamps:
    """Read a date, or a time of day."""
    columns = {unit: _values(sheet, title) for unit, title in found.items()}
    if (year := columns.get("year")) is None:
        seconds = sum(_seconds(values, unit) for unit, values in columns.items())
        times = np.rint(seconds * 1e6).astype("m8[us]").astype("m8[ns]")
        return Stamps(times.view(np.int64), period=DAY)
    year = np.where(year < 100, FIRST_YEAR + (year - FIRST_YEAR) % 100, year)
    if "day" in columns:
        form = "%Y%m%d"
        packed = (year * 100 + columns["month"]) * 100 + columns["day"]
    else:
        form = "%Y%j"
        packed = year * 1000 + columns["day of year"]
    rows, days = pd.factorize(packed, use_na_sentinel=False)
    return Stamps(parsed([f"{day:.10g}" for day in days], form)[rows])


def _parts(sheet: Sheet) -> dict[str, str]:
    """With no header, a file that begins with a year goes on with the month, the day and so on."""
    titles = list(sheet.frame.columns)
    if titles[0] == "column1" and 1900 < _values(sheet, titles[0])[0] < 2100:
        whole = takewhile(lambda title: sheet.frame[title].dtype.kind == "i", titles[:-1])
        return dict(zip(GREATEST, whole, strict=False))
    return date_parts_in(sheet.frame)


def date_in(sheet: Sheet) -> Found:
    parts = _parts(sheet)
    for units in (("year", "month", "day"), ("year", "day of year")):
        if all(unit in parts for unit in units):
            found = {unit: parts[unit] for unit in units}
            if read_numbers(sheet, found).nanoseconds[0] != NAT:
                return found
    return {}


def _uneven(values: Array, period: float = np.inf) -> int:
    steps = np.abs(np.diff(values))
    steps = np.minimum(steps, period - steps)
    steps = steps[steps > 0]
    return int(np.count_nonzero(steps > 1.5 * np.median(steps))) if len(steps) else 0


def _with_seconds(values: Array) -> str:
    """How some times of day would be packed: milliseconds make them longer than 240000."""
    return "hhmmssfff" if (values > MIDNIGHT).any() else "hhmmss"


def _packing(title: str, values: Array) -> str | None:
    """One of _PACKED, if the title says so, or the numbers leap from 59 to 00."""
    said = re.search(r"hh:?mm(:?ss)?|hour.minute", title.lower())
    # A column that is called "Hour" may well hold 0100 to 2400.
    unitless = stated_unit(title) not in SECONDS or "hour" in date_parts([title])
    if not (said or unitless) or not len(values := values[np.isfinite(values)]):
        return None
    if said:
        return _with_seconds(values) if said[1] else "hhmm"
    short = values.max() <= 2400 and not (values % 1).any()
    wraps = np.abs(np.diff(values)).max(initial=0) > 2000  # at midnight
    unit = "hhmm" if short and wraps else _with_seconds(values)
    if np.isnan(seconds := _seconds(values, unit)).any():
        return None
    shown = unit == "hhmm" or (not short and _uneven(seconds, DAY / SECOND) < _uneven(values))
    return unit if shown else None


def leap_like_stamps(values: Array) -> bool:
    """Whether long numbers would step more evenly if some last digits were a time of day.

    They are then a date and a time in some order, as 230516235900 is, and no count of seconds.
    """
    for digits in range(2, MAX_TIME_DIGITS + 1) if values.min() > MIDNIGHT else ():
        seconds = _seconds(values % 10**digits * 10.0 ** (len("hhmmss") - digits), "hhmmss")
        if np.isfinite(seconds).all() and _uneven(seconds, DAY / SECOND) < _uneven(values):
            return True
    return False


def time_of_day_in(sheet: Sheet, titles: Sequence[str], named: bool) -> Found:
    """Hours and the smaller units that follow them, or one packed number.

    A column that the user has `named` needs no title that speaks of time.
    """
    numeric = [title for title in titles if title not in sheet.words]
    for title in numeric if named else filter(may_be_time, numeric):
        if unit := _packing(title, _values(sheet, title)):
            return {unit: title}
    parts = _parts(sheet)
    found: Found = {}
    for unit in _RANGES:  # "mm" or "min" is the minute only beside the hour, and within its range
        if (title := parts.get(unit, "")) not in numeric:
            break
        places = sheet.frame.columns.get_indexer([*found.values(), title])
        apart = (np.abs(np.diff(places)) > 1).any()
        if apart or np.isnan(_seconds(_values(sheet, title), unit)).mean() > 0.01:
            break
        found[unit] = title
    return found


def may_yet_be_packed(sheet: Sheet) -> bool:
    """Whether a time such as 103005 has not yet reached the minute's end, which would tell."""
    for title in sheet.frame:
        if time_unit(title) == "" and sheet.frame[title].dtype.kind in "iuf":
            ends = sheet.frame[title].to_numpy(float)[[0, -1]]
            first, last = np.floor(_seconds(ends, _with_seconds(ends)) / 60)  # in minutes
            return bool(first == last >= 60)
    return False
