"""A sheet taken as a record: its channels, its rate, and the time of each row."""

from dataclasses import dataclass, replace

import numpy as np

from fcmsim.common import Array, InputError, listing, plural
from fcmsim.data import marks
from fcmsim.data.extra_rows import event_rows, repeated_rows
from fcmsim.data.readers.cells import SECONDS
from fcmsim.data.readers.sheet import Reading, Sheet
from fcmsim.data.readers.stamps import Clock
from fcmsim.data.roles import is_counter, stated_unit, ticks_like_a_clock, time_unit
from fcmsim.signals.timing import Timing, timing

LEAST_EMPTY_ROWS = 3  # fewer are taken for layout; as lost samples they would hardly matter
SAME_RATE = 2e-3  # rates this close, relatively, put a frequency in the same bin
# Where the present lies in the days of spreadsheets, of MATLAB, and in Julian days.
SPREADSHEET_DAYS = (20_000, 80_000)
OTHER_DAYS = ((693_000, 770_000), (2_415_000, 2_490_000))


@dataclass(frozen=True)
class Record:
    channels: list[str]
    values: Array  # channels × rows, NaN where missing
    clock: Clock
    timing: Timing
    offered: list[str]  # every channel in the file
    rows: Array  # the file's row of each sample, from 0
    remarks: list[str]


def same_rate(a: float, b: float) -> bool:
    return abs(a - b) <= SAME_RATE * a


def _opening(sheet: Sheet, title: str) -> Array:
    return np.asarray(sheet.frame[title].iloc[:10_000])


def _time_column(sheet: Sheet, reading: Reading, numeric: list[str]) -> str | None:
    if reading.time and not sheet.clock:
        return sheet.find(reading.time)
    for title in numeric:
        if time_unit(title) is not None and sheet.frame[title].dtype.kind in "iuf":
            steps = np.diff(sheet.frame[title].iloc[:10_000].to_numpy(float))
            # A column "T" that wanders up and down is a temperature.
            if (steps > 0).any() and np.mean(steps < 0) < 0.02:
                return title
            if (steps < 0).any() and not (steps > 0).any() and len(title) > 1:
                return title
        elif time_unit(title) is not None and len(title) > 1:
            return title  # with a word in it, which is refused when it is read
    numbers = (title for title in numeric if sheet.frame[title].dtype.kind in "iuf")
    return next((t for t in numbers if ticks_like_a_clock(t, _opening(sheet, t))), None)


def _may_be_days(first: float, rate: float) -> bool:
    """A spreadsheet's days look like seconds of a day, but step by whole hours or minutes."""
    if SPREADSHEET_DAYS[0] < first < SPREADSHEET_DAYS[1]:
        hourly = abs((rate + 1) % 24 - 1) < 0.05 or round(rate, 2) in (2, 3, 4, 6, 8, 12)
        return hourly or rate > 1000
    return any(low < first < high for low, high in OTHER_DAYS)


def _numeric_clock(sheet: Sheet, title: str, rate: float | None) -> Clock:
    if title in sheet.words:
        cell = sheet.first_rows[title].iloc[0]
        raise InputError(
            f"{sheet.place(0, title)}: {str(cell)[:40]!r} is no form of time that fcmsim knows. "
            "Give --rate instead."
        )
    times = sheet.numbers(title, ())
    if not (finite := np.isfinite(times)).all():
        raise InputError(f"{sheet.place(int(finite.argmin()), title)}: the time is missing.")
    unit = stated_unit(title)
    if unit in SECONDS:
        return Clock(times if SECONDS[unit] == 1 else times * SECONDS[unit], [title])
    # No unit is stated. Seconds are taken, unless the numbers or --rate say otherwise.
    seen = timing(times[:100_000])
    if seen and rate:
        for factor in dict.fromkeys(SECONDS.values()):
            if same_rate(rate, seen.rate / factor):
                return Clock(times * factor, [title])
        if not (times[:100_000] % 1).any() and len(np.unique(times[:100])) == len(times[:100]):
            return Clock(times * seen.rate / rate, [title])  # ticks of some counter
    elif seen:
        whole = seen.rate <= 1 and not (times[:100_000] % 1).any()
        if 1e12 < times[0] < 1e13:
            return Clock(times * 1e-3, [title])  # since 1970
        if unit or whole or _may_be_days(times[0], seen.rate):
            raise InputError(
                f"{sheet.name}, column {title} steps by {1 / seen.rate:g} in no known unit, so the "
                "rate is ambiguous. Give --rate, or put the unit in the header, as in 'time [ms]'."
            )
    return Clock(times, [title])


def _check_clock(sheet: Sheet, clock: Clock, seen: Timing | None) -> None:
    ignore = "To ignore the times, give --time none with --rate."
    if np.mean(np.diff(clock.seconds[:10_000]) < 0) > 0.02:
        raise InputError(
            f"{sheet.name}: the times in {clock.title} do not run forward. Sort the rows."
        )
    if seen and seen.change:
        row, before, after = seen.change
        raise InputError(
            f"Near {sheet.place(row, clock.title)}: the rate changes from {before:.4g} to "
            f"{after:.4g} Hz. Split the file there. {ignore}"
        )
    if seen and seen.shared > 1:  # are the stamps rounded, or does each stand for one sample?
        rows = sheet.first_rows
        again, cycle = rows == rows.shift(1), rows == rows.shift(seen.shared)
        keys = rows.columns[cycle[seen.shared :].all() & ~again.any()]
        stamps = len(rows) / seen.shared
        moving = ((~again & rows.notna()).sum() > stamps / 2).sum() > 1  # besides the time
        copies = moving and (~rows.duplicated()).sum() <= stamps + 1
        if len(keys) or copies:
            cause = f"one for each value of {keys[0]}" if len(keys) else "and they are copies"
            raise InputError(
                f"{sheet.name} has {seen.shared} rows for each time, {cause}. A record has one row "
                f"to a time and a column to a channel. {ignore}"
            )


def _untimed(sheet: Sheet, rate: float) -> tuple[Clock, Timing]:
    """With no times to say otherwise, a run of empty rows is samples that were lost.

    Where the header comes again, another recording begins.
    """
    lines = sheet.frame.index.to_numpy()
    empty, again = np.diff(lines) - 1, np.zeros(len(lines) + 1, bool)
    again[np.searchsorted(lines, sheet.headers)] = True
    asides = np.searchsorted(lines, [*sheet.comments, *sheet.headers])
    np.subtract.at(empty, asides[(asides > 0) & (asides < len(lines))] - 1, 1)
    empty[again[1:-1]] = 0
    after = np.flatnonzero((empty >= LEAST_EMPTY_ROWS) | again[1:-1]) + 1
    steps = np.ones(len(sheet.frame))
    steps[0], steps[after] = 0, 1 + empty[after - 1]
    return Clock(steps.cumsum() / rate, []), Timing(rate, after, empty[after - 1])


def _timing(
    sheet: Sheet, clock: Clock | None, rate: float | None, usual: float | None
) -> tuple[Clock, Timing]:
    seen = timing(clock.seconds) if clock else None
    if clock:
        _check_clock(sheet, clock, seen)
    stated = seen.rate if seen else sheet.rate
    if rate and stated and abs(rate - stated) > 0.01 * stated:
        raise InputError(
            f"{sheet.name} is sampled at {stated:g} Hz by its {'times' if seen else 'header'}, but "
            f"--rate says {rate:g}. Leave --rate out or, if the file is wrong, add --time none."
        )
    rate = rate or stated or usual
    if rate is None:
        found = "; ".join([f"{sheet.name} has no usable time column", *sheet.remarks])
        raise InputError(
            f"{found}. Give --rate in Hz, or name its column of times with --time "
            f"({listing(sheet.frame.columns)})."
        )
    return (clock, replace(seen, rate=rate)) if clock and seen else _untimed(sheet, rate)


def _channels(sheet: Sheet, reading: Reading, numeric: list[str], offered: list[str]) -> list[str]:
    channels = list(dict.fromkeys(sheet.find(name, offered, "channel") for name in reading.channel))
    if not channels and len(offered) != 1:
        message = (
            f"{sheet.name} has {len(offered)} channels. Choose with --channel from: "
            f"{listing(offered, 60)}."
        )
        if len(offered) > len(sheet.frame):
            message += " If its channels run along the rows, use --transpose."
        raise InputError(message)
    for title in channels:
        if title not in numeric:
            raise InputError(
                f"{sheet.name}, column {title} holds no numbers. Channels: {listing(offered, 60)}."
            )
    return channels or offered


def _extra_rows(sheet: Sheet, clock: Clock, values: Array) -> tuple[Array, list[str]]:
    """The rows that would bend the rate, and remarks on them."""
    events = event_rows(clock.seconds, values)
    repeats = np.setdiff1d(repeated_rows(clock.seconds, values), events)
    remarks = [
        f"left out {plural(len(rows), noun)}{why} ({sheet.lines(rows)})"
        for rows, noun, why in (
            (events, "row", " with no value, between the samples"),
            (repeats, "repeated row", ""),
        )
        if len(rows)
    ]
    return np.append(events, repeats), remarks


def record_of(sheet: Sheet, reading: Reading, rate: float | None, usual: float | None) -> Record:
    """`rate` is the one that the user states; `usual` serves only if the file states none."""
    frame = sheet.frame
    numeric = [title for title in frame if title not in sheet.words and frame[title].count()]
    if reading.ignores_times:
        time = _time_column(sheet, replace(reading, time=None), numeric)
        sheet, clock = replace(sheet, rate=None if rate else sheet.rate), None
    else:
        time = _time_column(sheet, reading, numeric)
        clock = sheet.clock or (_numeric_clock(sheet, time, rate or usual) if time else None)
        clock = clock or sheet.header_clock
    offered = [
        title
        for title in numeric
        if title not in (time, *sheet.index) and not is_counter(title, _opening(sheet, title))
    ]
    channels = _channels(sheet, reading, numeric, offered)
    values = np.stack([sheet.numbers(title, reading.missing) for title in channels])
    values[np.isinf(values)] = np.nan

    rows, remarks = np.arange(len(frame)), list[str]()
    if clock:
        extra, remarks = _extra_rows(sheet, clock, values)
        if len(extra):
            rows = np.delete(rows, extra)
            values, clock = values[:, rows], replace(clock, seconds=clock.seconds[rows])
            sheet = replace(sheet, frame=frame.iloc[rows])
    if marks.are_sought(reading.missing):
        columns, said = marks.blank_marks(values.T, channels)
        values, remarks = columns.T, remarks + said
    return Record(channels, values, *_timing(sheet, clock, rate, usual), offered, rows, remarks)
