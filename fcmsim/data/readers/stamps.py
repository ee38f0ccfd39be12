"""Time stamps as loggers and spreadsheets spell them, turned into seconds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError
from fcmsim.data.readers.cells import DATE, DURATION

DAY = 86_400 * 10**9
ISO = "%Y-%m-%d %H:%M:%S.%f"
PLAIN_ISO = r"\d{4}-\d\d-\d\d[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
_DATE_FORMS = [
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"),
    *("%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y"),
]


@dataclass(frozen=True)
class Clock:
    seconds: Array
    columns: Sequence[str]  # that it came from: one, or a date and a time of day
    origin: pd.Timestamp | None = None  # None if the file gives plain seconds
    form: str = ISO

    @property
    def title(self) -> str:
        return " ".join(self.columns)

    def tell(self, seconds: Array) -> Array:
        """Times as results show them: seconds, or stamps if the file has stamps."""
        if self.origin is None:
            return np.round(seconds, 9)
        stamps = (self.origin + pd.to_timedelta(seconds, unit="s")).round("us")
        return np.asarray(stamps.strftime(self.form), dtype=object)


@dataclass(frozen=True)
class Stamps:
    """Some rows' stamps. The order of day and month is left open until all rows are seen."""

    nanoseconds: Array  # since the date, or since 1970 where there are no `dates`
    dates: pd.Categorical | None
    zoned: bool
    period: int = DAY  # at which stamps without a date wrap around
    elapsed: bool = False  # they are durations, not times of day


def _nanoseconds(text: pd.Series, prefix: str = "") -> Array:
    if not pd.api.types.is_datetime64_dtype(text):
        iso = prefix + text if prefix else text
        text = pd.to_datetime(iso, format="ISO8601", utc=True, errors="coerce", cache=False)
        text = text.dt.tz_localize(None)
    stamps = text.to_numpy()
    held = (stamps > np.datetime64("1700")) & (stamps < np.datetime64("2260"))  # by nanoseconds
    return np.where(held, stamps, np.datetime64("NaT", "s")).astype("datetime64[ns]")


def split(name: str, title: str, text: pd.Series, example: str) -> Stamps:
    """Parse rows of stamps that are spelled like `example`."""
    elapsed = False
    dates, zoned = None, bool(re.search(r":\d\d.*(Z|UTC|[+-]\d\d:?\d\d)$", example))
    minutes = bool(re.fullmatch(r"\d\d:\d\d[.,]\d+", example))  # as spreadsheets shorten stamps
    if re.fullmatch(r"\d\d?:\d\d", example):
        raise InputError(
            f"{name}, column {title}: {example!r} is ambiguous: hours and minutes, or minutes and "
            "seconds. Write the times in full, or give --time none with --rate."
        )
    if re.fullmatch(rf"{PLAIN_ISO}(Z|[+-][\d:]+)?", example):
        stamps = _nanoseconds(text)
    else:
        parts = text.str.strip().str.extract(
            rf"^({DATE})?[ T,_]*(.*?) ?([AaPp][Mm])?(?: ?UTC)?$", expand=True
        )
        clock = parts[1].str.replace(",", ".").mask(parts[1] == "", "00:00")
        if re.search(r"(^|\s)\d+:\d+:\d+:\d", example):
            clock = clock.str.replace(r":(\d+)$", r".\1", regex=True)
        stamps = _nanoseconds(clock, "1970-01-01 00:" if minutes else "1970-01-01 ")
        twelve = parts[2].notna().to_numpy() & ~np.isnat(stamps)
        afternoon = parts[2][twelve].isin(["PM", "pm", "Pm"]).to_numpy()
        stamps.view(np.int64)[twelve] %= DAY // 2
        stamps.view(np.int64)[twelve] += afternoon * (DAY // 2)
        if re.match(DATE, example) and not re.fullmatch(DURATION, example):
            dates = pd.Categorical(parts[0])
            stamps[dates.isna()] = np.datetime64("NaT", "ns")
        elif (long := np.isnat(stamps)).any():  # 33:18:00, or 1 day, 9:18:00
            long[long] = text[long].str.strip().str.fullmatch(DURATION, na=False).to_numpy(bool)
            durations = pd.to_timedelta(text[long], errors="coerce").to_numpy("timedelta64[ns]")
            stamps[long], elapsed = np.datetime64(0, "ns") + durations, True
    if (bad := np.isnat(stamps)).any():
        row = bad.argmax()
        cell = "an empty cell" if pd.isna(text.iloc[row]) else repr(str(text.iloc[row])[:40])
        raise InputError(
            f"{name}, line {text.index[row]}, column {title}: "
            f"{cell} is not a time like {example!r}."
        )
    return Stamps(stamps.view(np.int64), dates, zoned, DAY // 24 if minutes else DAY, elapsed)


def _days(name: str, dates: pd.Index) -> tuple[Array, str]:
    """The reading of all the dates that keeps the record together, and how to show its times."""
    plain = dates.str.replace(r"[-/., ]+", " ", regex=True)
    readings = [pd.to_datetime(plain, format=form, errors="coerce") for form in _DATE_FORMS]
    readings = [days for days in readings if not days.hasnans and days.year.min() > 1700]
    if not readings:
        raise InputError(f"{name}: no one order of day and month fits all of its dates.")
    spans = [days.max() - days.min() for days in readings]
    days, *rivals = (days for days, span in zip(readings, spans, strict=True) if span == min(spans))
    form = ISO
    if any(not days.equals(rival) for rival in rivals) and "." not in dates[0]:
        # 01/02/2024 throughout. The rate is the same either way, so keep the file's own order.
        mark = "/" if "/" in dates[0] else "-"
        year = "%Y" if re.search(r"\d{4}", dates[0]) else "%y"
        form = f"%d{mark}%m{mark}{year} %H:%M:%S.%f"
    return np.asarray(days, "datetime64[ns]").view(np.int64), form


def join(name: str, columns: Sequence[str], parts: list[Stamps]) -> Clock:
    nanoseconds = np.concatenate([part.nanoseconds for part in parts])
    if any(part.elapsed for part in parts):
        return Clock(nanoseconds / 1e9, columns)
    form = ISO
    if parts[0].dates is not None:
        dates = pd.api.types.union_categoricals([part.dates for part in parts])
        days, form = _days(name, dates.categories)
        nanoseconds += days[dates.codes]
    elif 0 <= nanoseconds.min() <= nanoseconds.max() < DAY:  # times of day
        period = parts[0].period
        nanoseconds[1:] += period * np.cumsum(np.diff(nanoseconds) < -period // 2)
        form = "%H:%M:%S.%f"
    origin = pd.Timestamp(nanoseconds[0])
    nanoseconds -= nanoseconds[0]
    return Clock(nanoseconds / 1e9, columns, origin, f"{form}Z" if parts[0].zoned else form)
