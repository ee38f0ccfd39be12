"""How names and numbers are written for people."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

_TITLES = {"method1": "Method 1", "method2": "Method 2"}


def word(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else _TITLES.get(str(value), str(value))


def digits(value: float, count: int = 3) -> str:
    """So many significant digits, with no exponent unless the number is far from 1."""
    if math.isnan(value):
        return ""
    if not value or not 1e-4 <= abs(value) < 1e7:
        return f"{value:.{count}g}"
    return f"{value:.{max(0, count - 1 - math.floor(math.log10(abs(value))))}f}"


def varying(table: pd.DataFrame, axes: Sequence[str]) -> list[str]:
    return [axis for axis in axes if axis in table and table[axis].nunique() > 1]


def setting(row: Mapping[str, Any], axes: Sequence[str]) -> str:
    named = {"start", "solver", "algorithm"}
    return ", ".join(word(row[a]) if a in named else f"{a} = {word(row[a])}" for a in axes)
