"""From a record's first rows: which columns are its channels and its times, and its rate.

These are settled once, so that every later batch is read in the same way.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fcmsim.common import Array, InputError, listing
from fcmsim.common.values import shown
from fcmsim.io.cells import SECONDS, among
from fcmsim.io.roles import FIRST_ROWS, MAX_STEPS_BACK, is_counter, steps_evenly, ticks_like_a_clock
from fcmsim.io.sheet import HEADER_AGAIN, IGNORE_TIMES, ReadAgainError, Reading, Sheet, sliced
from fcmsim.io.times.clock import Clock, unix_unit
from fcmsim.io.times.columns import SAY_FORMAT, unread_times
from fcmsim.io.times.digits import leap_like_stamps
from fcmsim.io.times.titles import JUDGED_ROWS, fraction_after, names_time, stated_unit
from fcmsim.records.channels import Wanted, find_channels
from fcmsim.records.clock.rate import LONG_STEP, MAX_RATE_ERROR, Timing, rate_change, timing
from fcmsim.records.rows import Rows, repeat_filter, without_events

MIN_EMPTY_ROWS = 3  # fewer are taken for layout; as lost samples they would hardly matter
MIN_UNPADDED_STEP = 0.1  # seconds back, as from .20 to .100; jitter is far less
SAME_RATE = 2e-3  # rates this close, relatively, put a frequency in the same bin
# Where the present lies in the days of spreadsheets, of MATLAB, and in Julian days.
SPREADSHEET_DAYS = (20_000, 80_000)
OTHER_DAYS = ((693_000, 770_000), (2_415_000, 2_490_000))


@dataclass(frozen=True)
class Columns:
    channels: list[str]
    offered: list[str]  # every channel in the file
    time: str | None  # a column of numbers
    fraction: tuple[str, float] | None = None  # of its seconds: a column, and seconds to its unit


@dataclass(frozen=True)
class TimeBase:
    columns: Columns
    rate: float
    timing: Timing | None  # None if the rows are counted instead, having no times to go by
    factor: float  # seconds to a unit of the time column
    remarks: list[str]

    def clock(self, sheet: Sheet) -> Clock | None:
        """Give a batch's times, unless its rows are counted."""
        return _clock(sheet, self.columns, self.factor) if self.timing else None


def same_rate(a: float, b: float) -> bool:
    return abs(a - b) <= SAME_RATE * a


def _opening(sheet: Sheet, title: str) -> Array:
    return np.asarray(sheet.frame[title].iloc[:FIRST_ROWS])


def _rises(steps: Array) -> bool:
    return bool((steps > 0).any() and np.mean(steps < 0) < MAX_STEPS_BACK)


def _time_column(sheet: Sheet, reading: Reading, numeric: list[str]) -> str | None:
    if reading.time and reading.uses_times and not sheet.clock:
        return sheet.find(reading.time)
    numbers = [title for title in numeric if sheet.frame[title].dtype.kind in "iuf"]
    for title in filter(names_time, numeric):
        plain = len(title) > 1  # a column "T" that wanders up and down is a temperature
        if title in numbers:
            steps = np.diff(_opening(sheet, title).astype(float))
            if _rises(steps) or (_rises(-steps) and (plain or np.ptp(steps) < 0.1 * -steps.min())):
                return title
        elif plain:
            return title  # with a word in it, which is refused when it is read
    return next((t for t in numbers if ticks_like_a_clock(t, _opening(sheet, t))), None)


def _may_be_days(first: float, rate: float) -> bool:
    """A spreadsheet's days look like seconds of a day, but step by whole hours or minutes."""
    if SPREADSHEET_DAYS[0] < first < SPREADSHEET_DAYS[1]:
        hourly = abs((rate + 1) % 24 - 1) < 0.05 or round(rate, 2) in (2, 3, 4, 6, 8, 12)
        return hourly or rate > 1000
    return any(low < first < high for low, high in OTHER_DAYS)


def _no_times(sheet: Sheet, title: str) -> InputError:
    cause = f"{shown(sheet.frame[title].iloc[0])!r} cannot be read as a time."
    return sheet.error(0, title, f"{cause} {SAY_FORMAT} {IGNORE_TIMES}")


def _numbers(sheet: Sheet, title: str) -> Array:
    times = sheet.numbers(title, ())
    if not (finite := np.isfinite(times)).all():
        raise sheet.error(int(finite.argmin()), title, "the time is missing.")
    return times


def _factor(sheet: Sheet, columns: Columns, rate: float | None) -> float:
    """Find the seconds to a unit of the time column, if the times are plain numbers."""
    title = columns.time
    if sheet.clock or columns.fraction or not title:
        return 1
    times = _numbers(sheet, title)
    unit = stated_unit(title)
    if unit in SECONDS:
        return SECONDS[unit]
    if leap_like_stamps(times[:FIRST_ROWS]):
        cause = f"{times[0]:.0f} has the parts of a time run together, in no known order."
        remedy = "Give it, as in --time-format %y%m%d%H%M%S or %H%M%S%f."
        raise sheet.error(0, title, f"{cause} {remedy} {IGNORE_TIMES}")
    # No unit is stated. Seconds are taken, unless the numbers or --rate say otherwise.
    seen = timing(times)
    whole = not (times % 1).any()
    if seen and rate:
        for factor in dict.fromkeys(SECONDS.values()):
            if same_rate(rate, seen.rate / factor):
                return factor
        if (whole and seen.shared == 1) or not names_time(title):
            return seen.rate / rate  # ticks of some counter
    elif seen:
        if (since_1970 := unix_unit(times[0])) and (since_1970 < 1 or not unit):
            return since_1970
        if unit or (whole and seen.rate <= 1) or _may_be_days(times[0], seen.rate):
            raise InputError(
                f"{sheet.name}, column {title} steps by {1 / seen.rate:g} in no known unit, so the "
                "rate is ambiguous. Give --rate, or put the unit in the header, as in 'time [ms]'. "
                "If they are times of day, give --time-format, as in %H%M."
            )
    return 1


def _lack_first_zeros(seconds: Array) -> bool:
    """Milliseconds that are printed after the point with no padding: 7.80 comes before 7.100."""
    whole = np.diff(np.floor(seconds))
    back = np.count_nonzero((np.diff(seconds) < -MIN_UNPADDED_STEP) & (whole == 0))
    return bool(back > max(1, np.count_nonzero(whole) / 2) and (whole >= 0).all())


def _check_clock(sheet: Sheet, clock: Clock, seen: Timing | None) -> None:
    seconds = clock.seconds[:FIRST_ROWS]
    steps = np.diff(seconds)
    if clock.origin is None and _lack_first_zeros(seconds):
        raise InputError(
            f"{sheet.name}: the times in {clock.title} step back in each second, as milliseconds "
            f"without leading zeros do (7.80 for 7.080). Write three decimals. {IGNORE_TIMES}"
        )
    if np.mean(steps < 0) > MAX_STEPS_BACK or ((steps < 0).sum() > 1 and not (steps > 0).any()):
        cause = f"{sheet.name}: the times in {clock.title} do not run forward. Sort the rows."
        raise ReadAgainError(cause, newest_first=True) if _rises(-steps) else InputError(cause)
    if seen and seen.change:
        row, before, after = seen.change
        raise rate_change(
            f"{sheet.name}, {sheet.lines([row])}, column {clock.title}", before, after
        )
    if seen and seen.shared > 1:  # are the stamps rounded, or does each stand for one sample?
        rows = sheet.frame[:JUDGED_ROWS]
        again = rows == rows.shift(1)
        cycle = rows == rows.shift(seen.shared)
        keys = rows.columns[cycle[seen.shared :].all() & ~again.any()]
        stamps = len(rows) / seen.shared
        moving = ((~again & rows.notna()).sum() > stamps / 2).sum() > 1  # besides the time
        copies = moving and (~rows.duplicated()).sum() <= stamps + 1
        if len(keys) or copies:
            cause = f"one for each value of {keys[0]}" if len(keys) else "and they are copies"
            raise InputError(
                f"{sheet.name} has {seen.shared} rows for each time, {cause}. A record has one row "
                f"to a time and a column to a channel. {IGNORE_TIMES}"
            )


def find_columns(sheet: Sheet, reading: Reading, wanted: Wanted) -> Columns:
    frame = sheet.frame
    numeric = [title for title in frame if title not in sheet.words and frame[title].count()]
    time = _time_column(sheet, reading, numeric)
    if time in sheet.words and not sheet.clock and reading.uses_times:
        raise _no_times(sheet, str(time))
    fraction = fraction_after(frame, time) if time else None
    others = {time, *sheet.index, *(sheet.clock.columns if sheet.clock else ())}
    others |= {fraction[0]} if fraction else set()
    others |= among(frame.columns, wanted.context) - among(frame.columns, wanted.names)
    offered = [t for t in numeric if t not in others and not is_counter(t, _opening(sheet, t))]
    return Columns(find_channels(sheet, wanted, offered), offered, time, fraction)


def _clock(sheet: Sheet, columns: Columns, factor: float) -> Clock | None:
    """Give a batch's times, from the best evidence."""
    if sheet.clock or not columns.time:
        return sheet.clock
    seconds = _numbers(sheet, columns.time) * factor
    if columns.fraction:
        title, unit = columns.fraction
        seconds += _numbers(sheet, title) * unit
    if sheet.start and columns.time in sheet.start.columns:
        return replace(sheet.start, seconds=seconds)
    return Clock(seconds, [columns.time])


def clock_of_any_rate(sheet: Sheet, reading: Reading, names: list[str]) -> Clock:
    """For a file of slow channels, whose times need not step evenly."""
    columns = find_columns(sheet, reading, Wanted(names))
    if not (clock := _clock(sheet, columns, _factor(sheet, columns, None))):
        raise InputError(f"{sheet.name} has no column of times, by which to place {names[0]}.")
    return clock


def batch_rows(
    sheet: Sheet, missing: Sequence[str], columns: Columns, seconds: Array, first: int = 0
) -> Rows:
    """Take the channels' values from a batch, which has `first` rows before it."""
    values = np.stack([sheet.numbers(title, missing) for title in columns.channels])
    numbers = first + np.arange(len(seconds))
    lines = sheet.frame.index.to_numpy(np.int64)
    return Rows(values, seconds, numbers, lines, np.full(len(seconds), np.nan))


def lost_rows(sheet: Sheet, before: int) -> Array:
    """With no times to say otherwise, a run of empty rows is samples that were lost.

    Where the header comes again, another recording begins. The batch has `before` rows before it.
    """
    above = np.zeros(len(sheet.frame)) if sheet.empty_above is None else sheet.empty_above
    lost = np.select([above >= MIN_EMPTY_ROWS, above == HEADER_AGAIN], [above, 0], np.nan)
    if not before:
        lost[0] = np.nan
    return lost


def has_plain_times(sheet: Sheet, reading: Reading, columns: Columns) -> bool:
    """Whether the times step evenly, or there are none."""
    # Rounded times may not have moved yet, and then they are not known for times.
    named = filter(names_time, columns.offered)
    title = columns.time or next((t for t in named if sheet.frame[t].nunique() == 1), None)
    if not (reading.uses_times and (sheet.clock or title)):
        return True
    times = sheet.clock.seconds if sheet.clock else _numbers(sheet, str(title))
    steps = np.diff(times[~batch_rows(sheet, reading.missing, columns, times).empty])
    return len(steps) > 1 and bool(np.ptp(steps) < 1e-3 * steps.mean())


def _timing(sheet: Sheet, rows: Rows, clock: Clock) -> Timing | None:
    """Without the rows that would bend the rate."""
    rows = without_events(rows)
    rows = repeat_filter(rows).apply(rows, ended=True)
    seen = timing(rows.seconds)
    if len(rows) > 1:
        _check_clock(sliced(sheet, rows.numbers), replace(clock, seconds=rows.seconds), seen)
    return seen


def _unused_clock(sheet: Sheet, columns: Columns) -> list[str]:
    """Name a column that rises like a clock while the rows are counted. Ask if it shows a gap."""
    signal = columns.channels if len(columns.channels) == 1 else []  # a pattern may take in a clock
    for title in sheet.frame.select_dtypes("number").columns.difference(signal):
        steps = np.diff(values := sheet.frame[title].dropna().to_numpy(float))
        if _rises(steps) and steps_evenly(values):
            if steps.max() > (LONG_STEP + 1) * np.median(steps[steps > 0]):
                raise InputError(
                    f"{sheet.name}, column {title} rises like a clock, and leaps as at a gap. If "
                    f"it is the time, give --time '{title}'. If not, give --time none."
                )
            return [f"{title} rises like a clock, but gaps are seen only with --time '{title}'"]
    return []


def find_time_base(
    sheet: Sheet, reading: Reading, columns: Columns, rate: float | None, usual: float | None
) -> TimeBase:
    """Settle the rate. The user states `rate`, and `usual` serves only if the file states none."""
    factor = 1.0
    seen = None
    if not reading.uses_times:
        sheet = replace(sheet, rate=None if rate else sheet.rate)
    else:
        factor = _factor(sheet, columns, rate or usual)
        if clock := _clock(sheet, columns, factor):
            seen = _timing(sheet, batch_rows(sheet, reading.missing, columns, clock.seconds), clock)
    stated = seen.rate if seen else sheet.rate
    if rate and stated and abs(rate - stated) > MAX_RATE_ERROR * stated:
        raise InputError(
            f"{sheet.name} is sampled at {stated:g} Hz by its {'times' if seen else 'header'}, but "
            f"--rate says {rate:g}. Leave --rate out or, if the file is wrong, add --time none."
        )
    rate = rate or stated or usual
    # Times of day alone would not show a gap of a whole day.
    undated = sheet.clock and sheet.clock.origin is not None and not sheet.clock.dated
    unread = unread_times(sheet) if reading.uses_times and (undated or not seen) else None
    if rate is None and unread:
        raise _no_times(sheet, unread)
    if rate is None:
        stating = f", but it states {listing(sheet.rate_notes)}" if sheet.rate_notes else ""
        found = "; ".join([f"{sheet.name} has no usable time column{stating}", *sheet.remarks])
        raise InputError(
            f"{found}. Give --rate in Hz, or name its column of times with --time "
            f"({listing(sheet.frame.columns)})."
        )
    remarks = []
    if unread:
        cell = shown(sheet.frame[unread].dropna().iloc[0])
        remarks.append(
            f"the times in {unread}, such as {cell!r}, cannot be read, so gaps may go unseen "
            "(--time-format says how they are written)"
        )
    elif reading.uses_times and not seen:
        remarks = _unused_clock(sheet, columns)
    if seen and seen.shared > 1:
        remarks.append(f"{seen.shared} rows to a time, taken as rounded")
    return TimeBase(columns, rate, seen, factor, remarks)
