"""A sheet taken as a record: its channels, its rate, and the time of each row."""

from dataclasses import dataclass, replace

import numpy as np

from fcmsim.common import Array, InputError, listing
from fcmsim.files.roles import SECONDS, is_counter, time_unit
from fcmsim.files.sheet import Reading, Sheet
from fcmsim.files.stamps import Clock
from fcmsim.signals.timing import Timing, timing

SAME_RATE = 2e-3  # rates this close, relatively, put a frequency in the same bin


@dataclass(frozen=True)
class Record:
    name: str
    channels: list[str]
    values: Array  # channels × rows, NaN where missing
    clock: Clock
    timing: Timing
    offered: list[str]  # every channel in the file


def same_rate(a: float, b: float) -> bool:
    return abs(a - b) <= SAME_RATE * a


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
    return None


def _numeric_clock(sheet: Sheet, title: str, rate: float | None) -> Clock:
    times = sheet.numbers(title, ())
    if not (finite := np.isfinite(times)).all():
        raise InputError(f"{sheet.place(int(finite.argmin()), title)}: the time is missing.")
    unit = time_unit(title) or ""
    if unit in SECONDS:
        return Clock(times if SECONDS[unit] == 1 else times * SECONDS[unit], title)
    # No unit is stated. Seconds are taken, unless the numbers or --rate say otherwise.
    seen = timing(times[:100_000])
    if seen and rate:
        for factor in dict.fromkeys(SECONDS.values()):
            if same_rate(rate, seen.rate / factor):
                return Clock(times * factor, title)
        if not (times[:100_000] % 1).any() and len(np.unique(times[:100])) == len(times[:100]):
            return Clock(times * seen.rate / rate, title)  # ticks of some counter
    elif seen:
        whole = seen.rate <= 1 and not (times[:100_000] % 1).any()
        serial = 20_000 < times[0] < 80_000 and seen.rate > 1000  # a spreadsheet's days
        if 1e12 < times[0] < 1e13:
            return Clock(times * 1e-3, title)  # since 1970
        if unit or whole or serial:
            raise InputError(
                f"{sheet.name}, column {title} steps by {1 / seen.rate:g} in no known unit, so the "
                "rate is ambiguous. Give --rate, or put the unit in the header, as in 'time [ms]'."
            )
    return Clock(times, title)


def _timing(
    sheet: Sheet, clock: Clock | None, rate: float | None, usual: float | None
) -> tuple[Clock, Timing]:
    seen = timing(clock.seconds) if clock else None
    if clock and np.mean(np.diff(clock.seconds[:10_000]) < 0) > 0.02:
        raise InputError(
            f"{sheet.name}: the times in {clock.title} do not run forward. Sort the rows."
        )
    stated = seen.rate if seen else sheet.rate
    if rate and stated and abs(rate - stated) > 0.01 * stated:
        raise InputError(
            f"{sheet.name} is sampled at {stated:g} Hz by its {'times' if seen else 'header'}, but "
            f"--rate says {rate:g}. Leave --rate out."
        )
    rate = rate or stated or usual
    if rate is None:
        raise InputError(
            f"{sheet.name} states no sample rate and has no usable time column. Give --rate in Hz, "
            f"or name its column of times with --time ({listing(sheet.frame.columns)})."
        )
    if clock and seen:
        return clock, replace(seen, rate=rate)
    none = np.zeros(0, int)
    return Clock(np.arange(len(sheet.frame)) / rate, ""), Timing(rate, none, none)


def record_of(sheet: Sheet, reading: Reading, rate: float | None, usual: float | None) -> Record:
    """`rate` is the one that the user states; `usual` serves only if the file states none."""
    frame = sheet.frame
    numeric = [title for title in frame if title not in sheet.words and frame[title].count()]
    time = _time_column(sheet, reading, numeric)
    clock = sheet.clock or (_numeric_clock(sheet, time, rate or usual) if time else None)
    offered = [
        title
        for title in numeric
        if title != time and not is_counter(title, frame[title].iloc[:10_000].to_numpy())
    ]
    channels = list(dict.fromkeys(sheet.find(name, offered, "channel") for name in reading.channel))
    if not channels and len(offered) != 1:
        raise InputError(
            f"{sheet.name} has {len(offered)} channels. Choose with --channel from: "
            f"{listing(offered, 60)}."
        )
    channels = channels or offered
    for title in channels:
        if title not in numeric:
            raise InputError(
                f"{sheet.name}, column {title} holds no numbers. Channels: {listing(offered, 60)}."
            )
    values = np.stack([sheet.numbers(title, reading.missing) for title in channels])
    values[np.isinf(values)] = np.nan
    return Record(sheet.name, channels, values, *_timing(sheet, clock, rate, usual), offered)
