"""Find which of a record's columns hold its dates and times, and add them up to stamps.

A date is one column or three; so is a time of day; or one column is both. Plain numbers of
seconds are no stamps, and are left to `records.clock.time_base`, which knows the rate.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fcmsim.common import InputError
from fcmsim.common.values import shown
from fcmsim.io.cells import Kind, among, cell_kind
from fcmsim.io.sheet import IGNORE_TIMES, Reading, Sheet
from fcmsim.io.times import digits
from fcmsim.io.times.clock import DAY, NAT, Stamps, to_nanoseconds
from fcmsim.io.times.date_formats import (
    Spelling,
    find_spelling,
    is_plain_iso,
    read_as_told,
    read_stamps,
    with_first_zeros,
)
from fcmsim.io.times.titles import date_parts, hints_at_time, names_time, title_after

DAY_ZERO = "1970-01-01 "  # which adds nothing to a time of day
SAY_FORMAT = (
    "Say how the times are written, as in --time-format '%d.%m.%Y %H:%M:%S'. "
    "Months, AM and PM must be in English."
)
FIRST_ROWS = 500  # that show how a column is written
MAX_CANDIDATES = 50  # columns that are tried against --time-format; times come early in a file
_LIKE_A_TIME = re.compile(r"\d:\d\d|(?=.*\b(?:19|20)\d\d\b)\D*\d+\D+\d")


@dataclass(frozen=True)
class Part:
    """The date, the time of day, or both."""

    titles: tuple[str, ...]  # of one column, or of several whose cells are joined
    spelling: Spelling | None = None  # None if --time-format says it
    units: tuple[str, ...] = ()  # of columns of numbers instead: year, month, ..., or hhmmss
    example: str = ""


def _as_text(column: pd.Series) -> pd.Series:
    if column.dtype == object and isinstance(column.iloc[0], str):
        return column
    return column.astype(str).str.removesuffix(".0" * (column.dtype.kind == "f"))


def _joined_text(frame: pd.DataFrame, titles: tuple[str, ...], form: str = "") -> pd.Series:
    """Join the cells of each row. With a strptime `form`, numbers regain their first zeros."""
    texts = [_as_text(frame[title]) for title in titles]
    if form:
        forms = form.split(" ", len(titles) - 1) + [""] * len(titles)
        texts = [*map(with_first_zeros, texts, forms)]
    first, *others = texts
    return first.str.cat(others, " ") if others else first


def _read_part(sheet: Sheet, part: Part, reading: Reading) -> Stamps:
    if part.units:
        return digits.read_numbers(sheet, dict(zip(part.units, part.titles, strict=True)))
    if not part.spelling:
        form = str(reading.time_format)
        return read_as_told(_joined_text(sheet.frame, part.titles, form), form)
    column = sheet.frame[part.titles[0]]
    if column.dtype.kind == "m":
        return Stamps(column.to_numpy("m8[ns]").view(np.int64), elapsed=True)
    if column.dtype.kind == "M" and len(part.titles) == 1:
        return Stamps(to_nanoseconds(column), utc=column.dt.tz is not None)
    return read_stamps(_joined_text(sheet.frame, part.titles), part.spelling, reading.timezone)


def _checked(sheet: Sheet, part: Part, reading: Reading) -> Stamps:
    stamps = _read_part(sheet, part, reading)
    if (bad := stamps.nanoseconds == NAT).any():
        row = int(bad.argmax())
        cell = _joined_text(sheet.frame.iloc[[row]], part.titles).iloc[0]
        written = "an empty cell" if pd.isna(cell) else repr(shown(cell))
        title = " ".join(part.titles)
        raise sheet.error(row, title, f"{written} is not a time like {part.example!r}.")
    return stamps


def add_parts(sheet: Sheet, parts: tuple[Part, ...], reading: Reading) -> Stamps:
    """The first part, with each of the others added to it."""
    stamps, *others = (_checked(sheet, part, reading) for part in parts)
    for more in others:
        stamps = replace(
            stamps,
            nanoseconds=stamps.nanoseconds + more.nanoseconds,
            utc=stamps.utc or more.utc,
            zone=stamps.zone or more.zone,
            guesses=stamps.guesses + more.guesses,
        )
    return stamps


def _part(top: Sheet, titles: tuple[str, ...], reading: Reading, prefix: str = "") -> Part | None:
    """The columns as stamps, if that is what most of their first cells are."""
    cells = _joined_text(top.frame, titles).dropna().str.strip().tolist()
    if 2 * len(cells) < len(top.frame) or not any(map(str.isdigit, "".join(cells[:3]))):
        return None
    part = Part(titles, example=shown(cells[0]))
    if top.frame[titles[0]].dtype.kind in "mM" and len(titles) == 1:
        return replace(part, spelling=Spelling())  # for a later batch that pandas leaves as text
    if reading.time_format and not prefix:
        if (_read_part(top, part, reading).nanoseconds[:3] != NAT).any():
            return part
        if not is_plain_iso(cells):  # which means one thing, as in a spreadsheet's own dates
            return None
    spelling = find_spelling(cells, prefix, reading.timezone)
    # Without a colon or a full year, 10.1.12.5 is more likely an address than a time.
    plainly = re.search(r"\d:\d|(19|20)\d\d", cells[0]) or reading.time or hints_at_time(titles[0])
    return replace(part, spelling=spelling) if spelling and plainly else None


def _is_date_alone(stamps: Stamps) -> bool:
    times = stamps.nanoseconds[stamps.nanoseconds != NAT]
    return not (stamps.period or stamps.elapsed or (times % DAY).any())


def _in_numbers(sheet: Sheet, found: digits.Found) -> Part | None:
    if not (titles := tuple(found.values())):
        return None
    return Part(titles, None, tuple(found), str(_joined_text(sheet.frame[:1], titles).iloc[0]))


def _time_in_words(top: Sheet, titles: list[str], reading: Reading) -> Part | None:
    """The first of some columns that can follow a date, with a column of AM and PM beside it."""
    for title in titles:
        if title in top.words and (":" in str(top.frame[title].iloc[0]) or hints_at_time(title)):
            after = title_after(top.frame, title)
            halves = after and {str(cell).upper() for cell in top.frame[after]} <= {"AM", "PM"}
            if part := _part(top, (title, after) if halves else (title,), reading, DAY_ZERO):
                return part
    return None


def _asked(sheet: Sheet, names: str) -> tuple[str, ...]:
    several = [names] if among(sheet.frame.columns, [names]) else re.split(r",(?!\s)", names)
    return tuple(map(sheet.find, several))


def _as_told(top: Sheet, asked: tuple[str, ...], reading: Reading) -> Part:
    """The columns that --time names, or the first few side by side that --time-format fits."""
    form = reading.time_format or ""
    titles = tuple(t for t in top.frame if t in top.words or digits.may_be_time(t))[:MAX_CANDIDATES]
    counts = range(1, form.count(" ") + 2)
    adjacent = [titles[i : i + n] for n in counts for i in range(len(titles) - n + 1)]
    if not (choices := [asked] if asked else adjacent):
        raise InputError(f"{top.name} has no column for --time-format. Name it with --time.")
    if parts := [part for choice in choices if (part := _part(top, choice, reading))]:
        return min(parts, key=lambda part: part.spelling is not None)
    cell = _joined_text(top.frame, choices[0]).iloc[0]
    cause = f"does not fit --time-format {form!r}." if form else f"is no known time. {SAY_FORMAT}"
    raise top.error(0, " ".join(choices[0]), f"{shown(cell)!r} {cause}")


def _with_milliseconds(top: Sheet, *parts: Part) -> tuple[Part, ...]:
    """Add a column of them that comes just after a time with whole seconds."""
    after = title_after(top.frame, parts[-1].titles[-1])
    fits = re.search(r":\d\d?:\d\d?$", parts[-1].example) and "ms" in date_parts([after])
    if fits and NAT not in digits.read_numbers(top, {"ms": after}).nanoseconds:
        return *parts, Part((after,), units=("ms",), example="500")
    return parts


def find_time_columns(sheet: Sheet, reading: Reading) -> tuple[Part, ...]:
    """The best evidence is a whole stamp, and the worst a date. Empty if there is none."""
    top = replace(sheet, frame=sheet.frame[:FIRST_ROWS])
    titles = list(sheet.frame.columns)
    asked = _asked(sheet, reading.time) if reading.time else ()
    if reading.time_format or len(asked) > 1:
        return (_as_told(top, asked, reading),)
    seconds = [t for t in asked or titles if t not in top.words and (asked or names_time(t))]
    texts = (t for t in titles if t in top.words or digits.is_packed_date(top, t))
    read = {p: _read_part(top, p, reading) for t in texts if (p := _part(top, (t,), reading))}
    dates = [part for part, stamps in read.items() if _is_date_alone(stamps)]
    times = [part for part in read if part not in dates and asked in ((), part.titles)]
    if seconds and not asked:  # a stamp that never moves only says when the record began
        times = [part for part in times if sheet.frame[part.titles[0]].iloc[[0, -1]].is_unique]
    stamps = (part for part in times if not (read[part].period or read[part].elapsed))
    if stamp := next(stamps, None) or next((part for part in dates if part.titles == asked), None):
        return _with_milliseconds(top, stamp)

    date = dates[0] if dates else _in_numbers(top, digits.date_in(top))
    others = [title for title in asked or titles if not (date and title in date.titles)]
    if date and (time := _time_in_words(top, others, reading)):
        return _with_milliseconds(top, date, time)
    if times:
        time = times[0]
        if re.fullmatch(r"\d\d?:\d\d", time.example):
            raise sheet.error(
                0,
                time.titles[0],
                f"{time.example!r} is ambiguous: hours and minutes, or minutes and seconds. "
                f"Give --time-format %H:%M or %M:%S. {IGNORE_TIMES}",
            )
        return _with_milliseconds(top, time)
    time = _in_numbers(sheet, digits.time_of_day_in(sheet, others, bool(asked)))
    parts = tuple(filter(None, (date, time)))
    if {*seconds}.difference(*(part.titles for part in parts)):
        return ()  # a column of seconds is finer than the parts of a date
    if time or not date:
        return parts
    # Dates alone say nothing of the rate unless each row has its own, or a later one has a time.
    daily = not top.frame[list(date.titles)].duplicated().any()
    last = _read_part(replace(sheet, frame=sheet.frame[-1:]), date, reading)
    return parts if daily or ":" in date.example or not _is_date_alone(last) else ()


def unread_times(sheet: Sheet) -> str | None:
    """A column that looks like times, and changes, but is not the sheet's clock."""
    used = sheet.clock.columns if sheet.clock else ()
    for title in sheet.frame:
        named = names_time(title)
        if title in used or not (title in sheet.words or (named and len(title) > 1)):
            continue
        cells = sheet.frame[title].iloc[:FIRST_ROWS].dropna().astype(str)
        if cells.nunique() > 1 and any(map(str.isdigit, cell := cells.iloc[0])):
            shaped = cell_kind(cell) is Kind.TIME or _LIKE_A_TIME.search(cell[:80])
            if named or shaped or hints_at_time(title):
                return str(title)
    return None
