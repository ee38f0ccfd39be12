"""One clustering of an array, and starting matrices."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fcmsim.clustering.starts import CENTER_STARTS
from fcmsim.commands import fit as fitting
from fcmsim.common import Array, InputError
from fcmsim.config.fitting import Search
from fcmsim.config.resolve import resolve
from fcmsim.data.arrays import as_matrix, as_weights
from fcmsim.data.scaling import dominant_column
from fcmsim.views.advice import notes_on


@dataclass(frozen=True)
class Fit:
    centers: Array = field(repr=False)  # K × features
    memberships: Array = field(repr=False)  # n × K
    labels: Array = field(repr=False)  # each sample's column of largest membership, from 0
    objective: float
    iterations: int
    converged: bool
    collapsed: bool
    m: float
    notes: list[str]  # the diagnostics, in words


def fit(
    X: Any,
    K: int | None = None,
    *,
    start: Any = "kmeans++",
    centers: Any = None,
    weights: Any = None,
    **settings: Any,
) -> Fit:
    """Cluster the rows of X, with the defaults of `fcmsim cluster`.

    `start` is a name or n × K memberships, and `centers` is K × features. A given start runs once
    and keeps its order of clusters. Further settings: m, solver, stop, tol, max_iter, restarts,
    seed and jobs.
    """
    names = [str(name) for name in getattr(X, "columns", [])]
    X = as_matrix(X, "X")
    U = None if isinstance(start, str) else as_matrix(start, "start")
    centers = None if centers is None else as_matrix(centers, "centers")
    if U is None:
        settings["start"] = start
    if K is None:
        K = (
            settings.pop("k", None if centers is None else len(centers))
            if U is None
            else U.shape[1]
        )
    chosen = resolve(Search, settings if K is None else settings | {"K": K})
    if len(chosen.K) > 1:
        raise InputError("fit takes one K. To choose among several, use fcmsim.cluster.")
    K = chosen.K[0]
    _check_given(X, K, U, centers)

    found = fitting.fit(X, as_weights(weights, len(X)), chosen, U, centers)
    notes = notes_on([*found.findings, *dominant_column(X, names)])
    return Fit(
        found.centers,
        found.memberships,
        found.labels,
        found.objective,
        found.iterations,
        found.converged,
        found.collapsed,
        found.m,
        notes,
    )


def _check_given(X: Array, K: int, U: Array | None, centers: Array | None) -> None:
    if U is not None and centers is not None:
        raise InputError("Give starting memberships or centers, not both.")
    if centers is not None and centers.shape != (K, X.shape[1]):
        raise InputError(f"centers must be K × features, {(K, X.shape[1])}, not {centers.shape}.")
    if U is not None and U.shape != (len(X), K):
        raise InputError(f"start must be n × K with n = {len(X)}, not {U.shape}. Is it transposed?")
    if U is not None and (U.min() < 0 or np.abs(U.sum(axis=1) - 1).max() > 1e-6):
        raise InputError("Each row of start must sum to 1, with no negative membership.")


def draw_start(name: str, K: int, n: int | None = None, seed: int = 0, X: Any = None) -> Array:
    """An n × K starting matrix. A start that seeds centers needs X, and is taken at m = 2."""
    chosen = resolve(Search, {"start": name, "K": K, "seed": seed})
    X = None if X is None else as_matrix(X, "X")
    if X is not None and (n is None or chosen.start in CENTER_STARTS):
        n = len(X)
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError("draw_start needs n, a whole number of samples, or the samples X.")
    return fitting.starting_matrix(chosen.start, chosen.K[0], n, chosen.seed, X)
