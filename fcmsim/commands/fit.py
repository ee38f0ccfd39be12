"""One clustering of an array: the search, and its result in the data's own units."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fcmsim.clustering import findings, threads
from fcmsim.clustering.diagnostics import collapse_bound, distinct_rows, separation
from fcmsim.clustering.geometry import squared_distances
from fcmsim.clustering.method import Method, Start
from fcmsim.clustering.partition import Partition, hard_partition, stable_order
from fcmsim.clustering.passes import memberships_at
from fcmsim.clustering.prepared import PreparedData, prepare
from fcmsim.clustering.restarts import BestRun
from fcmsim.clustering.search import FUZZIFIERS, Plan, search
from fcmsim.clustering.seeding import stream
from fcmsim.clustering.starts import CENTER_STARTS, MEMBERSHIP_STARTS, draw_block
from fcmsim.common import Array, InputError
from fcmsim.config.fitting import Search
from fcmsim.config.limits import check_matrix
from fcmsim.data.arrays import check_weights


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


def prepared_for(
    X: Array, weights: Array | None, K: int, centers: Array | None = None
) -> PreparedData:
    check_matrix(K, len(X))
    check_weights(weights)
    if (distinct := distinct_rows(X, weights, K)) < K:
        raise InputError(
            f"K = {K} is more than the number of distinct rows. Here K may be 1 to {distinct}."
        )
    data = prepare(X, weights, centers)
    if data.scale > 1:
        sizes = np.nanmax(np.abs(data.rows(slice(None, None, max(1, len(X) // 100)))), axis=1)
        if sizes.any() and np.median(sizes[sizes > 0]) < 1e-140:  # whose squares would vanish
            raise InputError(
                "Some value is over 1e140 times the others. Does it mark a missing one?"
            )
    return data


def plan_of(settings: Search, given: Start | None = None) -> Plan:
    m = FUZZIFIERS[0] if settings.m == "auto" else settings.m
    method = Method(settings.solver, m, settings.stop, settings.tol, settings.max_iter)
    restarts = 1 if given else settings.restarts
    # One restart is a request for one run of the algorithm, as it stands.
    relocate = restarts > 1 if settings.relocate == "auto" else settings.relocate
    screen = settings.screen and restarts > 1
    start = given or settings.start
    return Plan(method, settings.m == "auto", start, restarts, settings.seed, relocate, screen)


def _findings(data: PreparedData, best: BestRun, hard: Partition, plan: Plan) -> list[object]:
    K, method = len(best.centers), best.method
    apart = 0.0 if best.collapsed else separation(best.centers, hard)
    bound = collapse_bound(data) if best.collapsed else math.nan
    found: list[object] = [
        findings.Distinctness(K, method.m, plan.choose_m, best.collapsed, apart, bound)
    ]
    if not best.converged:
        found.append(findings.Capped(method.max_iter))
    found.append(findings.Restarts(best.runs, best.hits))
    sizes = np.bincount(hard.labels, minlength=K).tolist()
    if small := [k + 1 for k, size in enumerate(sizes) if size <= 2]:
        found.append(findings.SmallClusters(small))
    return found


def in_stable_order(data: PreparedData, best: BestRun) -> BestRun:
    order = stable_order(data, best.centers, hard_partition(data, best.centers).sizes)
    return replace(best, centers=best.centers[order])


def finish(data: PreparedData, best: BestRun, plan: Plan) -> Clustering:
    hard = hard_partition(data, best.centers)
    found, labels = _findings(data, best, hard, plan), hard.labels
    del hard  # before the memberships take their room
    return Clustering(
        data.restore(best.centers),
        memberships_at(data, best.centers, best.method)[0].T,
        labels,
        float(data.objective(best.objective)),
        best.iterations,
        best.converged,
        best.collapsed,
        best.method.m,
        found,
    )


def fit(
    X: Array, weights: Array | None, settings: Search, U: Array | None, centers: Array | None
) -> Clustering:
    """A start that is given, as n × K memberships or as centers, keeps its order of clusters."""
    with threads.using(settings.jobs):
        data, given = prepared_for(X, weights, settings.K[0], centers), None
        if U is not None:
            given = Start(memberships=U.T[None])
        elif centers is not None:
            given = Start(centers=data.place(centers)[None])
        plan = plan_of(settings, given)
        best = search(data, settings.K[0], plan)
        return finish(data, best if given else in_stable_order(data, best), plan)


def at_m(m: float) -> Method:
    """For working out memberships, of which only m decides."""
    return Method("plain", m, "membership", 1, 1)


def assign(
    X: Array, centers: Array, m: float, weights: Array | None = None, jobs: int | None = None
) -> tuple[Array, float]:
    """The n × K memberships of samples in given clusters, and the objective."""
    check_matrix(len(centers), len(X))
    with threads.using(jobs):
        data = prepare(X, weights, centers)
        U, objective = memberships_at(data, data.place(centers), at_m(m))
    return U.T, float(data.objective(objective))


def distances(X: Array, centers: Array) -> Array:
    """n × K, in the data's own units."""
    data = prepare(X, centers=centers)
    found: Array = np.sqrt(squared_distances(data.coordinates, data.place(centers)).T) * data.scale
    return found


def starting_matrix(name: str, K: int, n: int, seed: int, X: Array | None) -> Array:
    check_matrix(K, n)
    if name not in CENTER_STARTS:
        return MEMBERSHIP_STARTS[name](stream(seed, name, K, n, 0), K, n, None).memberships.T
    if X is None:
        raise InputError(f"The start {name} picks rows of the data, so it needs X.")
    data = prepared_for(X, None, K)
    centers = draw_block(data, name, K, 1, seed, 0).centers
    assert centers is not None
    return memberships_at(data, centers[0], at_m(2))[0].T
