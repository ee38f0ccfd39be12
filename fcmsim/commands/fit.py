"""One clustering of an array: the checks, the search, and the result in the data's own units."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from fcmsim.clustering import findings
from fcmsim.clustering.diagnostics import collapse_bound, distinct_rows
from fcmsim.clustering.engine import Method
from fcmsim.clustering.partition import stable_order
from fcmsim.clustering.search import Found, apartness, choose_m, relocate, restart, run_once
from fcmsim.clustering.space import Space, prepare
from fcmsim.clustering.starts import CENTER_STARTS, MEMBERSHIP_STARTS, Start, draw_block, stream
from fcmsim.clustering.threads import Map, one_blas_thread, thread_map
from fcmsim.clustering.update import lift, memberships_of, sweep
from fcmsim.common import Array, InputError
from fcmsim.config.fitting import Search
from fcmsim.config.limits import check_matrix
from fcmsim.data.arrays import check_weights

QUICK_RESTARTS = 2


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


@dataclass(frozen=True)
class Clustering:
    """A finished fit, in the data's own units."""

    centers: Array  # K × features
    memberships: Array  # n × K
    labels: Array
    objective: float
    iterations: int
    converged: bool
    collapsed: bool
    m: float
    findings: list[object]


def finish(space: Space, found: Found, order: Array, settings: Search, spread: Map) -> Clustering:
    U = memberships_of(space, found.centers[order], found.m, spread)
    labels = np.empty(space.n, np.intp)
    for first in range(0, space.n, 65_536):  # argmax across rows would copy all of U
        labels[first : first + 65_536] = U[:, first : first + 65_536].argmax(axis=0)
    bound = collapse_bound(space) if found.collapsed else np.nan
    auto, apart = settings.m == "auto", apartness(space, found)
    seen: list[object] = [
        findings.Distinctness(len(U), found.m, auto, found.collapsed, apart, bound)
    ]
    if not found.converged:
        seen.append(findings.Capped(settings.max_iter))
    seen.append(findings.Restarts(len(found.objectives), found.hits))
    if small := (np.flatnonzero(np.bincount(labels, minlength=len(U)) <= 2) + 1).tolist():
        seen.append(findings.SmallClusters(small))
    return Clustering(
        space.restore(found.centers[order]),
        U.T,
        labels,
        float(space.objective(found.objective)),
        found.iterations,
        found.converged,
        found.collapsed,
        found.m,
        seen,
    )


def fit(
    X: Array, weights: Array | None, settings: Search, U: Array | None, centers: Array | None
) -> Clustering:
    """A start that is given, as n × K memberships or as centers, keeps its order of clusters."""
    K = settings.K[0]
    space = space_for(X, weights, K, centers)
    given = None
    if U is not None:
        given = Start(memberships=U.T[:, None])
    elif centers is not None:
        given = Start(centers=space.place(centers)[:, None])
    with thread_map(settings.jobs) as spread:
        found = search(space, K, settings, spread, given)
        order = np.arange(K) if given else stable_order(space, found.centers)
        return finish(space, found, order, settings, spread)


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


def starting_matrix(name: str, K: int, n: int, seed: int, X: Array | None) -> Array:
    check_matrix(K, n)
    if name not in CENTER_STARTS:
        return MEMBERSHIP_STARTS[name](stream(seed, name, K, n, 0), K, n, None).memberships.T
    if X is None:
        raise InputError(f"The start {name} picks rows of the data, so it needs X.")
    space = space_for(X, None, K)
    centers = draw_block(space, name, K, 1, seed, 0).centers
    assert centers is not None
    return memberships_of(space, centers[:, 0], 2).T
