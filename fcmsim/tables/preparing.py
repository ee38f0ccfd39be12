"""Prepare a table for `cluster`: settle its units, weigh its categories, set flat rows apart."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from fcmsim.common import Array, InputError, listing
from fcmsim.common.words import name_and_unit
from fcmsim.core.algorithms.fcm import Algorithm
from fcmsim.core.algorithms.metrics import directions
from fcmsim.core.engine.clusters import NO_CLUSTER, Assignment
from fcmsim.io.cells import among, is_unit
from fcmsim.tables.categories import balanced
from fcmsim.tables.dataset import Dataset
from fcmsim.tables.scaling import (
    Scaling,
    are_long_tailed,
    equal_spreads,
    share_a_spread,
    small_amounts,
    standardizing,
    without_far_values,
)
from fcmsim.tables.settings import Cluster

# The rule for flat rows.
MAX_ROWS = 2000  # that are looked at, evenly spaced by their SD
MIN_ROWS = 40  # fewer do not show what their shapes are like
STRONGEST = 0.2  # the share of the rows whose shapes are the examples
MIN_LIKENESS = 0.7  # on average, of rows with shapes; that of noise is 0.5
MIN_EVIDENCE = 2  # what the flat rows together must lack of that likeness: ten rows' worth of noise
RARELY = 1e-3  # how often noise exceeds the SD that is allowed a flat row


def _likeness(rows: Array, examples: Array) -> Array:
    """For each row, find the share of shuffled rows that lie farther from their nearest example."""
    shuffled = np.random.default_rng(0).permuted(rows, axis=1)
    by_chance = np.sort((shuffled @ examples.T).max(axis=1))
    return np.asarray(by_chance.searchsorted((rows @ examples.T).max(axis=1)) / len(rows))


def _are_alike(rows: Array) -> bool:
    """Tell whether one half of some rows has the shapes of the other."""
    return bool(_likeness(rows[1::2], rows[::2]).mean() > MIN_LIKENESS)


def limit_of_flat_rows(data: Dataset) -> float:
    """Find the SD up to which a row is only noise: 0 if only constant rows are flat.

    Standardizing makes as large a shape of a gene that never changes as of one that does. A low SD
    alone does not tell the two apart, since a weak row may have a clear shape. So the rows are
    taken in the order of their SDs, and are flat for as long as they are no more like the strongest
    rows than chance would make them.
    """
    if (deviations := data.row_deviations) is None:
        return 0.0
    if not deviations.any():
        raise InputError("Every row is constant, so --standardize-rows leaves no shape.")
    from scipy.special import chdtri

    order = np.argsort(deviations, kind="stable")
    order = order[deviations[order] > 0][:: -(-len(order) // MAX_ROWS)]
    if len(order) < MIN_ROWS:
        return 0.0
    rows = directions(np.nan_to_num(data.X[order]))
    deviations = deviations[order]
    weak, strong = np.split(rows, [-int(STRONGEST * len(rows))])
    evidence = np.cumsum(MIN_LIKENESS - _likeness(weak, strong))
    last = evidence.argmax()
    if evidence[last] < MIN_EVIDENCE or not _are_alike(strong):
        return 0.0
    # Weak rows may also have a shape of their own, which is like no strong one.
    freedom = len(data.features) - 1
    of_noise = deviations[last // 2] * np.sqrt(chdtri(freedom, RARELY) / chdtri(freedom, 0.5))
    limit = min(of_noise, deviations[last : last + 2].mean())
    return 0.0 if _are_alike(rows[deviations <= limit]) else float(limit)


def _log_units(data: Dataset, asked: Sequence[str], auto: bool, robust: bool) -> Array:
    """Find the unit of each feature's logarithm, and 0 where it gets none."""
    titles = data.features[: data.measured]
    X, weights = data.some_measurements
    chosen = np.zeros(len(titles), bool)
    for name in asked:
        if name == "auto" and auto:
            chosen |= are_long_tailed(without_far_values(X, weights) if robust else X, weights)
        elif name not in ("auto", "none"):
            if not (found := among(titles, [name])):
                raise InputError(
                    f"--log takes auto, none or a column of numbers that is clustered: "
                    f"{listing(titles, 6)}. {name} is none of these."
                )
            chosen |= np.isin(titles, [*found])
    units = np.zeros(len(data.features))
    units[np.flatnonzero(chosen)] = small_amounts(X[:, chosen], weights)
    if lacking := listing(compress(titles, np.isnan(units))):
        raise InputError(f"{lacking} has no value above 0, so --log cannot take it.")
    return units


def _have_one_unit(data: Dataset) -> bool:
    """Go by the units that the titles state, and else by the columns' spreads."""
    units = {name_and_unit(title)[1] for title in data.features[: data.measured]}
    stated = sum(map(is_unit, units))
    if stated > 1 or stated == len(units):
        return stated == 1
    return share_a_spread(*data.some_measurements)


def _about_the_columns(logged: str, scaled: bool) -> Iterator[str]:
    if logged:
        yield (
            f"Took logarithms of {logged}, so that a few large values do not decide "
            "(--log none takes none)."
        )
    if scaled:
        yield (
            "The columns were standardized to a like spread, so that no unit decides "
            "(--no-standardize keeps the raw values)."
        )


def with_columns_prepared(data: Dataset, settings: Cluster, algorithm: Algorithm) -> Dataset:
    """Take logarithms, scale the measurements and weigh the categories, and note what was done."""
    if not len(data.X):  # a record without a window, which its caller refuses
        return data
    count = data.measured
    # Scaling would turn directions, and a user's algorithm is promised the user's numbers.
    as_given = data.are_curves or algorithm.own or "length" in algorithm.invariant_to
    auto = settings.standardize is not False and not as_given and count > 0
    units = _log_units(data, settings.log, auto, algorithm.robust)
    logged = listing(compress(data.features, units), 6)
    rescale = auto and settings.standardize == "auto" and bool(logged or not _have_one_unit(data))
    if not (logged or rescale or data.levels or settings.standardize is True):
        return data
    log_units = units.tolist() if logged else None
    X = Scaling([], [], log_units).logged(data.X)
    mean = np.zeros(len(units))
    spread = np.ones(len(units))
    if rescale:
        mean[:count], spread[:count] = equal_spreads(X[:, :count], data.weights)
    elif settings.standardize is True:
        mean[:count], spread[:count] = standardizing(X[:, :count], data.weights, algorithm.robust)
    if data.levels:
        X = (X - mean) / spread
        spread *= balanced(
            without_far_values(X) if algorithm.robust else X, data.weights, data.levels
        )
    scaling = Scaling(mean.tolist(), spread.tolist(), log_units)
    note = " ".join(_about_the_columns(logged, rescale))
    return replace(data, scaling=scaling, notes=[*data.notes, note] if note else data.notes)


def as_judged(data: Dataset, algorithm: Algorithm) -> Array:
    """Give the rows as their familiarity is judged: after logarithms, or as directions."""
    if data.windows or "length" not in algorithm.invariant_to:
        return data.logged(data.X)
    X = data.logged(data.unscale(directions(np.nan_to_num(data.scaled))))
    X[:, data.measured :] = data.X[:, data.measured :]
    return X


def with_flat_rows_apart(data: Dataset, samples: Assignment) -> Assignment:
    """A flat row is in no cluster, and as near to one as to the next."""
    if data.flat is None:
        return samples
    U = np.where(data.flat[:, None], 1 / samples.memberships.shape[1], samples.memberships)
    return samples._replace(memberships=U, labels=np.where(data.flat, NO_CLUSTER, samples.labels))
