"""Explain a table's clusters: their profiles, sentences, examples, counts of labels and cores."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import Array, listing
from fcmsim.common.study import with_columns
from fcmsim.common.words import name_and_unit
from fcmsim.core.agreement import confusion
from fcmsim.core.algorithms.geometry import weighted_means
from fcmsim.core.engine.clusters import NO_CLUSTER, Assignment
from fcmsim.core.fit import Clustering
from fcmsim.io.cells import among
from fcmsim.tables.categories import as_levels
from fcmsim.tables.dataset import FIRST_ROWS, Dataset
from fcmsim.tables.scaling import FEW_VALUES, moments, quantiles
from fcmsim.tables.settings import Cluster

# The least difference for each word, in standard deviations. The two lower ones are what Cohen
# called a small and a medium effect.
VERY, PLAINLY, SOMEWHAT = 1.5, 0.5, 0.2
MAX_TRAITS = 4  # in a sentence
STANDS_OUT = 0.25  # of a shape's range, by which a peak or a trough differs from both of its ends
QUARTILES = {"median": 0.5, "lower_quartile": 0.25, "upper_quartile": 0.75}
EXAMPLES = 3  # of each kind, for a cluster
TIES = 6  # decimals, so that equal differences come in the same order on every machine
MAX_LEVELS = 20  # a longer cross-table is not read
MAX_COLUMNS = 20  # that get a cross-table


def _sentence(data: Dataset, center: Array, difference: Array) -> str:
    """Name the largest differences. A level is named where it is common, not where it lacks."""

    def trait(i: int) -> str:
        if i >= data.measured:
            return f"{data.features[i]} ({center[i]:.0%})"
        degree = "very " if size[i] >= VERY else "" if size[i] >= PLAINLY else "rather "
        side = "high" if difference[i] > 0 else "low"
        return f"{degree}{side} {name_and_unit(data.features[i])[0]}"

    size = np.append(np.abs(difference[: data.measured]), difference[data.measured :])
    order = np.argsort(-size.round(TIES), kind="stable")[:MAX_TRAITS]
    least = PLAINLY if size.max() >= PLAINLY else SOMEWHAT
    return ", ".join(trait(i) for i in order if size[i] >= least) or "near the overall mean"


def _course(places: Sequence[str], curve: Array) -> str:
    """Describe a curve by its peak and its trough, or else by where it is halfway."""
    first, last = curve[[0, -1]]
    if not (margin := STANDS_OUT * np.ptp(curve)):
        return "stays level"
    turns: dict[Any, str] = {}
    if curve.max() - max(first, last) > margin:
        turns[curve.argmax()] = "rises to a peak"
    if min(first, last) - curve.min() > margin:
        turns[curve.argmin()] = "falls to a trough"
    if not turns:
        halfway = np.argmax((curve > (first + last) / 2) == (last > first))
        turns[halfway] = (
            "rises, and is halfway up" if last > first else "falls, and is halfway down"
        )
    return ", then ".join(f"{turns[i]} at {places[i]}" for i in sorted(turns))


def _told_apart(sentences: list[str], names: Sequence[str], differences: Array) -> Iterator[str]:
    """Set each of the clusters that share a sentence against the next of them."""
    for k, sentence in enumerate(sentences):
        alike = [i for i, theirs in enumerate(sentences) if theirs == sentence]
        if len(alike) > 1:
            other = next((i for i in alike if i > k), alike[0])
            apart = differences[k] - differences[other]
            feature = np.abs(apart).round(TIES).argmax()
            side = "higher" if apart[feature] > 0 else "lower"
            sentence += f"; {side} than cluster {other + 1} in {names[feature]}"
        yield sentence


def _are_ordered(data: Dataset) -> bool:
    """Whether the columns are the points of a curve, such as a time course or a spectrum."""
    return data.are_curves and not data.levels


def _descriptions(data: Dataset, centers: Array, differences: Array) -> Iterator[str]:
    names = [name_and_unit(title)[0] for title in data.features]
    if _are_ordered(data):
        sentences = [_course(names, center) for center in centers]
        for k, level in enumerate(differences.mean(axis=1)):
            if abs(level) >= PLAINLY and data.row_deviations is None:
                sentences[k] = f"{'high' if level > 0 else 'low'} throughout; {sentences[k]}"
    else:
        sentences = [_sentence(data, *own) for own in zip(centers, differences, strict=True)]
    return _told_apart(sentences, names, differences)


def _quartiles(data: Dataset, labels: Array, K: int) -> dict[str, Array]:
    """Find the quartiles of each cluster's own rows. The levels of a category have none."""
    found = np.full((len(QUARTILES), K, len(data.features)), np.nan)
    for k in range(K):
        if len(rows := np.flatnonzero(labels == k)):
            weights = None if data.weights is None else data.weights[rows]
            own = data.X[rows, : data.measured]
            found[:, k, : data.measured] = quantiles(own, weights, [*QUARTILES.values()])
    return dict(zip(QUARTILES, found, strict=True))


def _with_profiles(
    tables: dict[str, pd.DataFrame], data: Dataset, centers: Array, labels: Array
) -> dict[str, pd.DataFrame]:
    """The overall figures are those of the rows in clusters, since far noise would swamp them."""
    mean, deviation = moments(data.logged(data.X), data.counts * (labels != NO_CLUSTER))
    differences = (data.logged(centers) - mean) / np.where(deviation > 0, deviation, np.inf)
    differences[:, np.isnan(mean)] = 0  # no row that counts has a value there
    K, count = centers.shape
    columns = {
        "cluster": np.arange(1, K + 1)[:, None],
        "feature": np.array(data.features, object),
        "center": centers,
        "overall": data.scaling.unlogged(mean[None]) if data.scaling else mean,
        "difference": differences,
    }
    if data.levels:
        of_levels = [title for title, levels in data.levels.items() for _ in levels]
        columns["category"] = np.array([None] * data.measured + of_levels, object)
    columns |= _quartiles(data, labels, K)
    order = np.argsort(-np.abs(differences).round(TIES), axis=1, kind="stable")
    cells = np.arange(K)[:, None], np.arange(count) if _are_ordered(data) else order
    profiles = {name: np.broadcast_to(x, (K, count))[cells].ravel() for name, x in columns.items()}
    described = np.array(["far from every center", *_descriptions(data, centers, differences)])
    return tables | {
        "clusters": tables["clusters"].assign(description=described[tables["clusters"]["cluster"]]),
        "profiles": pd.DataFrame(profiles),
    }


def _mostly_known(X: Array) -> Array:
    """A row that lacks most of its values can lie near a center by chance."""
    return np.asarray(2 * np.isnan(X).sum(axis=1) <= X.shape[1])


def _least(rows: Array, values: Array) -> Array:
    """Find the few rows with the least values, without sorting them all."""
    return np.asarray(pd.Series(values, rows).nsmallest(EXAMPLES).index)


def _examples(data: Dataset, fit: Clustering) -> pd.DataFrame:
    """List each cluster's most typical rows, and those that belong to it least."""
    labels = fit.samples.labels
    membership = fit.samples.memberships.max(axis=1)
    usable = _mostly_known(data.X) & (data.counts > 0)
    kinds: dict[int, str] = {}
    for k, center in enumerate(fit.clusters.centers):
        rows = np.flatnonzero(usable & (labels == k))
        rank = -membership[rows]
        if not fit.clusters.steps.euclidean or len(fit.clusters.centers) == 1:
            rank = np.nanmean((data.scaled[rows] - center) ** 2, axis=1)  # memberships reach 1
        typical = _least(rows, rank)
        rest = rows[(membership[rows] < 1) & ~np.isin(rows, typical)]
        kinds |= dict.fromkeys(typical, "typical")
        kinds |= dict.fromkeys(_least(rest, membership[rest]), "borderline")
    rows = np.array([*kinds], int)
    ours = {
        "cluster": labels[rows] + 1,
        "kind": [*kinds.values()],
        "membership": membership[rows],
        "label": data.short_names(rows),
    }
    return with_columns(data.labels.iloc[rows].reset_index(drop=True), ours, first=True)


def about_codes(data: Dataset) -> list[str]:
    """Point out columns such as a region 1..3, unless most columns are scores of that kind."""
    if _are_ordered(data):
        return []
    X = data.some_measurements[0]
    least, greatest = np.fmin.reduce(X), np.fmax.reduce(X)
    numbered = np.isin(least, (0, 1)) & (greatest > least) & (greatest - least < FEW_VALUES)
    codes = [i for i in np.flatnonzero(numbered) if not (X[:, i] % 1 > 0).any()]
    if not 0 < 2 * len(codes) <= data.measured:
        return []
    named = (f"{data.features[i]} ({least[i]:g}..{greatest[i]:g})" for i in codes)
    return [
        f"Check {listing(named, 4)}: a few whole numbers can decide the clusters. If they are "
        "codes or earlier clusters, name the column in --exclude or --categories."
    ]


def _with_few_levels(data: Dataset, others: Collection[str]) -> dict[str, pd.Categorical]:
    """The label columns, but for the `others`, in which a level has two rows or more on average."""
    found: dict[str, pd.Categorical] = {}
    for title, column in data.labels.items():
        if title not in others and column[:FIRST_ROWS].nunique() <= MAX_LEVELS:
            levels = as_levels(column)
            if 1 < len(levels.categories) <= min(MAX_LEVELS, len(column) / 2):
                found[title] = levels
    return dict(islice(found.items(), MAX_COLUMNS))


def _about_unused_text(columns: dict[str, pd.Categorical], excluded: Collection[str]) -> list[str]:
    """Codes are left out: a number that was taken for a label has had a note of its own."""
    names = [
        title
        for title, levels in columns.items()
        if title not in excluded and pd.to_numeric(levels.categories, errors="coerce").isna().any()
    ]
    note = (
        f"Text took no part in the clustering: {listing(names, 6)}. "
        "To cluster on such a column too, name it in --categories."
    )
    return [note] if names else []


def cross_counts(levels: pd.Categorical, labels: Array, K: int) -> Array:
    """Count each level's samples in the noise, and then in each cluster."""
    return confusion(levels.codes.astype(int), labels - NO_CLUSTER, (len(levels.categories), K + 1))


def _label_counts(columns: dict[str, pd.Categorical], labels: Array, K: int) -> pd.DataFrame:
    numbers = range(0 if NO_CLUSTER in labels else 1, K + 1)
    rows = [
        (title, level, k, sizes[k])
        for title, levels in columns.items()
        for level, sizes in zip(levels.categories, cross_counts(levels, labels, K), strict=True)
        for k in numbers
    ]
    return pd.DataFrame(rows, columns=["column", "level", "cluster", "size"])


def in_a_core(X: Array, U: Array, labels: Array, least: float) -> Array:
    return np.asarray((U.max(axis=1) >= least) & (labels != NO_CLUSTER) & _mostly_known(X))


def _shared(samples: Assignment, rest: Array) -> pd.DataFrame:
    """The samples outside the cores, by their cluster and that of their second membership.

    Under `noise`, the second may be cluster 0.
    """
    U = samples.memberships[rest]
    numbers = samples.labels[rest] + 1
    others = np.column_stack([1 - U.sum(axis=1), U])
    others[np.arange(len(U)), numbers] = -1
    pairs = pd.DataFrame({"cluster": numbers, "shared_with": others.argmax(axis=1)})
    return pairs.groupby("cluster").value_counts().reset_index(name="size")


def with_cores(
    tables: dict[str, pd.DataFrame], X: Array, samples: Assignment, least: float
) -> dict[str, pd.DataFrame]:
    core = in_a_core(X, samples.memberships, samples.labels, least)
    clusters = tables["clusters"]
    counts = np.bincount(samples.labels[core] + 1, minlength=samples.memberships.shape[1] + 1)
    return tables | {
        "memberships": with_columns(tables["memberships"], {"core": core}),
        "clusters": clusters.assign(core=counts[clusters["cluster"]]),
        "shared": _shared(samples, ~core & (samples.labels != NO_CLUSTER)),
    }


def _in_own_units(data: Dataset, fit: Clustering) -> Array:
    """The centers, with the plain means of each cluster's rows where a center would mislead.

    A direction has no unit. And a center leans to the typical rows, so that it overstates the share
    of the commonest level.
    """
    centers = data.unscale(fit.clusters.centers).copy()
    first = 0 if "length" in fit.clusters.steps.invariant_to else data.measured
    if first < len(data.features):
        members = fit.samples.labels == np.arange(len(centers))[:, None]
        means = weighted_means(data.X[:, first:], members * data.counts)
        centers[:, first:] = np.where(np.isnan(means), centers[:, first:], means)
    return centers


def explained(
    tables: dict[str, pd.DataFrame], data: Dataset, fit: Clustering, settings: Cluster
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    labels = fit.samples.labels
    tables = _with_profiles(tables, data, _in_own_units(data, fit), labels)
    tables["examples"] = _examples(data, fit)
    truth = among(data.labels, [settings.truth]) if isinstance(settings.truth, str) else set()
    if not (columns := _with_few_levels(data, {*data.levels, *truth})):
        return tables, []
    tables["label_counts"] = _label_counts(columns, labels, len(fit.clusters.centers))
    if settings.columns or settings.standardize_rows or fit.clusters.steps.shaped:
        return tables, []  # the user has chosen the columns, or categories could not take part
    return tables, _about_unused_text(columns, {"file", *among(data.labels, settings.exclude)})
