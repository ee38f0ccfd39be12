"""One clustering of an array: the search, and its result in the data's own units."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fcmsim.common import Array, InputError
from fcmsim.core import findings
from fcmsim.core.algorithms.declarations import Parameters
from fcmsim.core.algorithms.fcm import FCM, Algorithm
from fcmsim.core.algorithms.own import OwnAlgorithm
from fcmsim.core.engine.checks import check_matrix, prepared_for
from fcmsim.core.engine.clusters import Assignment, Clusters, assign, assigned, restored_clusters
from fcmsim.core.engine.distances import hard_partition, stable_order
from fcmsim.core.engine.method import Method, Start
from fcmsim.core.engine.passes import memberships_at
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.engine.random_streams import stream
from fcmsim.core.search.best_fit import best_fit
from fcmsim.core.search.choice_of_m import distinctness
from fcmsim.core.search.diagnostics import (
    FEW,
    SAME_OPTIMUM,
    collapse_bound,
)
from fcmsim.core.search.own_starts import OwnStart, draw_own
from fcmsim.core.search.restarts import ROUNDING, BestRun, Plan
from fcmsim.core.search.starts import MEMBERSHIP_STARTS, draw_block

MAX_ROTATED_PER_CLUSTER = 50  # samples; finding the span of more costs one fit more than it saves


@dataclass(frozen=True)
class Clustering:
    """A finished fit, in the data's own units."""

    clusters: Clusters
    samples: Assignment
    run: BestRun
    findings: list[object]


def in_stable_order(data: PreparedData, best: BestRun, strength: Array | None = None) -> BestRun:
    """Largest cluster first or, where each sample has a `strength`, quietest first."""
    if best.method.algorithm.euclidean and not best.method.tuning.noise_distance:
        labels = hard_partition(data, best.centers).labels
    else:
        labels = assigned(data, best.parameters, best.method).labels

    def by_cluster(values: Array) -> Array:
        return np.bincount(labels + 1, values, len(best.centers) + 1)[1:]  # less the noise

    order = stable_order(data, best.centers, by_cluster(data.weights))
    if strength is not None:
        # Not by power, which one blow in a window at a quiet regime's end would outweigh.
        mean = by_cluster(strength) / np.maximum(by_cluster(np.ones(data.n)), 1)
        order = order[np.argsort(mean[order], kind="stable")]
    algorithm = best.method.algorithm
    if isinstance(algorithm, OwnAlgorithm) and algorithm.knows_clusters_by_number(
        data.coordinates, data.weights, best.parameters, best.method.m, order
    ):
        return best
    return best.reordered(order)


def _small_clusters(
    labels: Array, best: BestRun, sample_name: Callable[[int], str]
) -> list[object]:
    sizes = np.bincount(labels + 1, minlength=len(best.centers) + 1)[1:]  # less the noise
    small = np.flatnonzero(sizes <= FEW).tolist()
    rows = {k + 1: [*map(sample_name, np.flatnonzero(labels == k).tolist())] for k in small}
    return [findings.SmallClusters(rows, best.method.algorithm.robust)] if rows else []


def _about_own_steps(algorithm: Algorithm, at_the_end: float, again: float) -> list[object]:
    """J was worked out twice for the same centers: at the run's end, and with the memberships."""
    if not isinstance(algorithm, OwnAlgorithm):
        return []
    if not math.isclose(at_the_end, again, rel_tol=SAME_OPTIMUM, abs_tol=ROUNDING):
        raise InputError(
            f"The algorithm {algorithm.name} gave the objective {at_the_end:.6g}, and then "
            f"{again:.6g} for the same centers. Its steps may draw nothing, and must keep what "
            "they learn in attributes that end in _."
        )
    return [findings.RisingObjective(algorithm.name, *rise) for rise in algorithm.rises.items()]


def finish(
    data: PreparedData, best: BestRun, plan: Plan, sample_name: Callable[[int], str]
) -> Clustering:
    """The memberships of the best run, and what a user should know about it."""
    if best.parameters.learned and best.parameters.learned.fault:
        raise InputError(best.parameters.learned.fault)
    K = len(best.centers)
    method = best.method
    algorithm = method.algorithm
    # Outliers would drag the means that centers are compared with.
    distinct = algorithm.robust or not algorithm.chooses_m or distinctness(data, best) >= 1
    clusters = restored_clusters(data, best.parameters, method)
    samples = assigned(data, best.parameters, method)
    bound = collapse_bound(data) if best.collapsed and algorithm.has_collapse_bound else math.nan
    found = [
        findings.Distinctness(K, method.m, plan.choose_m, best.collapsed, distinct, bound),
        *([] if best.converged else [findings.Capped(method.max_iter)]),
        *([findings.Restarts(best.runs, best.hits)] if K > 1 else []),
        *_about_own_steps(algorithm, data.objective(best.objective), samples.objective),
        *_small_clusters(samples.labels, best, sample_name),
        *findings.about_the_samples(data.holes, clusters, samples.labels),
    ]
    return Clustering(clusters, samples, best, found)


def fit(
    X: Array, weights: Array | None, K: int, plan: Plan, U: Array | None, centers: Array | None
) -> Clustering:
    """A start that is given, as n × K memberships or as centers, keeps its order of clusters."""
    rotate = len(X) <= MAX_ROTATED_PER_CLUSTER * K
    data = prepared_for(X, weights, K, [plan.method.algorithm], centers, rotate)
    if U is not None:
        plan = replace(plan, start=Start(memberships=U.T[None]))
    elif centers is not None:
        plan = replace(plan, start=Start(centers=data.place(centers)[None]))
    best = best_fit(data, K, plan)
    if not isinstance(plan.start, Start):
        best = in_stable_order(data, best)
    return finish(data, best, plan, "X[{}]".format)


def starting_matrix(start: str | OwnStart, K: int, n: int, seed: int, X: Array | None) -> Array:
    check_matrix(K, n)
    if isinstance(start, OwnStart):
        U, centers, _ = draw_own(start, np.empty((n, 0)) if X is None else X, K, seed, 0)
        if U is not None:
            return U[0].T  # type: ignore[no-any-return]
        assert X is not None and centers is not None
        return assign(X, Clusters(FCM.name, 2, centers[0])).memberships
    if start in MEMBERSHIP_STARTS:
        return MEMBERSHIP_STARTS[start](stream(seed, start, K, n, 0), K, n, None).memberships.T
    if X is None:
        raise InputError(f"The start {start} takes its centers from the data, so it needs X.")
    data = prepared_for(X, None, K)
    centers = draw_block(data, start, K, 1, seed, 0).centers
    assert centers is not None
    return memberships_at(data, Parameters(centers[0]), Method(2))[0].T
