"""What a cell of text holds, and how column names and units are compared."""

import re
import unicodedata
from enum import Enum, auto

DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?(?:-\d\d?-|/\d\d?/|\.\d\d?\.)(?:\d{4}|\d\d)"
    r"|\d\d?[ -][A-Za-z]{3,9}[ -](?:\d{4}|\d\d)|[A-Za-z]{3,9} \d\d?,? \d{4}"
)
CLOCK = r"\d\d?:\d\d(?::\d\d)?(?:[.,:]\d+)?(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|[+-]\d\d:?\d\d))?"
# Wider than what can be parsed: "1,234.5" or "(2.5)" must be refused, not taken for a label.
_NUMBER = re.compile(r"[-+−($€£]{0,2}[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?[-%)]?")
MISSING = frozenset(
    {"", "-", "--", "?", "na", "n/a", "nan", "-nan", "null", "none", "nat", "inf", "-inf", "+inf"}
    | {"infinity", "-infinity", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
)
_UNIT = re.compile(
    r"[\[(].*[\])]|\S*[/^%°‰²³·]\S*|-|units?|text|counts?|dates?|time|days?|years?|seconds?|secs?"
    r"|min|h|deg ?[CF]?|rad|rpm|psi|ppm|dB|kn|kts?|knots|ft|in|lbf?|micro-?strain|strain|[uµμ][eεs]"
    r"|usd|eur|pcs|[nuµμmckM]?(?:m|g|s|t|l|N|Nm|Pa|V|A|W|J|K|C|Hz|bar)|(?:мк|[мксМ])?(?:м|г|с|Н|Па|В)",
    re.IGNORECASE,
)
_TITLE = re.compile(r"(.*?\S)\s*(?:\[(.*)\]|\((.*)\)|,\s+(\S+))")
_MICROSTRAIN = {"um/m", "ue", "uε", "ustrain", "microstrain", "мкм/м"}


class Kind(Enum):
    MISSING = auto()
    NUMBER = auto()
    DATE = auto()
    CLOCK = auto()
    STAMP = auto()  # a date with a time of day
    TEXT = auto()


_PATTERNS = {
    Kind.DATE: re.compile(DATE),
    Kind.NUMBER: _NUMBER,
    Kind.CLOCK: re.compile(CLOCK),
    Kind.STAMP: re.compile(rf"(?:{DATE})[ T,_]+{CLOCK}"),
}


def kind_of(cell: str) -> Kind:
    if cell.lower() in MISSING:
        return Kind.MISSING
    return next((kind for kind, form in _PATTERNS.items() if form.fullmatch(cell)), Kind.TEXT)


def is_unit(cell: str) -> bool:
    return cell == "-" or (cell.lower() not in MISSING and bool(_UNIT.fullmatch(cell)))


def name_and_unit(title: str) -> tuple[str, str]:
    """Split "bow [kN]", "bow (kN)" or "bow, kN"."""
    match = _TITLE.fullmatch(title)
    if not match:
        return title, ""
    unit = next(part for part in match.groups()[1:] if part is not None).strip()
    return match[1], "" if unit == "-" else unit


def titled(name: str, unit: str) -> str:
    unit = unit.strip("[]() ")
    return f"{name} [{unit}]" if unit not in ("", "-") else name


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def units_clash(a: str, b: str) -> bool:
    """Whether both are stated and differ by more than their spelling."""
    if len(a) > 1 and a[1:] == b[1:] and {a[0], b[0]} == {"m", "M"}:  # milli is not mega
        return True
    plain = {folded(unit).replace("μ", "u").replace("^", "").replace(" ", "") for unit in (a, b)}
    return bool(a and b) and len(plain) > 1 and not plain <= _MICROSTRAIN
