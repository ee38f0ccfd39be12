"""Read what a cell of text holds, numbers in any spelling too, and compare names and units.

pandas has already read the plain numbers, so only the cells that it left as text come here.
"""

import fnmatch
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import islice

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.common.words import name_and_unit

MISSING = frozenset(
    {"", "-", "--", "?", "na", "n/a", "nan", "-nan", "null", "none", "nat", "inf", "-inf", "+inf"}
    | {"infinity", "-infinity", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
    | {"#spill!", "#calc!", "<na>", "#н/д", "#дел/0!", "#знач!", "#nv", "#wert!", "—", "–", "."}
)
MIN_GROUPED = 3  # cells such as 1,250 among numbers such as 1.3; fewer are slips of the hand
MIN_LONG_CODE = 6  # characters
MIN_LIST_SHARE = 0.1  # of a column's cells; fewer lists are typing errors
MAX_LIST = 200  # characters of a cell, which tell a list; on more the pattern is slow
JUDGED_CELLS = 200  # at the top of a column, which tell words from numbers

_GAP = "[ '’\u00a0\u2009\u202f]"
# The look of a date or a time of day, which tells data from a header. `times/` reads them.
_TIME = re.compile(
    r"(?:\d{1,4}([-/.])(?:\d\d?|[A-Za-z]{3,9})\1\d{1,4}|\d\d? [A-Za-z]{3,9} \d{2,4}"
    r"|[A-Za-z]{3,9} \d\d?,? \d{4})(?:[ T,_:]+\d[^;|\t]*)?|(?:\d+ days?,? )?\d+:\d\d[^;|\t]*"
)
_LIST = re.compile(r"[-+.,\d]*\d(?:(?:[;|]|, ?| )[-+.\d]*\d)+[;|,]?|\d+[;|,]|\d+(?:\.\d+){2,}")
_GROUPED = re.compile(
    r"[-+]?(?:\d{1,3}([., ])(?:\d\d\d?\1)*\d{3}(?!\1)|\d+)(?:[.,]\d+)?|[^,]*,\d+\.\d+"
)
_IN_THREES = rf"[-+]?[1-9]\d{{0,2}}(?:(?:{_GAP}\d{{3}})+|(?:,\d\d)*(?:,\d{{3}})+)(?:\.\d*)?"
_UNIT = re.compile(
    r"[\[(].*[\])]|\S*[/^%°‰²³·]\S*|-|units?|text|counts?|dates?|time|days?|years?|seconds?|secs?"
    r"|min|h|deg ?[CFT]?|hPa|[mu]sec|hrs?|yr|mo|dy|mn"
    r"|rad|rpm|psi|ppm|dB|kn|kts?|knots|ft|in|lbf?|micro-?strain|strain|[uµμ][eεs]"
    r"|usd|eur|pcs|volts?|amps?|amperes?|TS|RN"
    r"|[nuµμmckM]?(?:m|g|s|t|l|N|Nm|Pa|V|A|W|J|K|C|Hz|bar)|(?:мк|[мксМ])?(?:м|г|с|Н|Па|В)",
    re.IGNORECASE,
)
SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "с", "сек"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds", "мс"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds", "мкс"), 1e-6),
    **dict.fromkeys(("min", "mins", "minute", "minutes", "мин"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours", "ч"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
    **dict.fromkeys(("ns", "nsec", "nanos", "nanoseconds"), 1e-9),
}
# Of a name or a line that may give a record's rate or step. It only serves a message.
MAY_STATE_RATE = re.compile(
    r"rate|freq|hz|sampl|interval|period|step|delta|(?<![a-z])(fs|sr|dt)", re.I
)
_MICROSTRAIN = {"um/m", "ue", "uε", "ustrain", "microstrain", "мкм/м"}
# Unicode knows the currency signs. Money in letters needs names, for "AB 12" is a label.
_CURRENCIES = "".join(c for c in map(chr, range(0x2100)) if unicodedata.category(c) == "Sc")
_SYMBOL = (
    rf"[A-Z]{{0,3}}[{_CURRENCIES}￥]|[%‰]|kr\.?|zł|Kč|Rs\.?|руб\.?"
    "|USD|EUR|GBP|CHF|JPY|CNY|INR|RUB|BRL|CAD|AUD|NOK|SEK|DKK|PLN"
    r"|(?<=[.,]\d\d )[A-Z]{3}"  # any other code, after cents
)
# Wider than what can be read: "1,23.5" must be refused, not taken for a label.
NUMBER = re.compile(
    rf"(?P<open>[-+−(]?) ?(?:(?P<before>{_SYMBOL})\s*)?(?P<inner>[-+−(]?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,]|{_GAP}(?=\d))*(?:[eE][-+]?\d+)?)"
    rf"(?P<close>[-)]?)(?:\s?(?P<after>{_SYMBOL})\)?)?"
)
BOUND = re.compile(r"^\s*[<>≤≥]=?\s*(?=[-+.,]?\d)")  # of a measurement beyond a method's range
# A lower-case letter after a short number is more likely its unit.
_CODE = re.compile(r"[A-Za-z][-\w/. ]*\d\w*|\d+[-/]?[A-Z][-A-Z\d]*|\d{7,}\w+")
_NO_MONEY = re.compile(rf"(?:{_SYMBOL})\s*[-–—]|[-–—]\s*(?:{_SYMBOL})")  # an accountant's zero


def _plain_and_symbol(cell: str) -> tuple[str, str]:
    """ "($1,200)" gives "-1,200" and "$". A cell that is no such number is left as it is."""
    if not (found := NUMBER.fullmatch(BOUND.sub("", cell))):
        return "0" if _NO_MONEY.fullmatch(cell) else cell, ""
    signs = found["open"] + found["inner"] + found["close"].strip(")")
    if len(signs) > 1 or cell.count("(") != cell.count(")"):
        return cell, ""
    symbol = (found["before"] or "") + (found["after"] or "")
    return "-" * (signs not in ("", "+")) + found["digits"], symbol


def _without_symbols(text: pd.Series) -> pd.Series:
    """€5 among dollars keeps its symbol, and so stays a word. A plain 5 is five dollars."""
    parts = pd.DataFrame(map(_plain_and_symbol, text), text.index, ["plain", "symbol"])
    symbols = parts["symbol"][parts["symbol"] != ""]
    return parts["plain"].where(parts["symbol"].isin(["", *symbols.mode()[:1]]), text)


def _ungrouped(text: pd.Series) -> pd.Series:
    """Take the marks out of grouped digits, such as 1,234.5 and 1 234.5."""
    grouped = text.str.fullmatch(_IN_THREES)
    if grouped.sum() < MIN_GROUPED and text[~grouped].str.contains(".", regex=False).any():
        grouped &= ~text.str.fullmatch(r"[-+]?\d+,\d+")
    return text.mask(grouped, text[grouped].str.replace(f"{_GAP}|,", "", regex=True))


def to_numbers(column: pd.Series, decimal: str, missing: Sequence[str]) -> tuple[Array, Array]:
    """A column's numbers, and which of its cells are neither numbers nor missing."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan), np.zeros(len(column), bool)
    cells = column.astype(object).reset_index(drop=True)
    parsed = cells.map(type).isin([float, int]).to_numpy()  # by the chunks that held no word
    values = np.full(len(cells), np.nan)
    values[parsed] = cells[parsed]
    text = cells[~parsed].fillna("").astype(str).str.strip()
    filled = ~text.str.lower().isin(MISSING | {mark.lower() for mark in missing})
    plain = text.copy()
    if (adorned := filled & ~text.str.fullmatch(r"-?[\d.,]*")).any():
        plain[adorned] = _without_symbols(text[adorned])
    if decimal == ",":
        plain = plain.str.translate(str.maketrans(",.", ".,"))
    values[~parsed] = pd.to_numeric(_ungrouped(plain), errors="coerce")
    words, percent = np.zeros((2, len(cells)), bool)
    words[~parsed] = filled
    percent[~parsed] = text.str.contains("%")
    bare = ~percent & (np.abs(values) > 0)
    if percent.any() and bare.any():  # 0.5 may be 50% or 0.5%, so the fewer are refused
        values[min(percent, bare, key=np.count_nonzero)] = np.nan
        words |= bare
    return values, words & np.isnan(values)


def has_bounds(column: pd.Series) -> bool:
    return column.dtype.kind == "O" and bool(column.astype(str).str.match(BOUND).any())


def _are_codes(words: pd.Series, numbers: Array) -> bool:
    """Whether some words among whole numbers are codes with letters, and no slips of the hand."""
    codes = set(words)
    several_or_long = len(codes) > 1 or any(len(code) >= MIN_LONG_CODE for code in codes)
    return several_or_long and all(map(_CODE.fullmatch, codes)) and not (numbers % 1 > 0).any()


def holds_words(column: pd.Series, decimal: str = ".", missing: Sequence[str] = ()) -> bool:
    """Whether a column is text: by most of its first filled cells, or by codes among its numbers.

    One without any plain number is text too: <18 and >65 are the names of classes.
    """
    marks = MISSING | {mark.lower() for mark in missing}
    cells = (str(cell).strip() for cell in column.dropna())
    first = [*islice((cell for cell in cells if cell.lower() not in marks), JUDGED_CELLS)]
    seen = Counter(map(cell_kind, first))
    if are_lists(seen) or 2 * (seen[Kind.NUMBER] + seen[Kind.BOUND]) < len(first):
        return True
    values, words = to_numbers(column, decimal, missing)
    text = column.astype(str).str.strip()
    no_plain_number = text[~np.isnan(values)].str.match(BOUND).all()
    return bool(first and no_plain_number) or _are_codes(text[words], values)


class Kind(Enum):
    MISSING = auto()
    NUMBER = auto()
    BOUND = auto()  # such as <0.01
    TIME = auto()
    LIST = auto()  # of numbers, as in 3;17;4
    TEXT = auto()


@lru_cache(maxsize=1 << 16)  # the first lines of a file are looked at several times
def cell_kind(cell: str) -> Kind:
    if cell.lower() in MISSING:
        return Kind.MISSING
    if _TIME.fullmatch(cell):
        return Kind.TIME
    if _LIST.fullmatch(cell[:MAX_LIST]) and not _GROUPED.fullmatch(cell):
        return Kind.LIST
    if NUMBER.fullmatch(BOUND.sub("", cell)):
        return Kind.BOUND if BOUND.match(cell) else Kind.NUMBER
    return Kind.NUMBER if _NO_MONEY.fullmatch(cell) else Kind.TEXT


def are_lists(seen: Counter[Kind]) -> bool:
    """Whether a column with these kinds of cells holds lists, some of them of a single number."""
    return seen[Kind.LIST] > max(1, MIN_LIST_SHARE * seen.total())


def is_unit(cell: str) -> bool:
    return cell == "-" or (cell.lower() not in MISSING and bool(_UNIT.fullmatch(cell)))


def titled(name: str, unit: str) -> str:
    unit = unit.strip()
    if unit[:1] + unit[-1:] in ("[]", "()"):
        unit = unit[1:-1].strip()
    return f"{name} [{unit}]" if unit not in ("", "-", "1") else name


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def bare_name(title: str) -> str:
    """A title as it is compared: without its unit, and regardless of case."""
    return folded(name_and_unit(title)[0])


def _spelled(title: str) -> tuple[str, str]:
    return folded(title), bare_name(title)


def by_spelling(titles: Iterable[str]) -> dict[str, list[str]]:
    """Index some titles regardless of case, both with their units and without."""
    index = defaultdict(list)
    for title in titles:
        for spelling in {*_spelled(title)}:
            index[spelling].append(title)
    return index


def named_by(index: dict[str, list[str]], name: str) -> list[str]:
    """Look up the titles that a name stands for.

    Its own brackets are taken for a unit only if nothing matches with them, so that
    "Strain (mid)" does not find "Strain (bow)".
    """
    return index[folded(name)] or index[bare_name(name)]


def among(titles: Iterable[str], names: Iterable[str]) -> set[str]:
    """Find the titles that some names stand for, regardless of case and unit."""
    index = by_spelling(titles)
    return {title for name in names for title in named_by(index, name)}


def is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def matching(titles: Collection[str], names: Collection[str]) -> list[str]:
    """As `among`, in order, where * in a name stands for any text and ? for any character."""
    found = among(titles, names)
    for name in filter(is_pattern, names):
        index = by_spelling(titles)
        whole, bare = (fnmatch.filter(index, form.replace("[", "[[]")) for form in _spelled(name))
        found.update(*map(index.__getitem__, whole or bare))
    return [title for title in titles if title in found]


def units_clash(a: str, b: str) -> bool:
    """Whether both are stated and differ by more than their spelling."""
    if len(a) > 1 and a[1:] == b[1:] and {a[0], b[0]} == {"m", "M"}:  # milli is not mega
        return True
    plain = {folded(unit).replace("μ", "u").replace("^", "").replace(" ", "") for unit in (a, b)}
    return bool(a and b) and len(plain) > 1 and not plain <= _MICROSTRAIN
