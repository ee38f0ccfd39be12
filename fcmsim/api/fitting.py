"""One clustering of an array, and starting matrices."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fcmsim.api.keywords import documented, in_keywords, speaks_python
from fcmsim.clustering.starts import CENTER_STARTS
from fcmsim.commands import fit as fitting
from fcmsim.common import Array, InputError, listing
from fcmsim.config.fitting import Search
from fcmsim.config.resolve import resolve
from fcmsim.data.arrays import as_matrix, as_weights
from fcmsim.data.scaling import dominant_column
from fcmsim.views.advice import notes_on_a_fit


@dataclass(frozen=True)
class Fit:
    """A clustering. Look at `converged`, `collapsed` and `notes` before you trust it."""

    centers: Array = field(repr=False)  # K × features
    memberships: Array = field(repr=False)  # n × K
    labels: Array = field(repr=False)  # each sample's column of largest membership, from 0
    objective: float
    iterations: int
    converged: bool
    collapsed: bool
    m: float
    notes: list[str]  # the diagnostics, in words
    columns: list[str] = field(default_factory=list, repr=False)  # if X had named ones

    @speaks_python
    def predict_proba(self, X: ArrayLike) -> Array:
        """The n × K memberships of new samples. Named columns are matched by name."""
        if self.columns and (names := _column_names(X)) and names != self.columns:
            if absent := [name for name in self.columns if name not in names]:
                raise InputError(f"X lacks columns of the fit: {listing(absent)}.")
            X = X.iloc[:, [names.index(name) for name in self.columns]]  # type: ignore[union-attr]
        samples, features = as_matrix(X, "X"), self.centers.shape[1]
        if samples.shape[1] != features:
            raise InputError(f"X must be n × {features}, as in the fit, not {samples.shape}.")
        return fitting.assign(samples, self.centers, self.m)[0]

    def predict(self, X: ArrayLike) -> Array:
        """The cluster of each new sample, from 0."""
        labels: Array = self.predict_proba(X).argmax(axis=1)
        return labels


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


@speaks_python
@documented(Search)
def fit(
    X: ArrayLike,
    K: int | None = None,
    *,
    m: float | str = "auto",
    start: str | ArrayLike = "kmeans++",
    centers: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    restarts: int = 10,
    relocate: bool | str = "auto",
    screen: bool = True,
    solver: str = "accelerated",
    stop: str = "membership",
    tol: float = 1e-5,
    max_iter: int = 1000,
    seed: int = 0,
    jobs: int | None = None,
    **other: Any,
) -> Fit:
    """Cluster the rows of X as they are given, with the search of `fcmsim cluster`.

    `start` may also be n × K memberships, and `centers` is K × features. Either runs once, keeps
    its order of clusters, and makes K needless. `weights` has a number for each row.
    """
    given = {name: value for name, value in locals().items() if name in Search.model_fields} | other
    names, samples = _column_names(X), as_matrix(X, "X")
    U = None if isinstance(start, str) else as_matrix(given.pop("start"), "start")
    first = None if centers is None else as_matrix(centers, "centers")
    if K is None:
        del given["K"]
        if U is not None:
            given["K"] = U.shape[1]
        elif first is not None:
            given["K"] = len(first)
    settings = resolve(Search, given)
    if len(settings.K) > 1:
        raise InputError("fit takes one K. To choose among several, use fcmsim.cluster.")
    _check_given(samples, settings.K[0], U, first)

    found = fitting.fit(samples, as_weights(weights, len(samples)), settings, U, first)
    notes = notes_on_a_fit([*found.findings, *dominant_column(samples, names)])
    return Fit(
        found.centers,
        found.memberships,
        found.labels,
        found.objective,
        found.iterations,
        found.converged,
        found.collapsed,
        found.m,
        [in_keywords(note) for note in notes],
        names,
    )


@speaks_python
def draw_start(
    name: str, K: int, n: int | None = None, seed: int = 0, X: ArrayLike | None = None
) -> Array:
    """An n × K starting matrix. A start that seeds centers needs X, and is taken at m = 2."""
    settings = resolve(Search, {"start": name, "K": K, "seed": seed})
    samples = None if X is None else as_matrix(X, "X")
    if samples is not None and (n is None or settings.start in CENTER_STARTS):
        n = len(samples)
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError("draw_start needs n, a whole number of samples, or the samples X.")
    return fitting.starting_matrix(settings.start, settings.K[0], n, settings.seed, samples)
