"""How names and numbers are written for people."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # `status` words its alarms without waiting for pandas
    import pandas as pd

    from fcmsim.common.study import Study

AXES = ["algorithm", "K", "m", "stop", "tol", "solver", "start"]  # in the order that people read
MEASURES = {
    "iterations": "iterations",
    "objective": "objective",
    "success": "success",
    "ari": "ARI",
    "time": "time",
}

MIN_PLAIN, MAX_PLAIN = 1e-4, 1e7  # beyond these, a number is shorter with an exponent

_NAME_AND_UNIT = re.compile(
    r"(.*?\S)\s*(?:\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\)|,\s+(\S+))", re.DOTALL
)
_INDEX = re.compile(r"\d+(?:, ?\d+)*")  # of an array, as in "Strain(2)"
_TITLES = {"method1": "Method 1", "method2": "Method 2"}


def word(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else _TITLES.get(str(value), str(value))


def name_and_unit(title: str) -> tuple[str, str]:
    """Split "bow [kN]", "bow (kN)" or "bow, kN". An index in brackets belongs to the name."""
    match = _NAME_AND_UNIT.fullmatch(title)
    if not match:
        return title, ""
    unit = next(part for part in match.groups()[1:] if part is not None).strip()
    if _INDEX.fullmatch(unit):
        return title, ""
    if ": " in unit:  # a note, as in "Temp, °C (S/N: 1)"
        return name_and_unit(match[1])
    return match[1], "" if unit == "-" else unit


def digits(value: float, count: int = 3) -> str:
    """So many significant digits, with no exponent unless the number is far from 1."""
    if math.isnan(value):
        return ""
    if not value or not MIN_PLAIN <= abs(value) < MAX_PLAIN:
        return f"{value:.{count}g}"
    return f"{value:.{max(0, count - 1 - math.floor(math.log10(abs(value))))}f}"


def duration(seconds: float) -> str:
    for unit, size, least in (("days", 86_400, 3), ("h", 3600, 2), ("min", 60, 2)):
        if seconds >= least * size:
            return f"{seconds / size:,.1f} {unit}".replace(".0 ", " ")
    return f"{seconds:.3g} s"


def run_time(seconds: float, sign: str = "", half: float = math.nan) -> str:
    """In the unit that suits it, with the `half` width of its interval if that is known."""
    if math.isnan(seconds):
        return ""
    units = ((1, "s"), (1e-3, "ms"))
    size, unit = next((unit for unit in units if abs(seconds) >= unit[0]), (1e-6, "µs"))
    margin = "" if math.isnan(half) else f" ± {digits(half / size, 2)}"
    return f"{sign if seconds > 0 else ''}{digits(seconds / size)}{margin} {unit}"


def joined(names: Sequence[str]) -> str:
    """Names that have commas of their own are parted by more than a comma."""
    if len(names) < 3 or any(", " in name for name in names):
        return " and ".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def extent(counts: Iterable[int]) -> str:
    """The least to the greatest, or one count if all are equal."""
    ordered = sorted(set(counts))
    del ordered[1:-1]
    return " to ".join(f"{count:,}" for count in ordered)


def varying(table: "pd.DataFrame", axes: Sequence[str]) -> list[str]:
    return [axis for axis in axes if axis in table and table[axis].nunique() > 1]


def setting(row: Mapping[str, Any], axes: Sequence[str]) -> str:
    named = {"dataset", "start", "solver", "algorithm"}
    return ", ".join(word(row[a]) if a in named else f"{a} = {word(row[a])}" for a in axes)


def label(number: float, name: object = None) -> str:
    """Of a cluster, in a table."""
    if not number:
        return "noise"
    return f"{number:g} {name}" if isinstance(name, str) else f"{number:g}"


def percent(share: Any) -> str:
    import pandas as pd

    return "<0.1%" if 0 < share < 0.0005 else "" if pd.isna(share) else f"{share:.1%}"


def cluster_names(study: "Study") -> dict[int, str]:
    """What figures and prose call each cluster, by its number."""
    rows = study.tables.get("clusters", study.summary).to_dict("records")
    return {
        row["cluster"]: row.get("name")
        or (f"cluster {row['cluster']}" if row["cluster"] else "noise")
        for row in rows
    }
