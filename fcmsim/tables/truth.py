"""Find each sample's true class for `--truth`: in a column, a file or an array."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, plural
from fcmsim.common.context import Context
from fcmsim.common.decoding import detect_encoding
from fcmsim.common.values import InMemory
from fcmsim.core.settings import MAX_K
from fcmsim.io.cells import among
from fcmsim.io.inputs import BY_SUFFIX, whole_sheet
from fcmsim.io.sheet import Reading
from fcmsim.io.source import opened
from fcmsim.tables.dataset import Dataset
from fcmsim.tables.settings import Data

_NO_CLASS = {"", "?", "na", "n/a", "nan", "#n/a"}
_PARTITION_HEAD = re.compile(r"\AVQ PARTITIONING.*?^-{4,}\s*", re.DOTALL | re.MULTILINE)  # of .pa
_WITH_NOISE = re.compile(r"\.labels\d+(\.gz)?$")  # in Gagolewski's suites, where 0 is noise


def _given_classes(data: Dataset, truth: Any, table: Any) -> Array:
    """Classes that were passed in Python: a Series goes by its index, if the table has the same."""
    indexed = isinstance(truth, pd.Series) and isinstance(table, pd.DataFrame)
    if indexed and truth.index.is_unique and table.index.isin(truth.index).all():
        truth = truth.loc[table.index]
    values = np.asarray(truth)
    if data.rows is not None and table is not None and values.shape == (len(table),):
        return values[data.rows]  # some were left out
    if values.shape != (len(data.X),):
        raise InputError(f"truth must hold one class for each of the {len(data.X):,} samples.")
    return values


def _cells(path: Path, context: Context) -> pd.DataFrame:
    """A row for each line. A label may hold spaces, so they do not part cells."""
    with opened(path, context.sizes.get(path)) as source:
        if source.suffix in BY_SUFFIX:
            return whole_sheet(path, Reading(False), context).frame
        content = source.stream.read()
    text = content.decode(detect_encoding(path.name, content), "replace")
    lines = _PARTITION_HEAD.sub("", text.lstrip("\ufeff")).rstrip().splitlines()
    lines = [line for line in lines if not line.startswith(("#", "%")) or line == "#N/A"]
    rows = [[cell.strip(' "') for cell in re.split("[,;\t]", line)] for line in lines]
    return pd.DataFrame(rows)


def _without(values: pd.Series, marks: set[str]) -> pd.Series:
    return values.mask(values.astype(str).str.strip().str.lower().isin(marks))


def _as_numbers(values: pd.Series) -> pd.Series:
    """So that 1 and 1.0 are one class, and 10 comes after 2."""
    try:
        return pd.to_numeric(_without(values, _NO_CLASS)).convert_dtypes()
    except ValueError:
        return values


def _by_name(cells: pd.DataFrame, data: Dataset, path: Path) -> pd.Series:
    """Two columns are a sample's name and its label. Names are the data's, or count the rows."""
    names = _as_numbers(cells.iloc[:, 0])
    labels = cells.iloc[:, -1].set_axis(names)
    if cells.shape[1] == 2 and names.is_unique:
        for _, column in data.labels.items():
            if (theirs := _as_numbers(column.astype(str))).is_unique and theirs.isin(names).all():
                return labels.loc[theirs]
        if names.dtype.kind == "i" and (names.diff().dropna() == 1).all():
            return labels
    raise InputError(
        f"{path} has {cells.shape[1]} columns. A file of labels has one, or two of which the "
        "first names the samples as a column of the data does."
    )


def _in_a_file(path: Path, data: Dataset, context: Context) -> pd.Series:
    """Read a label to a line, in the order of the samples.

    A list of words does not show whether its first line is a title, so counting settles that.
    """
    cells = _cells(path, context)
    if len(cells) == 1:  # all in one row
        cells = cells.T
    n = len(data.X)
    with_those_left_out = n if data.rows is None else data.rows[-1] + 1
    lengths = n, with_those_left_out
    if len(cells) - 1 in lengths:
        classes = cells.iloc[:, -1]
        if (classes == classes.iloc[0]).sum() == 1:
            cells = cells[1:]  # a title
    if len(cells) not in lengths:
        hint = " If its first line is a title, remove that." * (len(cells) == n + 1)
        raise InputError(
            f"{path} has {plural(len(cells), 'label')}, for {plural(n, 'sample')}.{hint}"
        )
    labels = cells.squeeze(axis=1) if cells.shape[1] == 1 else _by_name(cells, data, path)
    return _as_numbers(labels.iloc[data.rows] if len(labels) > n else labels)


def with_truth(
    data: Dataset, truth: str | Path | InMemory, settings: Data, context: Context
) -> Dataset:
    unknown = _NO_CLASS | {mark.lower() for mark in settings.missing} - {"none"}
    notes = data.notes
    if isinstance(truth, InMemory):
        table = getattr(settings.data[0], "values", None)
        values = pd.Series(_given_classes(data, truth.values, table))
    elif isinstance(truth, Path):
        values = _in_a_file(truth, data, context)
        if _WITH_NOISE.search(truth.name) and values.isin([0]).any():
            unknown |= {"0"}
            notes = [*notes, "In a .labels0 file 0 is noise. It is no class, and is not scored."]
    elif titles := [truth] if truth in data.labels else sorted(among(data.labels, [truth])):
        values = data.labels[titles[0]]
    else:
        raise InputError(f"The column {truth} (--truth) is empty.")
    classes = pd.Categorical(_without(values, unknown)).remove_unused_categories()
    if not 0 < len(classes.categories) <= MAX_K:
        raise InputError(
            f"--truth has {len(classes.categories):,} classes. It may have 1 to {MAX_K:,}."
        )
    return replace(data, truth=classes, notes=notes)
