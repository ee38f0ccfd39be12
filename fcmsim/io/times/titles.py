"""What a column's title says of time: that the column is the time, or part of it, and its unit.

Titles are matched by whole words. Tables and records both ask here.
"""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from fcmsim.common.words import name_and_unit
from fcmsim.io.cells import SECONDS, folded

_TIME = re.compile(
    r"(?:t|times?|time[_ ]?stamps?|date[_ ]?time|(?:elapsed|relative)[_ ]?(?:time)?"
    r"|x_value|seconds|secs?|zeit|tid|temps|tiempo|время)(?:[_ /]+(?:in )?(\w+))?"
)
_DAY_COUNT = re.compile(r"[bhm]?jd|datenum")  # Julian dates, and MATLAB's
_HINT = re.compile(
    r"\b(?:(?:up|run|date|unix)?time|(?:time)?stamp|ts|date|elapsed|epoch|unix|utc|clock|ticks?"
    r"|x value|zeit|uhrzeit|datum|tid|temps|время|дата|hhmm(?:ss)?)\b"
)
# In the order in which they are written, which tells the month MM from the minute mm.
_PARTS = {
    "year": "year|yr|yy|yyyy|jahr|год",
    "month": "month|mon|mo|mm|monat|месяц",
    "day of year": "doy|day of year|j ?day|julian ?day|yday",
    "day": "day|dd|dy|tag|день",
    "hour": "hour|hr|hh|stunde|час|hour ending|hour minute|hhmm",
    "minute": "minute|min|mi|mn|mm",
    "second": "second|sec|ss",
    "ms": "millisecond|msec|ms",
}
# Single letters stand for anything, so they count only side by side and within these bounds.
_LETTERS = re.compile(r"ymd(?:h(?:ms?)?)?|hms")
GREATEST = {"year": 2200, "month": 12, "day": 31, "hour": 24, "minute": 59, "second": 60}
JUDGED_ROWS = 1000
MIN_IN_ORDER = 0.9  # share of the steps within a second; half of a measurement's go either way


def title_words(title: str) -> str:
    """ "CustomerID" is "customer id", and "S.No" is "s no"."""
    name = re.sub(r" #\d+$", "", name_and_unit(title)[0])
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", name)
    return " ".join(re.findall(r"[^\W_]+|#", folded(name)))


def time_unit(title: str) -> str | None:
    """The unit that a time column's title states ("" for none); None if it is not one."""
    name, unit = name_and_unit(re.sub(r"^(\w+[./])+(?=[A-Za-z]\w{3}|t$)", "", title))  # in a struct
    if _DAY_COUNT.fullmatch(folded(name)):
        return "days"
    match = _TIME.fullmatch(folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    if not match:  # a column that is called "Milliseconds" counts them
        return folded(name) if SECONDS.get(folded(name), 1) < 1 and len(name) > 2 else None
    unit = folded(unit or match[1] or "").split(" since ")[0]
    temperature = re.match(r"t(?![a-z])", name, re.IGNORECASE) and (unit or name == "T")
    return None if temperature and unit not in SECONDS else unit


def names_time(title: str) -> bool:
    return time_unit(title) is not None


def stated_unit(title: str) -> str:
    """Find the unit of a column that is known to be the time, whatever its name."""
    words = re.findall(r"[^\W_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title)))
    worded = next((word for word in reversed(words) if word in SECONDS), "")
    if (unit := time_unit(title)) in SECONDS or not worded:
        return "" if unit == "elapsed" else unit or name_and_unit(title)[1]
    return worded


def hints_at_time(title: str) -> bool:
    """As "reaction time" does, or "uptime_ms". Only the values can tell if it is a clock."""
    words = title_words(title)
    in_words = any(word in SECONDS and len(word) > 1 and word != "min" for word in words.split())
    return bool(_HINT.search(words)) or in_words or folded(name_and_unit(title)[1]) in SECONDS


def title_after(frame: pd.DataFrame, title: str) -> str:
    return str([*frame.columns, ""][frame.columns.get_loc(title) + 1])


def fraction_after(frame: pd.DataFrame, title: str) -> tuple[str, float] | None:
    """The column that completes whole seconds, as `nsecs` does `secs`, and the seconds to its unit.

    It comes next, its name differs only in the unit, and the two together run forward.
    """
    following = title_after(frame, title)
    words = title_words(title)
    stem, _, unit = title_words(following).rpartition(" ")
    factor = next((SECONDS[u] for u in (unit, unit[:-1], f"{unit}onds") if u in SECONDS), 1)
    if factor >= 1 or stem not in (words, words.rpartition(" ")[0]):
        return None
    pair = frame[[title, following]][:JUDGED_ROWS].dropna()
    if any(dtype.kind not in "iuf" for dtype in pair.dtypes):
        return None
    whole, part = pair.to_numpy(float).T
    fits = (part >= 0) & (part * factor < 1) & (np.floor(whole) == whole)
    within = np.diff(part)[whole[1:] == whole[:-1]]
    ordered = len(within) and max(np.mean(within > 0), np.mean(within < 0)) >= MIN_IN_ORDER
    return (following, factor) if fits.all() and ordered else None


def date_parts(titles: Iterable[str]) -> dict[str, str]:
    """The titles of the year, the month and so on down to the millisecond, where there are any."""
    parts: dict[str, str] = {}
    for title in titles:
        words = title_words(title)
        named = [part for part, names in _PARTS.items() if re.fullmatch(f"(?:{names})s?", words)]
        if len(named) > 1 and ("hour" in parts or "month" in parts):
            named = named[1:]
        if named:
            parts.setdefault(named[0], title)
    return parts


def date_parts_in(frame: pd.DataFrame) -> dict[str, str]:
    """As `date_parts`, with columns such as Y, M, D and h, m, s if their values bear it out."""
    letters = "".join(title[0] if len(title) == 1 else " " for title in frame.columns)
    lettered: dict[str, str] = {}
    for found in _LETTERS.finditer(letters.lower()):
        units = [*GREATEST][3 * (found[0] == "hms") :]
        parts = dict(zip(units, frame.columns[found.start() : found.end()], strict=False))
        if all(_may_be(unit, frame[title].iloc[:JUDGED_ROWS]) for unit, title in parts.items()):
            lettered |= parts
    return date_parts(frame.columns) | lettered


def _may_be(unit: str, column: pd.Series) -> bool:
    values = pd.to_numeric(column, errors="coerce")
    whole = unit == "second" or not (values % 1).any()
    return bool(whole and values.between(0, GREATEST[unit]).all())
