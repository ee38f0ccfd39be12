"""Columns of numbers that are not measurements: identifiers, classes, counters and times.

A name alone decides only where it can mean nothing else. Otherwise the values must bear it out,
so that a measurement that happens to be sorted or whole stays a feature.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.common.words import name_and_unit
from fcmsim.io.cells import SECONDS, folded, is_unit
from fcmsim.io.times.clock import unix_unit
from fcmsim.io.times.titles import (
    date_parts_in,
    fraction_after,
    hints_at_time,
    time_unit,
    title_words,
)

MIN_RUN = 20  # consecutive whole numbers that no measurement gives by chance
MAX_UNNAMED_CLASSES = 30  # a rating or a count seldom has fewer values and such a name
MAX_CLASSES = 100
FIRST_ROWS = 10_000  # enough to tell what a column is
MAX_STEPS_BACK = 0.02  # share of a time column's steps; a measured quantity falls far more often
# A clock's steps lie within this share of the usual step. Of sorted measurements, a third do.
MAX_JITTER = 0.5
MAX_UNNAMED_JITTER = 0.15  # steadier than a population or a price grows
MIN_UNNAMED_TICKS = 50
MIN_LONG_NUMBER = 10_000  # under a name such as "user", where a count would be "users"
MIN_UNNAMED_IDS = 50  # whole numbers with no repeat, which counts or rounded readings seldom are

# These patterns match a name's words, in lower case and with one space between them.
_NUMBER = r"(?:#|no|nr|num|number|index|idx|key|номер)"
_THING = (
    r"(?:serial|sample|specimen|case|subject|patient|participant|respondent|student"
    r"|employee|customer|client|user|account|order|invoice|item|part|batch|lot|run|trial|test"
    r"|record|row|line|scan|seq|sequence|station|site|roll|phone|code|passenger|person|member"
    r"|product|movie|device|sensor|object|store|event|card|ticket|child|player|visitor|subscriber)"
)
_IDENTIFIER = re.compile(rf"(?:.* )?(?:{_THING}?id|s?u?id|uuid)(?: {_NUMBER}| \d+)?|id .*")
_DATE = re.compile(r"date|date ?time|time ?stamp|дата")
_CLASS = re.compile(r"class|target|label|класс")
_CODE = re.compile(
    rf"(?:.* )?(?:{_THING} ?{_NUMBER}|s[lr]? {_NUMBER}|s[lr]?no|(?<!of )code|zip|zipcode|postcode)"
    r"|mmsi|imo|serial|subject|patient|participant|specimen|station|sku|seqn"
)
_OWNER = re.compile(f"{_THING}(?: ?name| ?holder| ref)?")  # of long numbers
_GROUP = re.compile(
    r"(?:.* )?(?:class|classes|target|labels?|category|cluster|group|segment|species|variety"
    r"|cultivar|type|outcome|diagnosis|truth|regime)"
)
# Anywhere in a name, these words make a class of numbers that count from 0 or 1.
_GROUP_WORD = re.compile(
    r"[ck]lus(?!i)|label|group|segment|regime|partition|pred(?:ict|class|\b)|assign|dbscan"
    r"|[kc] ?me(?:an|doid)|leiden|louvain|\b(?:class|target|cl|grp|gmm|fcm|pam|ward)\b"
)
_NAMED_CLASS = re.compile(r"(?:class|label|target) .*")  # of a few codes, whatever they are
_QUANTITY_WORD = re.compile(
    r"(?:size|(?<!ac)count|length|total|amount|price|revenue|gross|sales|income|budget|population"
    r"|volume|bytes|\b(?:n|num|of|per))\b"
)
_NUMBERING = re.compile(rf"{_NUMBER}|.* (?:no|nr|#)|row|row ?names?|unnamed.*|level \d")
_COUNTER = re.compile(rf"|n|s|window|frame|instant|unnamed.*|{_THING}|(?:.* )?{_NUMBER}")
_NAMELESS = re.compile(rf"(?:\w|col|column|var|field|raw)(?: \d+)?|\d+|{_COUNTER.pattern}")
_CALENDAR = re.compile(r"year|month|day|hour|minute|second")
_CLOCK = re.compile(rf"{_CALENDAR.pattern}|[mun]s")  # where its values rise
_STAMPED = re.compile(r"(?:.* )?(?:unix|epoch|ts|time|date|created|updated|modified)(?: .*)?")


def _has_unit(title: str) -> bool:
    """Then it is a measurement, as the inner diameter "ID [mm]" is."""
    unit = name_and_unit(title)[1]
    return is_unit(unit) and folded(unit) not in ("rn", "text")  # Campbell's record number


def steps_evenly(values: Array, jitter: float = MAX_JITTER) -> bool:
    """Forward or backward. Rounded times stand still in between, but for equally many rows."""
    first = values[:FIRST_ROWS].astype(float)
    steps = np.diff(first[np.isfinite(first)])
    moves = np.flatnonzero(steps)
    if len(moves) < 3:
        return False
    step = np.median(steps[moves])
    rows = np.diff(moves, prepend=-1)
    steady = np.abs(steps[moves] - step) <= jitter * abs(step)
    steady &= np.abs(rows - np.median(rows)) <= (len(moves) >= MIN_RUN)
    return bool(steady.mean() >= 0.8)


def ticks_like_a_clock(title: str, values: Array) -> bool:
    """A title that only hints at time needs even steps: "reaction time" may just be sorted.

    Times since 1970 that step evenly need no title.
    """
    return bool(unix_unit(values[0]) or hints_at_time(title)) and steps_evenly(values)


def _is_unnamed_clock(words: str, values: Array) -> bool:
    """Whole numbers whose steps are nearly but not quite even, as a microcontroller's are.

    A distance at a steady speed rises in the same way, so the title must name no quantity.
    """
    if not _NAMELESS.fullmatch(words) or len(values) <= MIN_UNNAMED_TICKS:
        return False
    steps = np.diff(values[:FIRST_ROWS])
    return bool(0 < steps.min() < steps.max()) and steps_evenly(values, MAX_UNNAMED_JITTER)


def _finite(column: pd.Series) -> Array:
    """A column that is still held as text, for a bound or a slip in it, has no such values."""
    values = column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "iuf" else np.empty(0)
    return values[np.isfinite(values)]


def _is_whole(values: Array) -> bool:
    return bool((values == np.floor(values)).all())


def _counts_from_1970(words: str, values: Array) -> bool:
    """In any order, under a name that fits."""
    unit = unix_unit(values.min())
    return bool(unit and unit == unix_unit(values.max()) and _STAMPED.fullmatch(words))


def is_counter(title: str, values: Array) -> bool:
    """A running number. It may skip or start again if it is long, or if its name says so."""
    if len(values) < 2 or values.dtype.kind not in "iuf" or _has_unit(title):
        return False
    if not _is_whole(values) or not np.isfinite(values).all():
        return False
    steps = np.diff(values.astype(float))
    if len(values) >= MIN_RUN and np.median(steps) == -1:  # the newest row comes first
        steps = -steps
    if _COUNTER.fullmatch(title_words(title)):
        return bool(np.median(steps) == 1 and np.mean(steps >= 1) >= 0.75)
    telling = len(values) >= MIN_RUN or (len(values) > 3 and values[0] in (0, 1))
    return bool(telling and np.mean(steps == 1) >= 0.9)


def role_by_name(title: str) -> str | None:
    """What a column is, whatever it holds."""
    words = title_words(title)
    if _DATE.fullmatch(words):
        return "a time"
    if _has_unit(title):
        return None
    if _IDENTIFIER.fullmatch(words):
        return "an identifier"
    return "a class" if _CLASS.fullmatch(words) else None


def _is_class(words: str, values: Array) -> bool:
    distinct = len(pd.unique(values))
    coded = values.min() in (-1, 0, 1) and np.ptp(values) + 1 == distinct  # -1 stands for noise
    few = distinct <= min(MAX_CLASSES, max(2, len(values) / 2))
    hinted = _NAMED_CLASS.fullmatch(words) or (coded and _GROUP_WORD.search(words))
    return few and bool(_GROUP.fullmatch(words) or (hinted and not _QUANTITY_WORD.search(words)))


def _is_identifier(title: str, words: str, values: Array) -> bool:
    if _CODE.fullmatch(words) or (values.min() >= MIN_LONG_NUMBER and _OWNER.fullmatch(words)):
        return True
    if not pd.Index(values).is_unique:
        return False
    if title.endswith("ID") and len(values) >= MIN_UNNAMED_IDS:  # CUSTID, whose words run together
        return True
    # Row numbers that were shuffled, or thinned.
    spread = (np.ptp(values) + 1) / len(values)
    rows = len(values) >= MIN_RUN and spread <= (3 if _COUNTER.fullmatch(words) else 1)
    return bool(rows or _NUMBERING.fullmatch(words))


def digits_of_a_code(title: str, column: pd.Series) -> int:
    """Give the length of unrounded whole numbers that mostly share it and name no amount, or 0."""
    values = _finite(column.iloc[:FIRST_ROWS])
    if len(values) < MIN_RUN or values.min() <= 0 or not _is_whole(values) or _has_unit(title):
        return 0
    lengths = np.log10(values).astype(int) + 1
    alike = np.mean(lengths == lengths.max()) >= 0.8
    unrounded = np.mean(values % 10 == 0) < 0.5
    is_amount = _QUANTITY_WORD.search(title_words(title))
    return int(lengths.max()) if alike and unrounded and not is_amount else 0


def _is_named_as_a_clock(title: str, first: float) -> bool:
    """As "time_ms" and "Time UTC" are. "Time spent" is a measurement, even if it is sorted."""
    if (unit := time_unit(title)) is None:
        return bool(_CLOCK.fullmatch(title_words(title)))
    plainly = not unit or unit in SECONDS or name_and_unit(title)[1] or hints_at_time(unit)
    return bool(plainly or unix_unit(first))


def _role(title: str, values: Array) -> str | None:
    if (role := role_by_name(title)) or not len(values):
        return role
    timed = _is_named_as_a_clock(title, values[0])
    rising = timed and np.sum(np.diff(values) < 0) <= MAX_STEPS_BACK * len(values)
    if rising or ticks_like_a_clock(title, values):
        return "a time"
    if is_counter(title, values):
        return "a counter"
    if _has_unit(title) or not _is_whole(values):
        return None
    words = title_words(title)
    if _counts_from_1970(words, values) or _is_unnamed_clock(words, values):
        return "a time"
    if _is_class(words, values):
        return "a class"
    return "an identifier" if _is_identifier(title, words, values) else None


def _y_of_a_classifier(frame: pd.DataFrame, features: list[str]) -> list[str]:
    """The y that goes with a matrix X: a few whole numbers. Beside an x it is a coordinate."""
    named = {title_words(title): title for title in features}
    if len(features) < 3 or "x" in named or "y" not in named or _has_unit(named["y"]):
        return []
    values = _finite(frame[named["y"]])
    few = 0 < len(pd.unique(values)) <= min(MAX_UNNAMED_CLASSES, len(values) / 5)
    return [named["y"]] if few and _is_whole(values) else []


def _parts_of_a_date(frame: pd.DataFrame, titles: Sequence[str]) -> list[str]:
    """Those of `titles` that make a date together: two with full names, or three with short."""
    named = [title for title in titles if _CALENDAR.fullmatch(title_words(title))]
    parts = date_parts_in(frame)  # one such as 01 is read as a label, and still counts
    if len(parts) > 2 and parts.keys() & {"year", "hour"}:
        return [*named, *parts.values()]
    return named if len(named) > 1 else []


def _memberships(frame: pd.DataFrame) -> list[str]:
    """The columns u1, u2, ... of an earlier result, which add up to 1."""
    if "cluster" not in frame:
        return []
    U = frame[:FIRST_ROWS].select_dtypes("floating").filter(regex=r"^u\d+$").dropna()
    return [*U, "membership"] if np.allclose(U.sum(axis=1), 1, atol=0.02) else []


def find_roles(frame: pd.DataFrame, titles: Sequence[str]) -> dict[str, str]:
    """Those of some numeric columns that are labels, and what each is."""
    roles = {title: _role(title, _finite(frame[title])) for title in titles}
    for title in titles:
        if roles[title] == "a time" and (fraction := fraction_after(frame, title)):
            roles[fraction[0]] = "a time"
    roles |= dict.fromkeys(_parts_of_a_date(frame, titles), "a time")
    roles |= dict.fromkeys(_memberships(frame), "a membership")
    features = [title for title in titles if not roles[title]]
    roles |= dict.fromkeys(_y_of_a_classifier(frame, features), "a class")
    return {title: role for title in titles if (role := roles[title])}
