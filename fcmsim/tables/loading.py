"""Load an experiment's Dataset: tables pooled by their columns' names, or records' windows.

Every command that takes DATA starts here, so the true classes and the scaling are applied once.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, listing
from fcmsim.common.context import Context
from fcmsim.common.study import with_columns
from fcmsim.common.values import InMemory, items
from fcmsim.core.algorithms import ALGORITHMS
from fcmsim.core.algorithms.fcm import Algorithm
from fcmsim.core.engine.checks import check_weights
from fcmsim.core.settings import Tuned
from fcmsim.io.cells import among
from fcmsim.io.inputs import named_inputs, reading_options, whole_sheet
from fcmsim.io.roles import FIRST_ROWS
from fcmsim.io.settings import Files
from fcmsim.io.sheet import Sheet
from fcmsim.records.reading import read_windows
from fcmsim.records.settings import Windowed
from fcmsim.records.timekeeping import once_each
from fcmsim.tables.categories import Levels, find_levels, indicator_names, with_indicators
from fcmsim.tables.dataset import Dataset, of_windows
from fcmsim.tables.scaling import Scaling, standardizing
from fcmsim.tables.settings import FOR_RECORDS, FOR_TABLES, Cluster, Data
from fcmsim.tables.spectra import row_strengths
from fcmsim.tables.table import Choice, make_table, measurements
from fcmsim.tables.truth import with_truth

MIN_FOR_UNITS = 10  # rows; fewer may well all be odd
OTHER_UNIT = 10  # times beyond the centers


def _check_no_more(sheet: Sheet, table: Dataset, first: Dataset, origin: str) -> None:
    """A later file's further measurements would otherwise pass for labels."""
    shared = among(table.labels, first.labels)
    others = [title for title in sheet.frame if title in table.labels and title not in shared]
    if more := measurements(sheet, others)[0]:
        raise InputError(
            f"{sheet.name} has columns that {origin} lacks: {listing(more)}. To cluster the "
            f"columns that they share, name them with --columns ({listing(first.features)})."
        )


def _pooled(tables: dict[str, Dataset]) -> Dataset:
    """Put tables one below the other."""
    first, *later = parts = tables.values()
    if not later:
        return first
    labels = (with_columns(t.labels, {"file": name}, first=True) for name, t in tables.items())
    weights = [part.weights for part in parts if part.weights is not None]
    return replace(
        first,
        X=np.concatenate([part.X for part in parts]),
        labels=pd.concat(labels, ignore_index=True),
        inputs=[part.inputs[0] for part in parts],
        read=[part.read[0] for part in parts],
        rows=None,
        weights=np.concatenate(weights) if weights else None,
        categories=pd.concat([part.categories for part in parts], ignore_index=True),
    )


def _read_tables(
    settings: Files, context: Context, asked: Choice, centers: Array | None = None
) -> Dataset:
    """Read and pool tables. Unless a model has settled their columns, the first file does."""
    reading = reading_options(settings, record=False)
    reading = replace(reading, as_typed=asked.sure_labels, text_columns=asked.categories)
    tables: dict[str, Dataset] = {}
    choice = asked
    for name, source in named_inputs(settings):
        sheet = whole_sheet(source, reading, context)
        bare = isinstance(source, InMemory) and not isinstance(source.values, pd.DataFrame)
        if bare and not choice.names_features:  # an array has no labels
            choice = replace(choice, columns=[*sheet.frame])
        elif bare and not choice.categories and len(choice.columns) == sheet.frame.shape[1]:
            sheet = replace(sheet, frame=sheet.frame.set_axis(choice.columns, axis=1))
        tables[name] = table = make_table(name, sheet, choice, reading.missing, centers)
        if not choice.origin:
            choice = Choice(table.features, (), asked.weights, [*table.categories], origin=name)
        elif not asked.names_features:
            _check_no_more(sheet, table, tables[choice.origin], choice.origin)
        context.say(table.read[0])
    return _pooled(tables)


def _with_indicators(data: Dataset, levels: Levels, takes_holes: bool = True) -> Dataset:
    if not levels:
        return data
    X = with_indicators(data.X, data.categories, levels, takes_holes)
    # A row of new levels alone is still a row, as far from one known level as from the next.
    X[np.isnan(X).all(axis=1), len(data.features) :] = 0
    features = data.features + indicator_names(levels)
    return replace(data, X=X, features=features, levels=levels)


def _about_other_units(data: Dataset, centers: Array) -> Iterator[str]:
    """Name the amounts that lie as a whole far from every center, as in another unit."""
    if len(data.X) < MIN_FOR_UNITS:
        return
    first = data.X[:FIRST_ROWS]
    for name, column, own in zip(data.features, first.T, centers.T, strict=False):
        amounts = column[~np.isnan(column)]
        if len(amounts) and amounts.min() >= 0 and own.min() > 0:
            smaller = 0 < amounts.mean() < own.min() / OTHER_UNIT
            if smaller or np.median(amounts) > own.max() * OTHER_UNIT:
                yield (
                    f"{name} is far {'smaller' if smaller else 'larger'} than in any cluster, so "
                    "check its unit. A spreadsheet's 5% is read as 0.05, and 5% in text as 5."
                )


def read_for_model(
    settings: Files,
    context: Context,
    features: list[str],
    levels: Levels,
    centers: Array,
    algorithm: Algorithm,
) -> Dataset:
    """Read tables with a model's features, which end with the indicators of its `levels`."""
    measured = features[: len(features) - len(indicator_names(levels))]
    choice = Choice(measured, categories=[*levels], origin="the model")
    data = _read_tables(settings, context, choice, centers)
    data = replace(data, notes=[*_about_other_units(data, centers)])
    return _with_indicators(data, levels, algorithm.takes_holes)


def _read_for_training(settings: Data, context: Context) -> Dataset:
    # A column of true classes is never a feature.
    truth = [settings.truth] if isinstance(settings.truth, str) else []
    weights = [settings.weights] if settings.weights else []
    categories = settings.categories if isinstance(settings, Cluster) else ()
    asked = Choice(settings.columns, [*settings.exclude, *truth], weights, categories)
    data = _read_tables(settings, context, asked)
    if blank := listing(compress(data.features, np.isnan(np.fmax.reduce(data.X)))):
        raise InputError(f"Every value of {blank} is missing. Leave it out with --exclude.")
    check_weights(data.weights)
    data = replace(data, strength=row_strengths(data.labels))
    return _with_indicators(data, find_levels(data.categories))


def read_record(settings: Windowed, context: Context) -> Dataset:
    windows, left_out = once_each(read_windows(settings, context))
    return replace(of_windows(windows), notes=left_out)


def check_kind(settings: Files, record: bool, why: str) -> None:
    """An option that would do nothing is a mistake."""
    if flags := settings.changed_flags(FOR_TABLES if record else FOR_RECORDS):
        raise InputError(f"{flags[0]} {why}")


def _allows_for_outliers(settings: Data) -> bool:
    names = items(settings.algorithm if isinstance(settings, Tuned) else "fcm")
    return all(name in ALGORITHMS and ALGORITHMS[name].robust for name in names)


def read_data(settings: Data, context: Context) -> Dataset:
    if settings.window is None:
        check_kind(settings, False, "is for records. Add --window, as in --window 10s.")
        data = _read_for_training(settings, context)
    elif isinstance(settings.truth, str):
        raise InputError("--truth names a column of a table, and a record's windows have none.")
    else:
        check_kind(settings, True, "is for tables. With --window, choose by --channel.")
        data = read_record(settings, context)
    if not len(data.X):
        return data
    if settings.truth is not None:
        data = with_truth(data, settings.truth, settings, context)
    if settings.standardize_rows:
        if len(data.features) < 3:
            raise InputError("--standardize-rows needs three features or more to leave a shape.")
        data = data.as_shapes()
    if isinstance(settings, Cluster):  # which prepares the columns, and sets flat rows apart
        return data
    data = replace(data, notes=[*data.notes, *data.about_flat_rows()])
    if settings.standardize is not True:
        return data
    mean, deviation = standardizing(data.X, data.weights, _allows_for_outliers(settings))
    return replace(data, scaling=Scaling(mean.tolist(), deviation.tolist()))
