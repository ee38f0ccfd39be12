"""Hold a record's clock and its stamps in nanoseconds, and find the rate of a rounded step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError

SECOND = 10**9  # nanoseconds
HOUR = 3600 * SECOND
DAY = 24 * HOUR
NAT = np.iinfo(np.int64).min  # the number that stands for no time
CLOCK_ERROR = 5e-5  # relative, of an ordinary crystal
MIN_STEP = 1e-15  # seconds; no instrument is so fast
TIME_OF_DAY = "%H:%M:%S.%f"
ISO = "%Y-%m-%d %H:%M:%S.%f"
UNIX_TIMES = (6e8, 5e9)  # plain seconds between 1989 and 2128 count from 1970
_YEARS = [pd.Timestamp(year).value for year in ("1700", "2260")]  # that nanoseconds can hold


def unix_unit(time: float) -> float | None:
    """The seconds to a unit, if a number may count s, ms, µs or ns since 1970."""
    units = 1, 1e-3, 1e-6, 1e-9
    return next((unit for unit in units if UNIX_TIMES[0] < time * unit < UNIX_TIMES[1]), None)


@dataclass(frozen=True)
class Clock:
    seconds: Array
    columns: Sequence[str]  # that it came from: one, or the parts of a date and a time
    origin: int | None = None  # nanoseconds since 1970; None if the file gives plain seconds
    form: str = ISO
    zero: float = 0  # the first of a column of durations, from which `seconds` count
    # When the file's clock was set for summer time or back, and by how many seconds.
    shifts: tuple[tuple[float, float], ...] = ()
    date_order: str = ""  # such as "mdy", if its dates could have had another and did not
    open_date: str = ""  # its first as spelled, while nothing tells the day from the month

    @property
    def title(self) -> str:
        return " ".join(self.columns)

    def _as_in_file(self, seconds: Array) -> Array:
        return np.asarray(seconds + sum(by * (seconds >= when) for when, by in self.shifts))

    def tell(self, seconds: Array) -> Array:
        """Times as results show them: seconds, or stamps if the file has stamps."""
        if self.origin is None:
            return np.round(seconds + self.zero, 9)
        since = pd.to_timedelta(self._as_in_file(seconds), unit="s")
        stamps = (pd.Timestamp(self.origin) + since).round("us")
        return np.asarray(stamps.strftime(self.form), dtype=object)

    def absolute(self, seconds: Array) -> Array:
        """Seconds since 1970 if the clock is dated, and otherwise as the file counts them."""
        start = self.zero if self.origin is None else self.origin / SECOND
        return self._as_in_file(seconds) + start

    @property
    def is_local(self) -> bool:
        """Whether its stamps have no zone, and so may be set for summer time."""
        return self.origin is not None and not self.form.endswith("Z")

    @property
    def dated(self) -> bool:
        if self.origin is None:
            return unix_unit(self.seconds[0]) == 1
        return "%d" in self.form


@dataclass(frozen=True)
class Stamps:
    """Some rows' times. Where the order of day and month is open, so are their `dates`."""

    nanoseconds: Array  # since 1970, or since the date or midnight; NAT where a cell is no time
    dates: pd.Categorical | None = None
    utc: bool = False
    zone: str | None = None  # whose local times they say they are
    period: int = 0  # at which times without a date wrap around
    elapsed: bool = False  # they are durations, not times of day
    guesses: tuple[str, ...] = ()  # remarks on zone names that have several meanings


def to_nanoseconds(times: pd.Series | pd.Index) -> Array:
    """Count stamps from 1970, in UTC if they have a zone. One out of range becomes NAT."""
    index = pd.DatetimeIndex(times)
    unit = pd.Timedelta(1, index.unit).value
    counts = index.asi8
    low, high = (year // unit for year in _YEARS)
    return np.where((low < counts) & (counts < high), counts * unit, NAT)


def parsed(text: pd.Series | pd.Index, form: str) -> Array:
    return to_nanoseconds(pd.to_datetime(text, format=form, utc=True, errors="coerce", cache=False))


def added(times: Array, more: Array) -> Array:
    return np.where((times == NAT) | (more == NAT), NAT, times + more)


def rate_of_step(step: float) -> float:
    """The rate that a step stands for, if it was rounded in print: 1024 Hz for 0.000977 s."""
    if not MIN_STEP < step < 1 / MIN_STEP:
        raise InputError(f"A time step of {step:g} s is out of range. Is the file damaged?")
    rate = 1 / step
    decimals = next((d for d in range(6, 16) if abs(round(step, d) - step) < 1e-9 * step), 16)
    doubt = 0.5 * 10.0**-decimals * rate  # relative; LabVIEW prints six decimals
    if doubt > 0.015 or abs(rate - round(rate)) < 1e-9 * rate:
        return float(f"{rate:.15g}")
    # Converters divide a clock by twos and fives, and now and then by three.
    common = np.outer(2.0 ** np.arange(25), 5.0 ** np.arange(11)).ravel()
    for rates in (common, 3 * common):
        nearest = float(rates[np.abs(rates - rate).argmin()])
        if abs(nearest - rate) <= doubt * rate:
            return nearest
    return rate
