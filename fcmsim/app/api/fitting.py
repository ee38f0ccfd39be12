"""One clustering of an array, and starting matrices."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fcmsim.app.advice import notes_on
from fcmsim.app.api.calling import (
    AnyStart,
    in_keywords,
    speaks_python,
    takes,
    with_own_code,
)
from fcmsim.common import Array, InputError, listing, threads
from fcmsim.common.arrays import as_matrix, as_weights
from fcmsim.common.config import resolve
from fcmsim.core import fit as fitting
from fcmsim.core.engine.clusters import Clusters, assign, predict_labels
from fcmsim.core.search.starts import MEMBERSHIP_STARTS
from fcmsim.core.settings import Search
from fcmsim.tables.scaling import dominant_column

_DEFAULTS = {name: declared.default for name, declared in Search.model_fields.items()}


@dataclass(frozen=True)
class Fit:
    """A clustering. Look at `converged`, `collapsed` and `notes` before you trust it."""

    centers: Array = field(repr=False)  # K × features
    memberships: Array = field(repr=False)  # n × K
    labels: Array = field(repr=False)  # each sample's column of largest membership; -1 for noise
    objective: float
    iterations: int
    converged: bool
    collapsed: bool
    m: float
    notes: list[str]  # the diagnostics, in words
    typicalities: Array | None = field(repr=False)  # n × K, of the possibilistic algorithm
    clusters: Clusters = field(repr=False)  # with any covariances, noise distance and scales
    columns: list[str] = field(repr=False)  # if X had named ones

    def _samples(self, X: ArrayLike, checked: bool = True) -> Array:
        if self.columns and (names := _column_names(X)) and names != self.columns:
            if absent := [name for name in self.columns if name not in names]:
                raise InputError(f"X lacks columns of the fit: {listing(absent)}.")
            X = X.iloc[:, [names.index(name) for name in self.columns]]  # type: ignore[union-attr]
        samples = as_matrix(X, "X", True, checked)
        features = self.centers.shape[1]
        if samples.shape[1] != features:
            raise InputError(f"X must be n × {features}, as in the fit, not {samples.shape}.")
        return samples

    @speaks_python
    def predict_proba(self, X: ArrayLike) -> Array:
        """The n × K memberships of new samples. Named columns are matched by name."""
        return assign(self._samples(X), self.clusters).memberships

    @speaks_python
    def predict(self, X: ArrayLike) -> Array:
        """The cluster of each new sample, from 0. Noise is -1."""
        return predict_labels(self._samples(X, checked=False), self.clusters, None, self._samples)


def _column_names(X: Any) -> list[str]:
    return [str(name) for name in getattr(X, "columns", [])]


def _check_given(X: Array, K: int, U: Array | None, centers: Array | None) -> None:
    if U is not None and centers is not None:
        raise InputError("Give starting memberships or centers, not both.")
    if centers is not None and centers.shape != (K, X.shape[1]):
        raise InputError(f"centers must be K × features, {(K, X.shape[1])}, not {centers.shape}.")
    if U is not None and U.shape != (len(X), K):
        raise InputError(f"start must be n × K with n = {len(X)}, not {U.shape}. Is it transposed?")
    if U is not None and (U.min() < 0 or np.abs(np.einsum("ij->i", U) - 1).max() > 1e-6):
        raise InputError("Each row of start must sum to 1, with no negative membership.")


@takes(Search)
def fit(
    X: ArrayLike,
    K: int | None = None,
    *,
    centers: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    **settings: Any,
) -> Fit:
    """Cluster the rows of X as they are given, with the search of `fcmsim cluster`.

    `start` may be a function of (X, K, rng), or n × K memberships, which are run as `centers` are.
    `algorithm` may be your own subclass of `fcmsim.Algorithm`.

    Parameters
    ----------
    X : array or DataFrame
        A row for each sample. NaN and masked cells are missing values.
    K : int
        The number of clusters, unless `centers` or `start` shows it.
    centers : array
        K × features to start from. The fit then runs once, and keeps their order.
    weights : array
        How many times each row counts.
    **settings

    Returns
    -------
    Fit
        The centers, memberships and labels, and how the search went.
    """
    # Defaults need no checking, which would be a good part of a small fit.
    given = {name: x for name, x in settings.items() if x is not _DEFAULTS.get(name, ...)}
    names = _column_names(X)
    samples = as_matrix(X, "X", holes=True)
    start = given.get("start", "")
    drawn = isinstance(start, str | Mapping) or callable(start)
    U = None if drawn else as_matrix(given.pop("start"), "start")
    first = None if centers is None else as_matrix(centers, "centers")
    if K is not None:
        given["K"] = K
    elif U is not None:
        given["K"] = U.shape[1]
    elif first is not None:
        given["K"] = len(first)
    search = resolve(Search, with_own_code(given, stored=False))
    if len(search.K) > 1:
        raise InputError("fit takes one K. To choose among several, use fcmsim.cluster.")
    _check_given(samples, search.K[0], U, first)

    plan = search.plan(once=U is not None or first is not None)
    with threads.using(search.jobs):
        found = fitting.fit(samples, as_weights(weights, len(samples)), search.K[0], plan, U, first)
    called = names or range(1, samples.shape[1] + 1)
    scale = dominant_column(samples, called) if found.clusters.covariances is None else []
    notes = notes_on([*found.findings, *scale], to_standardize="standardize X first")
    return Fit(
        found.clusters.centers,
        found.samples.memberships,
        found.samples.labels,
        found.samples.objective,
        found.run.iterations,
        found.run.converged,
        found.run.collapsed,
        found.clusters.m,
        [in_keywords(note) for note in notes],
        found.samples.typicalities,
        found.clusters,
        names,
    )


@speaks_python
def draw_start(
    name: AnyStart, K: int, n: int | None = None, seed: int = 0, X: ArrayLike | None = None
) -> Array:
    """Draw one starting matrix of memberships.

    Parameters
    ----------
    name : str or function
        A start, as `fit` takes it.
    K, n : int
        The numbers of clusters and of samples.
    seed : int
        Of the random numbers.
    X : array
        The samples, for a start that seeds centers. Those become memberships at m = 2.

    Returns
    -------
    array
        n × K, with rows that sum to 1.
    """
    settings = resolve(Search, with_own_code({"start": name, "K": K, "seed": seed}))
    samples = None if X is None else as_matrix(X, "X")
    if samples is not None and (n is None or settings.start not in MEMBERSHIP_STARTS):
        n = len(samples)
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError("draw_start needs n, a whole number of samples, or the samples X.")
    start = settings.start_named(settings.start)
    return fitting.starting_matrix(start, settings.K[0], n, settings.seed, samples)
