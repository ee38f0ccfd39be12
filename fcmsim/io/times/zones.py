"""Time zones and summer time. All that is known of them comes from the IANA database."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.common.arrays import runs
from fcmsim.io.times.clock import HOUR, SECOND

MAX_JITTER = 60 * SECOND  # by which stamps may step back without the clock having been set
_OFFSET = re.compile(r"(?:UTC?|GMT|Z)?(?:([-+])(\d\d?):?(\d\d)?)?")
_SEASONS = "2020-01-15", "2020-07-15"


@cache
def zone_names() -> frozenset[str]:
    return frozenset(name for name in available_timezones() if "/" in name)


@cache
def _abbreviations(zone: str) -> dict[str | None, int]:
    """Give a zone's short names in winter and summer, and their nanoseconds ahead of UTC."""
    days = (pd.Timestamp(day, tz=zone) for day in _SEASONS)
    return {day.tzname(): pd.Timedelta(day.utcoffset()).value for day in days}


def zone_offsets(name: str, zone: str | None) -> list[int]:
    """How many nanoseconds +02:00 or CEST is ahead of UTC, for each place that has the name.

    CST is Chicago's and Shanghai's, unless it is that of the user's `zone`.
    """
    if found := _OFFSET.fullmatch(name):
        sign, hours, minutes = found.groups("0")
        return [int(sign + hours) * HOUR + int(sign + minutes) * HOUR // 60]
    places = [zone] if zone and name in _abbreviations(zone) else sorted(zone_names())
    return [offsets[name] for offsets in map(_abbreviations, places) if name in offsets]


def localized(wall: Array | list[int], zone: str) -> Array:
    """Convert local times to UTC, or NAT if skipped. In two rows, as an hour may come twice."""
    local = pd.DatetimeIndex(wall, dtype="datetime64[ns]")
    both = (local.tz_localize(zone, ambiguous=first, nonexistent="NaT") for first in (True, False))
    return np.array([times.asi8 for times in both])


def to_utc(wall: Array, zone: str, last: int, steps: Array) -> Array:
    """Convert the local times of a record's rows to UTC.

    An hour that comes twice is the second one from where the stamps step back. `last` is the time
    before these, in UTC, and `steps` are those that were to be expected.
    """
    first, second = localized(wall, zone)
    step = np.diff(first, prepend=last)
    back = (step < -MAX_JITTER) | (np.abs(step + second - first - steps) < MAX_JITTER)
    for doubled in map(slice, *runs(first != second)):
        back[doubled] = np.logical_or.accumulate(back[doubled])
    return np.asarray(np.where(back, second, first))


@cache
def _is_set_somewhere(hour: int, shift: int) -> bool:
    """Whether any zone's clocks, on reaching this hour, are set by `shift` nanoseconds."""
    moment = datetime(1970, 1, 1) + timedelta(hours=hour)
    if 4 < moment.hour < 23:  # no country does it by day
        return False
    within = moment + timedelta(seconds=1 if shift > 0 else -1)
    local = (within.replace(tzinfo=ZoneInfo(zone)) for zone in zone_names())
    # A time that is skipped or comes twice has two readings, which differ by the shift.
    return shift / SECOND in (time.timestamp() - time.replace(fold=1).timestamp() for time in local)


def is_set_between(before: int, after: int, shift: int) -> bool:
    """Whether some country sets its clocks by `shift` between two readings of a clock."""
    hours = range(-(-before // HOUR), (after - shift) // HOUR + 1)
    return len(hours) <= 24 and any(_is_set_somewhere(hour, shift) for hour in hours)


def summer_time_shifts(wall: Array, steps: Array, expected: Array) -> Iterator[tuple[int, float]]:
    """The rows at which a clock with no zone was set for summer time or back, and by what seconds.

    Its step there is just an hour off, at a moment when some country sets its clocks.
    """
    off = steps - expected
    for row in np.flatnonzero((np.abs(off) > HOUR // 2) & (expected > 0)).tolist():
        shift = HOUR if off[row] > 0 else -HOUR
        on_time = abs(off[row] - shift) <= np.clip(expected[row], 2 * SECOND, HOUR // 4)
        if on_time and is_set_between(int(wall[row] - steps[row]), int(wall[row]), shift):
            yield row, shift / SECOND
