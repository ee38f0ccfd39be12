"""One clustering of an array: the checks, the search, and the result in the data's own units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from fcmsim.common import Array, InputError
from fcmsim.core.diagnostics import distinct_rows
from fcmsim.core.engine import Method
from fcmsim.core.partition import stable_order
from fcmsim.core.search import Found, choose_m, relocate, restart, run_once
from fcmsim.core.space import Space, prepare
from fcmsim.core.starts import CENTER_STARTS, MEMBERSHIP_STARTS, Start, draw_block, stream
from fcmsim.core.threads import Map, one_blas_thread, thread_map
from fcmsim.core.update import lift, memberships_of, sweep
from fcmsim.studies import advice
from fcmsim.studies.limits import check_matrix
from fcmsim.studies.resolve import resolve
from fcmsim.studies.settings import Search
from fcmsim.studies.values import whole

QUICK_RESTARTS = 2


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


def as_matrix(values: Any, name: str) -> Array:
    """Finite doubles, a sample to a row. A flat sequence is one column."""
    try:
        if np.ma.is_masked(values):
            raise ValueError("some are masked")
        if hasattr(values, "toarray"):
            raise ValueError("it is sparse, so pass its toarray()")
        matrix = np.asarray(values)
        if matrix.dtype.kind in "cmM":
            raise ValueError(f"its type is {matrix.dtype}")
        matrix = matrix.astype(float, copy=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} must hold real numbers: {error}.") from error
    if matrix.ndim not in (1, 2) or not matrix.size:
        raise InputError(f"{name} must be a table of numbers, but its shape is {matrix.shape}.")
    matrix = matrix.reshape(len(matrix), -1)
    if not (np.isfinite(matrix.min()) and np.isfinite(matrix.max())):
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(f"{name}[{row}, {column}] is {matrix[row, column]}, not a finite number.")
    return matrix


def check_weights(weights: Array | None) -> None:
    if weights is not None and not weights.any():
        raise InputError("All the weights are zero.")


def space_for(X: Array, weights: Array | None, K: int, centers: Array | None = None) -> Space:
    check_matrix(K, len(X))
    check_weights(weights)
    if (distinct := distinct_rows(X, weights, K)) < K:
        raise InputError(
            f"K = {K} is more than the number of distinct rows. Here K may be 1 to {distinct}."
        )
    with one_blas_thread():
        space = prepare(X, weights, centers)
    sizes = np.abs(space.coordinates[:: max(1, len(X) // 100)]).max(axis=1)
    if sizes.any() and np.median(sizes[sizes > 0]) < 1e-140:  # whose squares would vanish
        raise InputError("Some value is over 1e140 times the others. Does it mark a missing one?")
    return space


def search(
    space: Space, K: int, settings: Search, spread: Map, given: Start | None = None
) -> Found:
    @cache  # with few restarts or a given start, the quick fit is the full one
    def best_of(m: float, restarts: int) -> Found:
        method = Method(settings.solver, m, settings.stop, settings.tol, settings.max_iter)
        if given:
            U = None if given.memberships is None else given.memberships.copy()
            return run_once(space, Start(U, given.centers), method, spread)
        found = restart(space, K, settings.start, method, restarts, settings.seed, spread)
        # One restart is a request for one run of the algorithm, as it stands.
        return relocate(space, found, method, spread) if settings.restarts > 1 else found

    def run(m: float, quick: bool = False) -> Found:
        restarts = 1 if given else settings.restarts
        return best_of(m, min(QUICK_RESTARTS, restarts) if quick else restarts)

    return choose_m(space, run) if isinstance(settings.m, str) else run(settings.m)


def finish(
    space: Space, found: Found, order: Array, settings: Search, spread: Map, hints: Sequence[str]
) -> Fit:
    notes = advice.about_m(space, found, settings.m == "auto")
    U = memberships_of(space, found.centers[order], found.m, spread)
    labels = np.empty(space.n, np.intp)
    for first in range(0, space.n, 65_536):  # argmax across rows would copy all of U
        labels[first : first + 65_536] = U[:, first : first + 65_536].argmax(axis=0)
    notes += advice.about_search(found, settings.max_iter)
    return Fit(
        space.restore(found.centers[order]),
        U.T,
        labels,
        float(space.objective(found.objective)),
        found.iterations,
        found.converged,
        found.collapsed,
        found.m,
        [*notes, *advice.small_clusters(labels, len(U)), *hints],
    )


def as_weights(weights: Any, n: int) -> Array | None:
    if weights is None:
        return None
    column = as_matrix(weights, "weights")
    if column.shape != (n, 1) or column.min() < 0:
        raise InputError(f"weights must be {n} numbers, one for each row and none negative.")
    return column[:, 0]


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

    space = space_for(X, as_weights(weights, len(X)), K, centers)
    given = None
    if U is not None:
        given = Start(memberships=U.T[:, None])
    elif centers is not None:
        given = Start(centers=space.place(centers)[:, None])
    with thread_map(chosen.jobs) as spread:
        found = search(space, K, chosen, spread, given)
        order = np.arange(K) if given else stable_order(space, found.centers)
        return finish(space, found, order, chosen, spread, advice.dominant_column(X, names))


def _check_given(X: Array, K: int, U: Array | None, centers: Array | None) -> None:
    if U is not None and centers is not None:
        raise InputError("Give starting memberships or centers, not both.")
    if centers is not None and centers.shape != (K, X.shape[1]):
        raise InputError(f"centers must be K × features, {(K, X.shape[1])}, not {centers.shape}.")
    if U is not None and U.shape != (len(X), K):
        raise InputError(f"start must be n × K with n = {len(X)}, not {U.shape}. Is it transposed?")
    if U is not None and (U.min() < 0 or np.abs(U.sum(axis=1) - 1).max() > 1e-6):
        raise InputError("Each row of start must sum to 1, with no negative membership.")


def assign(
    X: Array, centers: Array, m: float, weights: Array | None = None, jobs: int | None = None
) -> tuple[Array, float]:
    """The n × K memberships of samples in given clusters, and the objective."""
    check_matrix(len(centers), len(X))
    with thread_map(jobs) as spread:
        space = prepare(X, weights, centers)
        U = np.zeros((len(centers), 1, len(X)))
        objective = sweep(space, lift(space.place(centers)[:, None]), U, m, spread=spread).objective
    return U[:, 0].T, float(space.objective(objective[0]))


def draw_start(name: str, K: int, n: int | None = None, seed: int = 0, X: Any = None) -> Array:
    """An n × K starting matrix. A start that seeds centers needs X, and is taken at m = 2."""
    chosen = resolve(Search, {"start": name, "K": K, "seed": seed})
    K = chosen.K[0]
    if chosen.start in CENTER_STARTS:
        if X is None:
            raise InputError(f"The start {name} picks rows of the data, so it needs X.")
        space = space_for(as_matrix(X, "X"), None, K)
        centers = draw_block(space, chosen.start, K, 1, chosen.seed, 0).centers
        assert centers is not None
        return memberships_of(space, centers[:, 0], 2).T
    try:
        n = whole(1, 10**9)(len(X) if n is None and X is not None else n)
    except ValueError as error:
        raise InputError(f"n: {error}") from None
    check_matrix(K, n)
    rng = stream(chosen.seed, chosen.start, K, n, 0)
    return MEMBERSHIP_STARTS[chosen.start](rng, K, n, None).memberships.T
