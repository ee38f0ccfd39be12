"""A sheet taken as a table: a sample to a row, its columns sorted into features and labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, listing, plural
from fcmsim.files.cells import folded
from fcmsim.files.roles import is_label, time_unit
from fcmsim.files.sheet import Sheet

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|mean|average|итого:?|всего:?")


@dataclass(frozen=True)
class Table:
    values: Array
    features: list[str]
    labels: pd.DataFrame
    weights: Array | None
    remarks: list[str]


def _without_total(sheet: Sheet) -> Sheet:
    last = sheet.frame.iloc[-1]
    for title in sheet.words:
        totals = sheet.frame[title].iloc[-50:].map(lambda cell: _TOTAL.fullmatch(folded(str(cell))))
        if totals.iloc[-1] and totals.count() == 1 and len(totals) > 1:
            remarks = [*sheet.remarks, f"left out the last row, {last[title]!r}"]
            return replace(sheet, frame=sheet.frame.iloc[:-1], remarks=remarks)
    return sheet


def _finite(sheet: Sheet, titles: list[str], missing: Sequence[str]) -> Array:
    frame = sheet.frame[titles]
    if missing or any(dtype.kind not in "iuf" for dtype in frame.dtypes):
        values = np.column_stack([sheet.numbers(title, missing) for title in titles])
    else:
        values = frame.to_numpy(float, na_value=np.nan)
    if not (finite := np.isfinite(values)).all():
        row, column = np.unravel_index(finite.argmin(), values.shape)
        what = "infinite" if np.isinf(values[row, column]) else "missing (empty or NaN)"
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
    sheet = _without_total(sheet)
    frame, remarks = sheet.frame, list(sheet.remarks)
    weight = [sheet.find(weights)] if weights else []
    aside = {*map(sheet.find, exclude), *weight}
    empty = set(frame.columns[frame.isna().all()])
    if columns:
        features = [
            title for title in dict.fromkeys(map(sheet.find, columns)) if title not in aside
        ]
    else:
        unfit = aside | sheet.words | empty
        if "first_sample" in frame:  # written by `spectra`
            unfit |= {"time", "rms"}
        numeric = [title for title in frame if title not in unfit]
        features = [title for title in numeric if not is_label(title, frame[title])] or numeric
    if not features:
        raise InputError(f"{sheet.name} has no column of numbers left to cluster.")

    used = {*features}
    labels = frame[[title for title in frame if title not in used and title not in empty]]
    if labels.shape[1]:
        remarks.append(f"kept as labels: {listing(labels.columns)}")
    if empty:
        remarks.append(f"left out {plural(len(empty), 'empty column')} ({listing(sorted(empty))})")
    given = _finite(sheet, weight, missing)[:, 0] if weight else None
    if given is not None and given.min() < 0:
        raise InputError(f"{sheet.place(int(given.argmin()), weight[0])}: a weight is negative.")
    values = _finite(sheet, features, missing)
    return Table(values, features, labels.reset_index(drop=True), given, remarks)


def looks_like_record(table: Table) -> bool:
    """Many rows and few columns, with a time column or neighbours that resemble each other."""
    rows, columns = table.values.shape
    if rows < 1000 or "first_sample" in table.labels:
        return False
    if any(time_unit(title) is not None for title in table.labels):
        return True
    x = table.values[:10_000, 0] / (np.abs(table.values[:10_000, 0]).max() or 1)
    return bool(columns <= 16 and np.diff(x).var() < 0.02 * x.var())
