"""Turn categories into columns of 0 and 1, one for each level, and weigh them.

A center's coordinate in such a column is the level's share in the cluster, so a center keeps all
levels and not just the commonest.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError
from fcmsim.tables.scaling import moments

MAX_LEVELS = 200  # of one category; a column with more names its rows, and costs a feature for each

Levels = dict[str, list[str]]  # of each category, in the order of their indicators


def _plain(cell: object) -> str:
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).split())
    return re.sub(r"^(-?\d+)[.,]0*$", r"\1", text)


def as_levels(column: pd.Series, missing: Sequence[str] = ()) -> pd.Categorical:
    """A level is its text, whatever its spacing, letter case or encoding of accents.

    It is spelled as most of its cells are. The code 7.0 is 7. Letter case does count where it is
    all that tells the levels apart, as in the genotypes AA, Aa and aa.
    """
    codes, cells = pd.factorize(column)
    marks = {*missing} - {"none"}
    texts = ["" if text in marks else text for text in map(_plain, cells)]
    spelled, places = np.unique(np.array(texts, object), return_inverse=True)
    counts = np.bincount(places[codes[codes >= 0]])  # the rows of each spelling
    rarest_first = [text for text in spelled[counts.argsort(kind="stable")] if text]
    spellings = {text.casefold(): text for text in rarest_first}
    levels = sorted(
        spellings.values() if len(spellings) > 1 else rarest_first, key=_in_natural_order
    )
    return pd.Categorical.from_codes(_places(texts, levels)[codes], pd.Index(levels, dtype=str))


def _places(texts: Iterable[str], levels: Sequence[str]) -> Array:
    """Of each text among the levels, or −1. A last −1 is there for the code of an empty cell."""
    fold = str.casefold if len({*map(str.casefold, levels)}) == len(levels) else str
    place = {fold(level): i for i, level in enumerate(levels)}
    return np.array([*(place.get(fold(text), -1) for text in texts), -1])


def _level_numbers(column: pd.Series, levels: Sequence[str]) -> Array:
    cells = column.astype("category").cat
    return np.asarray(_places(cells.categories, levels)[cells.codes])


def _in_natural_order(level: str) -> tuple[str, str]:
    """Size 9 comes before size 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), level.casefold()), level


def find_levels(categories: pd.DataFrame) -> Levels:
    levels = {str(title): [*as_levels(column).categories] for title, column in categories.items()}
    for title, own in levels.items():
        if not own:
            raise InputError(f"The column {title} is empty. Take it out of --categories.")
        if len(own) > MAX_LEVELS:
            raise InputError(
                f"The column {title} has {len(own):,} levels, and a category may have "
                f"{MAX_LEVELS}. Group its levels, or take it out of --categories."
            )
    return levels


def indicator_names(levels: Levels) -> list[str]:
    return [f"{title} = {level}" for title, own in levels.items() for level in own]


def with_indicators(
    measured: Array, categories: pd.DataFrame, levels: Levels, takes_holes: bool = True
) -> Array:
    """Put a column for each level beside the measurements. An empty cell is a hole.

    So is a level that is not among the `levels`. For an algorithm that takes no holes, such a
    level is all zeros, and so as far from one known level as from the next.
    """
    parts = [measured]
    for title, own in levels.items():
        numbers = _level_numbers(categories[title], own)
        part = np.eye(len(own) + 1, len(own)).take(numbers, axis=0)  # the last row is for −1
        part[numbers < 0 if takes_holes else categories[title].isna()] = np.nan
        parts.append(part)
    return np.hstack(parts)


def is_new_level(column: pd.Series, levels: Sequence[str]) -> Array:
    return np.asarray(column.notna() & (_level_numbers(column, levels) < 0))


def level_distance(deviations: Sequence[float] | Array) -> float:
    """Between two rows that differ in one category alone, by the `deviations` of `balanced`."""
    return float(np.sqrt(2) / deviations[-1])


def balanced(X: Array, weights: Array | None, levels: Levels) -> list[float]:
    """Give each column's divisor, so that the average category varies as the average measurement.

    X has the measurements, which stay as they are, and then the indicators. A category's variance
    is 1 − Σ share². The ratio of the variances is the λ that clustMixType gives k-prototypes, but
    two levels differ in two indicators, and so lie 2λ apart where k-prototypes charges λ.
    """
    count = sum(map(len, levels.values()))
    variances = moments(X, weights)[1] ** 2
    measured = variances[:-count]
    usual = measured.mean() if measured.any() else 1
    deviation = float(np.sqrt((variances[-count:].sum() / len(levels) or 1) / usual))
    return [1.0] * len(measured) + [deviation] * count
