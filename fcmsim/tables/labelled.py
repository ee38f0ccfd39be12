"""The tables that `cluster` and `predict` share: memberships, sizes, and what figures draw."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.common.study import with_columns
from fcmsim.core.algorithms.geometry import weighted_means
from fcmsim.core.algorithms.robust import of_noise
from fcmsim.core.engine.clusters import NO_CLUSTER, Assignment, Clusters
from fcmsim.records import events, timekeeping
from fcmsim.records.regimes import tables as regimes
from fcmsim.records.regimes.metric import Metric
from fcmsim.records.regimes.tables import trace, window_columns
from fcmsim.records.windows.windows import Windows
from fcmsim.tables.dataset import Dataset
from fcmsim.tables.scaling import without_far_values

MAX_PROJECTED = 4000  # samples; more only hide each other in a figure
MAX_CURVE_VALUES = 60_000  # the same, for curves
MAX_NAMED = 60  # samples; the names of more cannot be read
MAX_TURNING = 500  # samples that set the axes


class Novelty(NamedTuple):
    """Of each sample, in `predict`."""

    unfamiliar: Array
    score: Array
    reason: Array


def _shares(
    data: Dataset, samples: Assignment, largest: Array, unfamiliar: Array | None
) -> pd.DataFrame:
    """A row for each cluster, after one for the noise, which is cluster 0."""
    U, numbers = samples.memberships, samples.labels - NO_CLUSTER
    count = U.shape[1] + 1
    known = np.ones(len(U), bool) if unfamiliar is None else ~unfamiliar
    weights = known * data.counts / data.counts.max(initial=0)
    mass = np.bincount(numbers, weights, count)
    largest = largest if numbers.all() else np.where(numbers, largest, of_noise(U.T))
    own = np.bincount(numbers, weights * largest, count)
    table = pd.DataFrame(
        {
            "cluster": np.arange(count),
            "size": np.bincount(numbers[known], minlength=count),
            "share": mass / (mass.sum() + (~known).sum() or 1),
            "mean_membership": own / np.where(mass, mass, np.nan),
        }
    )
    if unfamiliar is not None:
        table["unfamiliar"] = np.bincount(numbers[unfamiliar], minlength=count)
    return table


def _of_a_record(
    windows: Windows,
    labels: Array,
    shares: pd.DataFrame,
    novelty: Novelty | None,
    metric: Metric | None,
) -> dict[str, pd.DataFrame]:
    unfamiliar = novelty.unfamiliar if novelty else np.zeros(len(labels), bool)
    axis, numbers = timekeeping.time_axis(windows), labels - NO_CLUSTER
    outages = timekeeping.outages(windows, axis)
    tables = {
        "episodes": regimes.episodes(windows, labels, novelty, metric),
        "rejected": windows.rejected,
        "outages": outages,
        "days": timekeeping.days(windows, axis, outages, numbers, unfamiliar),
        "extremes": events.extremes(windows, axis),
        "events": events.largest(windows, axis, numbers, unfamiliar),
        "trace": trace(windows),
    }
    if not novelty:  # `predict` makes these once it has all the pieces of a record
        totals = regimes.totals(windows, numbers)
        loads, tables["cluster_spectra"] = regimes.loads(windows, numbers, totals)
        tables["clusters"] = shares.merge(loads, how="left")
        usable = windows.seconds[windows.usable].sum()
        tables["availability"] = timekeeping.availability(usable, outages)
    return tables


def _some(count: int, most: int) -> Array:
    return np.arange(0, count, -(-count // max(1, most)))


def _in_the_principal_plane(points: Array, inside: Array) -> tuple[Array, list[str]]:
    """Project onto the axes of the points `inside`, less any far ones, which would turn them."""
    some = points[inside[_some(len(inside), MAX_TURNING)]]
    near = ~np.isnan(without_far_values(some)).any(axis=1)
    some = some[near] if near.mean() > 0.5 else some
    middle = some.mean(axis=0)
    # With the middle among them, even one point has two axes.
    _, lengths, axes = np.linalg.svd(np.vstack([some, middle]) - middle, full_matrices=False)
    plane = [axis * np.sign(max(axis, key=abs)) for axis in axes[:2]]  # the same on every machine
    shares = (lengths / (math.hypot(*lengths) or 1)) ** 2
    titles = [
        f"{place} principal axis ({share:.0%} of the variance)"
        for place, share in zip(("first", "second"), shares, strict=False)
    ]
    return (points - middle) @ np.transpose(plane), titles


def _stacked(values: pd.DataFrame, rows: Array) -> pd.DataFrame:
    """Say what each line of `values` is: these rows of the samples come first, then the centers."""
    K = len(values) - len(rows)
    kinds = ["sample"] * len(rows) + ["center"] * K
    numbers = np.append(rows, np.arange(K)) + 1
    return with_columns(values, {"kind": kinds, "number": numbers}, first=True)


def _projection(data: Dataset, centers: Array, samples: Assignment) -> pd.DataFrame:
    rows = _some(len(data.X), MAX_PROJECTED)
    U = samples.memberships[rows]
    X = data.X[rows]
    X = np.where(np.isnan(X), weighted_means(centers, U), X)  # a hole is drawn as its clusters are
    points = np.vstack([X, centers])
    titles = list(data.features)
    if len(titles) > 2:
        clustered = np.flatnonzero(samples.labels[rows] >= 0)
        inside = clustered if len(clustered) else np.arange(len(rows))
        points, titles = _in_the_principal_plane(data.scale(points), inside)
    elif data.scaling and data.scaling.log_units:
        for i in np.flatnonzero(data.scaling.log_units):
            least = points[:, i].min(where=points[:, i] > 0, initial=data.scaling.log_units[i])
            points[:, i] = np.log10(points[:, i].clip(least / 2))  # zeros lie below all the others
            titles[i] = f"log10 of {titles[i]}"
    if len(titles) == 1:
        points = np.column_stack([points, np.append(U.max(axis=1), np.ones(len(centers)))])
        titles.append("largest membership")
    table = pd.DataFrame(points, columns=[f"x: {titles[0]}", f"y: {titles[1]}"])
    if len(data.X) <= MAX_NAMED:
        table["label"] = pd.Series(data.short_names(rows))
    return _stacked(table, rows)


def _shapes(data: Dataset, centers: Array) -> pd.DataFrame:
    rows = _some(len(data.X), MAX_CURVE_VALUES // len(data.features))
    return _stacked(pd.DataFrame(np.vstack([data.X[rows], centers]), columns=data.features), rows)


def labelled(
    data: Dataset,
    clusters: Clusters,
    samples: Assignment,
    novelty: Novelty | None = None,
    metric: Metric | None = None,
) -> dict[str, pd.DataFrame]:
    """Unfamiliar samples keep their nearest cluster's number, but count in none of its figures."""
    largest = samples.memberships.max(axis=1)
    shares = _shares(data, samples, largest, novelty.unfamiliar if novelty else None)
    if not clusters.noise_distance:
        shares = shares[1:].reset_index(drop=True)
    ours = {"cluster": samples.labels - NO_CLUSTER, "membership": largest}
    for letter, values in (("u", samples.memberships), ("t", samples.typicalities)):
        if values is not None:
            ours |= {f"{letter}{k + 1}": column for k, column in enumerate(values.T)}
    if novelty:
        ours |= novelty._asdict() | {"reason": pd.Categorical(novelty.reason)}
    if data.windows:
        ours |= window_columns(data.windows, data.windows.usable)
    tables = {"memberships": with_columns(data.labels, ours), "clusters": shares}
    if data.windows:
        return tables | _of_a_record(data.windows, samples.labels, shares, novelty, metric)
    centers = data.unscale(clusters.centers)
    tables["projection"] = _projection(data, centers, samples)
    if data.row_deviations is not None:
        tables["shapes"] = _shapes(data, centers)
    return tables
