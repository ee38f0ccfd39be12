"""The samples of an experiment: the rows of tables, or the windows of records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, listing, plural
from fcmsim.config.settings import Data, Files, Windowed
from fcmsim.config.values import InMemory
from fcmsim.context import Context
from fcmsim.data.arrays import check_weights
from fcmsim.data.inputs import sheets
from fcmsim.data.readers.sheet import check_units
from fcmsim.data.scaling import Dominance, Scaling, dominant_channel, dominant_column, standardizing
from fcmsim.data.tables import looks_like_record, table_of
from fcmsim.data.windowing import Windows, feature_names, read_windows

_FOR_RECORDS = ("channel", "rate", "time", "overlap", "max_windows", "features")
_FOR_TABLES = ("columns", "exclude", "weights")


@dataclass(frozen=True)
class Dataset:
    X: Array
    features: list[str]
    labels: pd.DataFrame
    inputs: list[dict[str, Any]]
    read: list[str]
    weights: Array | None = None
    windows: Windows | None = None
    scaling: Scaling | None = None
    guessed: Sequence[str] = ()  # columns of numbers that were taken for times or row numbers

    def scale(self, values: Array) -> Array:
        if self.scaling is None:
            return values
        scaled: Array = (values - np.array(self.scaling.mean)) / np.array(self.scaling.deviation)
        return scaled

    def unscale(self, values: Array) -> Array:
        if self.scaling is None:
            return values
        restored: Array = values * np.array(self.scaling.deviation) + np.array(self.scaling.mean)
        return restored

    @cached_property
    def scaled(self) -> Array:
        return self.scale(self.X)

    def notes(self) -> list[str]:
        """What was done to the data unasked."""
        if not self.guessed or "first_sample" in self.labels:
            return []
        return [
            f"Taken as labels, not features: {listing(self.guessed)}. --columns overrides that."
        ]

    def dominance(self) -> list[Dominance]:
        if self.windows:
            return dominant_channel(self.scaled, self.windows.recipe.channels)
        if "first_sample" in self.labels:  # spectra, in which one line may well stand out
            return []
        return dominant_column(self.scaled, self.features)

    def require(self, count: int) -> None:
        if (windows := self.windows) and len(self.X) < count:
            length, aside = windows.recipe.window, len(windows.rejected)
            raise InputError(
                f"{listing(windows.lengths, 4)}, which gives {plural(len(self.X), 'window')} of "
                f"{length:,} samples ({length / windows.recipe.rate:g} s)"
                + f", with {aside:,} set aside" * bool(aside)
                + f". That is fewer than the {count} needed. Use a shorter --window."
            )


def of_windows(windows: Windows) -> Dataset:
    names = feature_names(windows.recipe) if len(windows.X) else []
    return Dataset(windows.X, names, windows.labels, windows.inputs, windows.read, None, windows)


def read_tables(settings: Files, context: Context, expected: Sequence[str] = ()) -> Dataset:
    """The columns are the `expected` ones, from a model, or else those of the first file."""
    origin, tables, inputs, read = "the model", {}, [], []
    columns, exclude, weights = (getattr(settings, key, None) for key in _FOR_TABLES)
    bare = any(
        isinstance(source, InMemory) and not isinstance(source.values, pd.DataFrame)
        for source in settings.data
    )
    for name, sheet, reading in sheets(settings, context, False):
        everything = list(sheet.frame.columns) if bare else []  # an array has no labels
        if bare and len(expected) == len(everything):
            sheet = replace(sheet, frame=sheet.frame.set_axis(expected, axis=1))
        chosen = expected or columns or everything
        table = table_of(sheet, chosen, () if expected else exclude or (), weights, reading.missing)
        if not expected:
            origin, expected = name, table.features
        check_units(sheet.name, table.features, expected, origin)
        tables[name] = table
        found = {"rows": len(table.values), "columns": len(table.features)}
        inputs.append({"file": name, **sheet.how, **found, "labels": list(table.labels.columns)})
        said = (
            f"Read {name}: {plural(len(table.values), 'row')} of "
            f"{plural(len(table.features), 'feature')} ({listing(table.features, 8)})"
        )
        read.append("; ".join([said, *table.remarks]) + ".")
        if origin == name and looks_like_record(table):
            read[-1] += (
                " It looks like a time series: to cluster stretches of it, add --window 10s."
            )
        context.say(read[-1])

    frames = []
    for name, table in tables.items():
        labels = table.labels
        if not labels.shape[1]:
            labels = pd.DataFrame({"row": np.arange(1, len(table.values) + 1)})
        if len(tables) > 1:
            labels = with_columns(labels, {"file": name}, first=True)
        frames.append(labels)
    values = [table.values for table in tables.values()]
    given = [table.weights for table in tables.values() if table.weights is not None]
    X = values[0] if len(values) == 1 else np.concatenate(values)
    labels = pd.concat(frames, ignore_index=True)
    joined = np.concatenate(given) if given else None
    guessed = next(iter(tables.values())).guessed
    return Dataset(X, list(expected), labels, inputs, read, joined, guessed=guessed)


def with_columns(frame: pd.DataFrame, ours: dict[str, Any], first: bool = False) -> pd.DataFrame:
    """Add our columns. One of the user's with the same name is kept, as input_NAME."""
    for name in ours.keys() & set(frame.columns):
        renamed = f"input_{name}"
        while renamed in frame:
            renamed = f"input_{renamed}"
        frame = frame.rename(columns={name: renamed})
    added = pd.DataFrame(ours, index=frame.index)
    return pd.concat([added, frame] if first else [frame, added], axis=1)


def check_kind(settings: Files, record: bool, why: str) -> None:
    """An option that would do nothing is a mistake."""
    for key in _FOR_TABLES if record else _FOR_RECORDS:
        field = type(settings).model_fields.get(key)
        if field and getattr(settings, key) != field.default:
            raise InputError(f"--{key.replace('_', '-')} {why}")


def read_data(settings: Windowed, context: Context) -> Dataset:
    if settings.window is None:
        check_kind(settings, False, "is for records. Add --window, as in --window 10s.")
        data = read_tables(settings, context)
    else:
        check_kind(settings, True, "is for tables. With --window, choose by --channel.")
        data = of_windows(read_windows(settings, context))
    check_weights(data.weights)
    if isinstance(settings, Data) and settings.standardize and len(data.X):
        return replace(data, scaling=standardizing(data.X, data.weights))
    return data
