"""The rows of one or more tables, as one data set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fcmsim.common import listing, plural
from fcmsim.config.reading import Files
from fcmsim.config.values import InMemory
from fcmsim.context import Context
from fcmsim.data.dataset import Dataset, with_columns
from fcmsim.data.inputs import sheets
from fcmsim.data.readers.sheet import check_units
from fcmsim.data.tables import looks_like_record, table_of


def read_tables(settings: Files, context: Context, expected: Sequence[str] = ()) -> Dataset:
    """The columns are the `expected` ones, from a model, or else those of the first file."""
    origin, tables, inputs, read = "the model", {}, [], []
    columns, exclude, weights = (
        getattr(settings, key, None) for key in ("columns", "exclude", "weights")
    )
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
    strength, notes = None, []
    if {"first_sample", "rms"} <= {*labels} and labels["rms"].dtype.kind == "f":
        strength = labels["rms"].to_numpy()
    elif guessed := next(iter(tables.values())).guessed:
        notes = [f"Taken as labels, not features: {listing(guessed)}. --columns overrides that."]
    return Dataset(X, list(expected), labels, inputs, read, joined, strength=strength, notes=notes)
