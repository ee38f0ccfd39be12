"""A sheet taken as a table: a sample to a row, its columns sorted into features and labels."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, listing, plural
from fcmsim.data.readers.cells import folded, is_unit
from fcmsim.data.readers.sheet import Sheet
from fcmsim.data.roles import is_label, time_unit

_MEASURE = re.compile(r"[-+]?\d+(?:[.,]\d+[dD][-+]\d+|(?:[.,]\d+ ?| )([^\d\s]\S*))")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|mean|average|итого:?|всего:?")


@dataclass(frozen=True)
class Table:
    values: Array
    features: list[str]
    labels: pd.DataFrame
    weights: Array | None
    remarks: list[str]
    guessed: list[str]  # numeric columns that were taken as labels unasked


def _without_totals(sheet: Sheet) -> Sheet:
    """Drop the last rows if they are labelled as totals or averages, and their numbers agree."""
    for title in sheet.words:
        cells = [str(cell) for cell in sheet.frame[title].iloc[-50:]]
        count = len(list(takewhile(_TOTAL.fullmatch, map(folded, reversed(cells)))))
        if not 0 < count < len(cells):
            continue
        numbers = sheet.frame.select_dtypes("number")
        above, last = numbers.iloc[:-count], numbers.iloc[-count:].to_numpy(float, na_value=np.nan)
        agree = np.isclose(last, above.sum(), 0.01) | np.isclose(last, above.mean(), 0.01)
        if (2 * agree.sum(axis=1) >= np.isfinite(last).sum(axis=1)).all():
            remarks = [*sheet.remarks, f"left out, at the end: {listing(cells[-count:])}"]
            return replace(sheet, frame=sheet.frame.iloc[:-count], remarks=remarks)
    return sheet


def _check_labels(sheet: Sheet, titles: Iterable[str]) -> None:
    """Numbers in a form that we cannot read must not pass for labels."""
    for title in titles:
        cells = [str(cell).strip() for cell in sheet.frame[title].iloc[:50]]
        found = [_MEASURE.fullmatch(cell) for cell in cells]
        if all(match and (not match[1] or is_unit(match[1])) for match in found):
            raise InputError(
                f"{sheet.place(0, title)}: {cells[0]!r} is not a plain number. Put any unit in "
                "the header, or make the column a label with --exclude."
            )


def _finite(sheet: Sheet, titles: list[str], missing: Sequence[str]) -> Array:
    frame = sheet.frame[titles]
    if missing or any(dtype.kind not in "iuf" for dtype in frame.dtypes):
        advice = " If the column holds labels, --exclude it."
        values = np.column_stack([sheet.numbers(title, missing, advice) for title in titles])
    else:
        values = frame.to_numpy(float, na_value=np.nan)
    if not (finite := np.isfinite(values)).all():
        row, column = np.unravel_index(finite.argmin(), values.shape)
        what = "infinite" if np.isinf(values[row, column]) else "missing"
        raise InputError(
            f"{sheet.place(int(row), titles[column])}: the value is {what}. "
            "Mend or remove the row, or leave the column out with --exclude."
        )
    return values


def table_of(
    sheet: Sheet,
    columns: Sequence[str] = (),
    exclude: Sequence[str] = (),
    weights: str | None = None,
    missing: Sequence[str] = (),
) -> Table:
    """`columns` names the features. Otherwise they are the numeric columns that are no labels."""
    sheet = _without_totals(sheet)
    frame, remarks = sheet.frame, list(sheet.remarks)
    weight = [sheet.find(weights)] if weights else []
    aside = {*map(sheet.find, exclude), *weight}
    empty = set(frame.columns[frame.isna().all()])
    if columns:
        features = [
            title for title in dict.fromkeys(map(sheet.find, columns)) if title not in aside
        ]
    else:
        _check_labels(sheet, sorted(sheet.words - aside))
        unfit = aside | sheet.words | empty
        first = frame.columns[0]
        if first == "column1" and sheet.how.get("header") and frame[first].dtype.kind == "i":
            unfit |= {first} if frame[first].is_unique else set()  # an index that pandas wrote
        if "first_sample" in frame:  # written by `spectra`
            unfit |= {"time", "rms"}
        numeric = [title for title in frame if title not in unfit]
        features = [title for title in numeric if not is_label(title, frame[title])] or numeric
    used = {*features}
    guessed = [] if columns else [t for t in numeric if t not in used]
    if not features:
        raise InputError(f"{sheet.name} has no column of numbers left to cluster.")

    labels = frame[[title for title in frame if title not in used and title not in empty]]
    if labels.shape[1]:
        remarks.append(f"kept as labels: {listing(labels.columns)}")
    if "separator" in sheet.how and any(
        labels[title].astype(str).str.contains("\n").any() for title in sheet.words & {*labels}
    ):
        remarks.append("a quoted label runs over several lines, so look for a stray quote")
    if empty:
        remarks.append(f"left out {plural(len(empty), 'empty column')} ({listing(sorted(empty))})")
    given = _finite(sheet, weight, missing)[:, 0] if weight else None
    if given is not None and given.min() < 0:
        raise InputError(f"{sheet.place(int(given.argmin()), weight[0])}: a weight is negative.")
    values = _finite(sheet, features, missing)
    return Table(values, features, labels.reset_index(drop=True), given, remarks, guessed)


def looks_like_record(table: Table) -> bool:
    """Many rows and few columns, with a time column or neighbours that resemble each other."""
    rows, columns = table.values.shape
    if rows < 1000 or "first_sample" in table.labels:
        return False
    if any(time_unit(title) is not None for title in table.labels):
        return True
    x = table.values[:10_000, 0] / (np.abs(table.values[:10_000, 0]).max() or 1)
    return bool(columns <= 16 and np.diff(x).var() < 0.02 * x.var())
