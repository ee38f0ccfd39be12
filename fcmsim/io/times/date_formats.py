"""Read dates and times that are written as text, in a known form or by --time-format.

A stamp is cut in two: its time of day, and all the rest. pandas reads the first for every row.
The rest (the date, AM or PM, a zone) repeats, so each spelling of it is read once, in every order
of day, month and year. What this cannot read, `--time-format` can.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import product
from statistics import mode
from typing import NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.io.times.clock import DAY, HOUR, NAT, Stamps, added, parsed
from fcmsim.io.times.zones import zone_names, zone_offsets

MAX_STAMP_LENGTH = 80  # characters: a weekday, a month and a zone, all in full
MIN_ZONE_LETTERS = 3  # of an unknown zone; with two it is more likely AM or PM in some language
_ISO = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(Z|[+-][\d:]+)?")
_FIELD = r"(?:\d++|[A-Za-z]{3,9}+)"
# Each gives what stands before the time of day, that time, and what follows.
_CUTS = (
    re.compile(r"(.*?)(?<![\d:])(\d++:\d\d?(?::\d\d?)?(?:[.,:]\d+)?)(.*)"),
    re.compile(  # the first three fields are the date, and any mark may part the others
        rf"(\[?(?:[A-Za-z]+,? )??(?:\d{{8}}|{_FIELD}(?:[^A-Za-z\d]*{_FIELD}){{2}})"
        r"(?!(?<= \d\d):|(?<= \d):)(?:[^\d+]{0,4}(?=\d))?)"
        r"(\d{4}(?:\d\d)?(?:[.,]?\d+)?|\d\d?(?:[^\d+]\d\d?(?!\d)){0,2}(?:[^\d+]\d+)?)?(.*)"
    ),
)
# East Asian spreadsheets write the half of the day before the time, in these words or in English.
_HALF_DAYS_BEFORE = {
    **dict.fromkeys(("AM", "上午", "午前", "오전"), "a"),
    **dict.fromkeys(("PM", "下午", "午後", "오후"), "p"),
}
_HALF_DAY = re.compile(r"(?<![A-Za-z])([AaPp])(?:\.? ?[Mm])?\b\.?")
_INTERVAL_END = re.compile(r"(?:^|\s)[-–] .*\d:\d\d(.*)")  # an interval goes by its start
_BRACKETS = re.compile(r"[(\[](.*)[)\]]")
_RUN_TOGETHER = re.compile(r"^(?!.*:)(\d\d)(\d\d)(\d\d)?")
_FRACTION = re.compile(r"(\d:\d\d?:\d\d?[.,:])(\d+)")
_LETTER = r"[^\W\d_]"
_FIELD_MARK = re.compile(rf"(?<=\d)(?![A-Za-z]){_LETTER}(?!{_LETTER})")  # as in 2023年5月16日
_ZONE = re.compile(r"\s*(?:(?:UTC?|GMT)?[-+]\d\d?:?(?:\d\d)?(?![-/.\d])|[A-Za-z][\w/]*\b)")
_NO_FIELD = re.compile(
    r"(?<=\d)(?:st|nd|rd|th|T)\b|\b(?:at|T)\b|\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
    r"|(?<=\bSep)t\b",
    re.I,
)
_ORDERS = ("%Y M %d", "%d M %Y", "M %d %Y", "%d M %y", "M %d %y", "%y M %d")
_DATE_FORMS = [
    *(order.replace("M", month) for month, order in product(("%m", "%b", "%B"), _ORDERS)),
    *("%Y%m%d", "%Y %j"),
]


class Spelling(NamedTuple):
    """What the first cells of a column show of how it is written."""

    cut: int = 0  # which of _CUTS fits
    unpadded: bool = False  # milliseconds have no leading zeros: 0.5 s is .500, and .5 is 5 ms
    prefix: str = ""  # a date, with which a time of day alone is read as any stamp is


def date_readings(dates: Sequence[str]) -> dict[str, Array]:
    """Read the dates in each order that fits them all, such as "dmy" and "mdy".

    Every word is a field, in any script, so one that may mean PM leaves no reading.
    """
    fields = [" ".join(re.findall(rf"\d+|{_LETTER}+", _FIELD_MARK.sub(" ", d))) for d in dates]
    shape = fields[0].count(" "), any(map(str.isalpha, fields[0]))
    forms = (f for f in _DATE_FORMS if shape == (f.count(" "), "%b" in f.lower()))
    if not re.fullmatch(r"\d{8}|\d{4} \d{3}|\w+ \w+ \w+", fields[0]):
        return {}
    readings = (
        (re.sub("[% ]", "", form.lower()), parsed(pd.Index(fields), form)) for form in forms
    )
    return {order: days for order, days in readings if NAT not in days}


def _split_rest(before: str, after: str, lettered: bool) -> tuple[str, str, str]:
    """Sort what stands around a time of day into any date, "a" or "p" for AM or PM, and zone.

    A `lettered` time is written as 10h30m05s, so a letter that follows it belongs to it.
    """
    if lettered:
        after = re.sub(rf"^(?![AaPpZ]){_LETTER}(?!{_LETTER})", "", after)
    # Brackets after a zone hold its full name. Any others hold something that must be read.
    zoned = _ZONE.match(_HALF_DAY.sub("", after, 1))
    after = _BRACKETS.sub("" if zoned else r" \1", after)
    before = before.rstrip()
    after = after.lstrip()
    if half_day := _HALF_DAYS_BEFORE.get(before[-2:], ""):
        before = before[:-2]
    elif found := _HALF_DAY.match(after):
        half_day = found[1].lower()
        after = after[found.end() :]
    end = _INTERVAL_END.search(after)
    if end and (half_day or not _HALF_DAY.search(end[1])):  # 3:00 - 3:15 PM is left unread
        after = after[: end.start()]
    zone = found[0].strip() if (found := _ZONE.match(after)) else ""
    if zone.isalpha() and not zone.isupper():  # a month or a weekday
        zone = ""
    after = after.replace(zone, "", 1)
    if zone[-1:].isdigit():  # an offset beats the name that follows it
        after = re.sub(r"^\s*[A-Z]{2,5}\b", "", after)
    date = _NO_FIELD.sub("", f"{before} {after}")
    return re.sub(r"^[\W_]+|[\W_]+$", "", date), half_day, zone


def _with_colons(clock: str) -> str:
    """10-30-05, 103005.5 and 10:30:05:500, as ISO writes them."""
    fields = re.findall(r"\d+", _RUN_TOGETHER.sub(r"\1 \2 \3 ", clock))
    return "{}:{}:{}.{}".format(*fields, "00", "00", "00")


def _times_of_day(clocks: list[str], spelling: Spelling) -> Array:
    """Nanoseconds since midnight, which a duration or 24:00 takes beyond a day."""
    if spelling.unpadded:
        clocks = [_FRACTION.sub(lambda found: found[1] + found[2].zfill(3), c) for c in clocks]
    if spelling.cut or not re.fullmatch(r"\d+:\d\d(:\d\d(\.\d+)?)?", clocks[0]):
        clocks = [*map(_with_colons, clocks)]
    times = parsed(pd.Index([f"1970-01-01 {clock}" for clock in clocks], dtype=object), "ISO8601")
    if len(odd := np.flatnonzero(times == NAT)):
        spans = pd.Series([_with_colons(clocks[row]) for row in odd])
        spans = spans.where(spans.str.fullmatch(r"\d{1,6}:[0-5]?\d:(?:[0-5]?\d|60)\.\d+"))
        times[odd] = pd.to_timedelta(spans, errors="coerce").to_numpy("m8[ns]").view(np.int64)
    return times


def _turns(values: Sequence[float]) -> int:
    steps = np.diff(values)
    return int(min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)))


def _are_unpadded(cells: Sequence[str]) -> bool:
    """Decimals of uneven length have lost their last zeros. Milliseconds keep those, as in .120.

    Or they run one way as whole numbers, and to and fro as decimals.
    """
    fractions = [found[2] for found in map(_FRACTION.search, cells) if found]
    lengths = {*map(len, fractions)}
    nonzero = {*fractions} - {"0"}
    if len(lengths) < 2 or max(lengths) > 3 or any(f[0] == "0" for f in nonzero):
        return False
    steadier = _turns([*map(int, fractions)]) < _turns([float(f".{f}") for f in fractions])
    return steadier or any(f[-1] == "0" for f in nonzero)


def is_plain_iso(cells: Sequence[str]) -> bool:
    """Then pandas can read them straight from the bytes, which is several times as fast."""
    found = _ISO.fullmatch(cells[0])
    return bool(found and not found[1]) and not _are_unpadded(cells)


def _dated(times: Array, dates: list[str], rows: Array) -> Stamps:
    """Add each row's date to its time of day, or leave that for later if its order is open."""
    times[times > DAY] = NAT
    distinct = pd.Index(dates).unique()
    if not (readings := date_readings(distinct)):  # find the rows that are at fault
        wrong = [date for date in distinct[:1000] if not date_readings([date])]
        times[np.isin(dates, wrong)[rows]] = NAT
    elif re.match(r"\d{4}", dates[0]):
        days = readings.popitem()[1]
        return Stamps(added(times, days[distinct.get_indexer(dates)][rows]))
    return Stamps(times, pd.Categorical(dates)[rows])


def _cut(
    cells: Iterable[object], spelling: Spelling
) -> tuple[list[str], list[tuple[str, str, str]], Array]:
    """Give each cell's time of day, the distinct rests, and which of those each cell has."""
    usual, other = _CUTS[spelling.cut].fullmatch, _CUTS[1].fullmatch  # a date alone is midnight
    around: dict[tuple[str, str], int] = {}
    codes = []
    clocks = []
    for cell in cells:
        text = f"{spelling.prefix}{cell}"
        found = len(text) <= MAX_STAMP_LENGTH and (usual(text) or other(text))
        before, clock, after = found.groups("0:00") if found else ("", "99:99", "")
        codes.append(around.setdefault((before, after), len(around)))
        clocks.append(clock)
    lettered = any(map(str.isalpha, clocks[0]))
    return clocks, [_split_rest(*rest, lettered) for rest in around], np.array(codes)


def read_stamps(cells: pd.Series, spelling: Spelling, zone: str | None) -> Stamps:
    """`zone` is the user's, which settles what a name such as CST means."""
    first = _ISO.fullmatch(str(cells.iloc[0]))
    zoned = first and first[1] and not spelling.unpadded
    if zoned and NAT not in (utc := parsed(cells, "ISO8601")):
        return Stamps(utc, utc=True)
    same = slice(None)  # for each row, which of `cells` it has
    if not cells.iloc[:3].is_unique:  # dates or whole seconds: each is read once
        same, cells = pd.factorize(cells, use_na_sentinel=False)
    clocks, rests, codes = _cut(cells.tolist(), spelling)
    dates, half_days, zones = map(list, zip(*rests, strict=True))
    rows = codes[same]
    dated = not all(re.fullmatch(r"(\d{1,5} days?)?", date) for date in dates)
    if not dated and re.fullmatch(r"\d\d:\d\d[.,]\d+", clocks[0]):  # as spreadsheets shorten them
        with_hours = [f"0:{clock}" for clock in clocks]
        return Stamps(_times_of_day(with_hours, spelling)[same], period=HOUR)

    times = _times_of_day(clocks, spelling)[same]
    half_day = np.array(half_days)[rows]
    twelve = (half_day != "") & (times != NAT)
    times[twelve] = times[twelve] % (DAY // 2) + (half_day[twelve] == "p") * (DAY // 2)
    if dated:
        return _in_zones(_dated(times, dates, rows), zones, rows, zone)
    days = np.array([int(date.partition(" ")[0] or 0) for date in dates])
    times = added(times, DAY * days[rows])
    if times.max() > DAY:
        return Stamps(times, elapsed=True)
    return _in_zones(Stamps(times, period=DAY), zones, rows, zone)


def _in_zones(stamps: Stamps, names: list[str], rows: Array, zone: str | None) -> Stamps:
    if not any(names):
        return stamps
    if "/" in names[0] and names[0] in zone_names():
        return replace(stamps, zone=names[0])
    meanings = {name: zone_offsets(name, zone) for name in dict.fromkeys(names) if name}
    offsets = {name: mode(found) for name, found in meanings.items() if found}
    if zone and not offsets and min(map(len, meanings)) >= MIN_ZONE_LETTERS:
        # Such as MESZ: the user has said what it is.
        return replace(stamps, guesses=tuple(f"took {name} for {zone}" for name in meanings))
    behind = np.array([-offsets[name] if name in offsets else NAT for name in names])
    guesses = tuple(
        f"took {name} for UTC{offsets[name] / HOUR:+g} (--timezone says otherwise)"
        for name in offsets
        if len({*meanings[name]}) > 1
    )
    utc = added(stamps.nanoseconds, behind[rows])
    return replace(stamps, nanoseconds=utc, utc=True, guesses=guesses)


def find_spelling(cells: Sequence[str], prefix: str, zone: str | None) -> Spelling | None:
    """None unless one of the first few cells is a date or a time."""
    unpadded = _are_unpadded(cells)
    for cell, cut in product(cells[:3], range(len(_CUTS))):
        if len(cell) <= MAX_STAMP_LENGTH and _CUTS[cut].fullmatch(prefix + cell):
            spelling = Spelling(cut, unpadded, prefix)
            if NAT not in read_stamps(pd.Series([cell]), spelling, zone).nanoseconds:
                return spelling
    return None


def with_first_zeros(cells: pd.Series, form: str) -> pd.Series:
    """Strip the cells, and restore the zeros that a number has lost: 930 is 0930 by %H%M."""
    cells = cells.str.strip()
    if not re.fullmatch(r"(%[YymdjHIMS])+(\.%f)?", form):
        return cells
    width = len(datetime(2000, 1, 1).strftime(form.removesuffix(".%f")))
    return cells.str.replace(r"^\d+", lambda digits: digits[0].zfill(width), regex=True)


def read_as_told(cells: pd.Series, form: str) -> Stamps:
    """By a strptime format. A fraction of a second may come and go, and 24:00 is midnight."""
    other = re.sub("[.,:]%f", "", form) if "%f" in form else form.replace("%S", "%S.%f")
    times = parsed(cells, form)
    if (odd := times == NAT).any():
        times[odd] = parsed(cells[odd], other)
    if (odd := times == NAT).any() and "%H" in form:
        late = parsed(cells[odd], form.replace("%H", "24"))
        times[odd] = added(late, np.where(late % DAY == 0, DAY, NAT))
    utc = "%z" in form.lower()
    if re.search("%[djYycx]", form):
        return Stamps(times, utc=utc)
    period = DAY if re.search("%[HIX]", form) else HOUR
    return Stamps(np.where(times == NAT, NAT, times % DAY), utc=utc, period=period)
