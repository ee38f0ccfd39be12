"""Columns of numbers that are not measurements: times, row numbers and identifiers."""

import re

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.data.readers.cells import folded, name_and_unit

_COUNTER = re.compile(
    r"|#|№|n|no\.?|nr\.?|num(ber)?|row|line|index|idx|record|sample|window|unnamed.*"
)
_NUMBERING = re.compile(r"#|№|no\.?|nr\.?|row|index|idx|unnamed.*")
_LABEL = re.compile(r"id|.*[_ ]id|date|datetime|timestamp|first_sample|дата")
_TIME = re.compile(
    r"(?:t|time|times|timestamp|time[_ ]?stamp|date[_ ]?time|(?:elapsed|relative)[_ ]?(?:time)?"
    r"|x_value|seconds|secs?|zeit|tid|temps|tiempo|время)(?:[_ /]+(?:in )?(\w+))?"
)
SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "с", "сек"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds", "мс"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds", "мкс"), 1e-6),
    **dict.fromkeys(("min", "mins", "minutes", "мин"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hours", "ч"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
    "ns": 1e-9,
}


def time_unit(title: str) -> str | None:
    """The unit that a time column's title states ("" for none); None if it is not one."""
    name, unit = name_and_unit(re.sub(r"^\w+\.(?=[A-Za-z])", "", title))  # a MAT struct's field
    match = _TIME.fullmatch(folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    if not match:
        return folded(name) if folded(name) in ("millis", "micros") else None
    unit = folded(unit or match[1] or "")
    temperature = re.match(r"t(?![a-z])", name, re.IGNORECASE) and (unit or name == "T")
    return None if temperature and unit not in SECONDS else unit


def stated_unit(title: str) -> str:
    """The same for a column that the user says is the time, whatever its name."""
    last = ["", *re.findall(r"[^\W_]+", folded(title))][-1]
    return time_unit(title) or (last if last in SECONDS else name_and_unit(title)[1])


def is_counter(title: str, values: Array) -> bool:
    """A running row number: 0, 1, 2, … or, under a name that says so, any rising whole numbers."""
    if len(values) < 2 or values.dtype.kind not in "iuf" or not values[0] < values[1]:
        return False
    if values[0] % 1 or values[1] % 1:
        return False
    steps = np.diff(values.astype(float))
    if _COUNTER.fullmatch(folded(name_and_unit(title)[0])) and (steps >= 1).all():
        return bool((steps % 1 == 0).all() and np.median(steps) == 1)
    return len(values) > 3 and values[0] in (0, 1) and bool((steps == 1).all())


def is_label(title: str, column: pd.Series) -> bool:
    name = folded(name_and_unit(title)[0])
    if _LABEL.fullmatch(name):
        return True
    if column.dtype.kind not in "iuf":
        return False
    if _NUMBERING.fullmatch(name) and column.dtype.kind != "f" and column.is_unique:
        return True  # row numbers that were shuffled or thinned
    timed = time_unit(title) is not None or name == "day"
    return (timed and column.is_monotonic_increasing) or is_counter(title, column.to_numpy())
