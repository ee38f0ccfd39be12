"""The search for the other algorithms: their tuning from the data, and starts worth running."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from fcmsim.clustering.algorithms.interface import Tuning
from fcmsim.clustering.coreset import coreset
from fcmsim.clustering.covariance import whitening_of
from fcmsim.clustering.geometry import squared_distances
from fcmsim.clustering.method import Method, Start
from fcmsim.clustering.outliers import reach_of
from fcmsim.clustering.own_starts import OwnStart
from fcmsim.clustering.partition import hard_partition
from fcmsim.clustering.passes import memberships_at
from fcmsim.clustering.prepared import PreparedData, prepare
from fcmsim.clustering.restarts import BestRun, best_of, from_centers, run_once, starts_for
from fcmsim.clustering.search import Plan, at_the_best_m, distinctness, search
from fcmsim.common import Array, InputError

RIDGE_PER_FEATURE = 5e-4  # of each feature's variance; more features leave more to chance
MOST_SHAPED_FEATURES = 1000
MOST_WHITENED = 10  # features; whitening more brings up mostly noise
STIFF_RIDGES = (0.3, 0.05)
NARROWINGS = (1, 0.7, 0.5, 0.35, 0.25, 0.12)
ROUGH_PASSES = 100  # for each start of shaped clusters, before the best goes on to the end


def best_fit(data: PreparedData, K: int, plan: Plan) -> BestRun:
    if plan.method.kind.shaped:
        return _shaped(data, K, plan)
    return _robust(data, K, plan) if plan.method.kind.robust else search(data, K, plan)


def for_trials(data: PreparedData, K: int, plan: Plan) -> tuple[Method, PreparedData]:
    """The method with its tuning, and the data on which its trials' centers are seeded."""
    if plan.method.kind.shaped:
        return _regularized(data, K, plan), data
    if not plan.method.kind.robust:
        return plan.method, data
    method, inliers, _ = _against_outliers(data, K, plan)
    if method.tuning.scales and not plan.scales:  # a trial's clusters come in any order
        method = method.tuned(scales=(math.sqrt(np.square(method.tuning.scales).mean()),) * K)
    return method, inliers


def _of_fcm(plan: Plan) -> Plan:
    return replace(plan, method=Method(Tuning(plan.method.m)))


def _scales(data: PreparedData, fit: BestRun) -> tuple[float, ...]:
    """Each cluster's RMS radius under fuzzy c-means, as Krishnapuram and Keller (1993) advise."""
    pull = data.weights * memberships_at(data, fit.parameters, fit.method)[0] ** fit.method.m
    squares = np.vecdot(pull, squared_distances(data.coordinates, fit.centers))
    radii = np.sqrt(np.divide(squares, pull.sum(axis=1), out=squares, where=squares > 0))
    return tuple(np.where(radii > 0, radii, radii.max() or data.radius).tolist())


def _against_outliers(
    data: PreparedData, K: int, plan: Plan
) -> tuple[Method, PreparedData, BestRun]:
    """The tuned method, the data without outliers, and fuzzy c-means on those."""
    given = plan.noise_distance and plan.noise_distance / data.scale
    distance, inliers = reach_of(data, K, plan.seed, given)
    first = search(inliers, K, _of_fcm(plan))
    method = plan.method.tuned(m=first.method.m)
    if "noise_distance" in method.kind.settings:
        return method.tuned(noise_distance=distance), inliers, first
    if len(plan.scales) not in (0, 1, K):
        raise InputError(f"--scales takes one value, or one for each of the {K} clusters.")
    scales = tuple(scale / data.scale for scale in plan.scales) or _scales(inliers, first)
    return method.tuned(scales=scales * (K // len(scales))), inliers, first


def _robust(data: PreparedData, K: int, plan: Plan) -> BestRun:
    method, inliers, first = _against_outliers(data, K, plan)
    if isinstance(plan.start, Start):
        return run_once(data, plan.start, method)
    # In many dimensions a sample is nearly as typical of one cluster as of the next, which draws
    # the centers together. Narrower scales keep them apart.
    for narrowing in NARROWINGS if method.tuning.scales and not plan.scales else (1,):
        scales = tuple(narrowing * scale for scale in method.tuning.scales)
        best = from_centers(data, first.centers, method.tuned(scales=scales))
        if distinctness(inliers, best) >= min(1, 0.9 * distinctness(inliers, first)):
            break
    return replace(best, runs=first.runs, hits=first.hits)


def _regularized(data: PreparedData, K: int, plan: Plan) -> Method:
    name, features = plan.method.algorithm, len(data.origin)
    if data.holes is not None:
        raise InputError(
            f"{name} cannot estimate covariances from rows with missing values. "
            "Remove those rows, or use --algorithm fcm."
        )
    if features > MOST_SHAPED_FEATURES or data.n <= features + K:
        raise InputError(
            f"{name} estimates a covariance for each cluster. That takes more samples than "
            f"features + K, and at most {MOST_SHAPED_FEATURES:,} features; here are {data.n:,} "
            f"samples of {features:,}. Use fewer features, or --algorithm fcm."
        )
    ridge = RIDGE_PER_FEATURE * features if plan.ridge is None else plan.ridge
    borrowed = features / data.count if ridge else 0
    return plan.method.tuned(ridge=tuple(ridge * data.variances), borrowed=borrowed)


def views(data: PreparedData) -> list[PreparedData]:
    """The data standardized, as they are, and whitened. Round clusters differ in each."""
    X, weights = data.coordinates, data.weights
    found = [prepare(X / np.sqrt(data.variances), weights), data]
    if X.shape[1] <= MOST_WHITENED:
        ridge = Tuning(2, tuple(1e-3 * data.variances))
        found.append(
            prepare(X @ whitening_of(X, weights[None], data.mean[None], ridge)[0].T, weights)
        )
    return found


def _hard(view: PreparedData, centers: Array) -> Start:
    labels = hard_partition(view, centers).labels
    return Start((labels == np.arange(len(centers))[:, None])[None].astype(float))


def _shaped_starts(data: PreparedData, K: int, plan: Plan) -> list[Start]:
    """The restarts, spread over the views; if there are several, each view's own fit too."""
    if isinstance(plan.start, Start):
        return [plan.start]
    seen, starts = views(data), []
    if plan.restarts > 1:
        round_fit = Plan(Method(Tuning(2)), seed=plan.seed, restarts=min(plan.restarts, 5))
        starts = [_hard(view, search(view, K, round_fit).centers) for view in seen]
    if isinstance(plan.start, OwnStart):  # it is promised the data in their own coordinates
        seen = [data]
    for i, view in enumerate(seen):
        count = len(range(i, plan.restarts, len(seen)))
        for U, centers, _ in starts_for(view, K, plan.start, plan.method, count, plan.seed + i):
            if centers is not None:
                starts += [_hard(view, seeds) for seeds in centers]
            elif U is not None:
                starts += [Start(own[None]) for own in U]
    return starts


def _shaped(data: PreparedData, K: int, plan: Plan) -> BestRun:
    method = _regularized(data, K, plan)
    sample = coreset(data, K, plan.seed) if plan.screen else data
    starts = _shaped_starts(sample, K, plan)
    # Gath-Geva's memberships are probabilities at m = 2, and it does not collapse there.
    chooses_m = plan.choose_m and method.algorithm != "gath-geva"

    def go_on(best: BestRun, on: PreparedData, method: Method) -> BestRun:
        U = memberships_at(on, best.parameters, best.method)[0]
        return run_once(on, Start(U[None]), method)

    @cache
    def roughly(m: float, count: int) -> BestRun:
        rough = replace(method.tuned(m=m), stop="relative", tol=1e-5, max_iter=ROUGH_PASSES)
        runs = [run_once(sample, start, rough) for start in starts[:count]]
        if method.algorithm == "gath-geva":
            # It seldom moves far from its start. Clusters of one volume, or stiffer ones, do.
            free = replace(rough, algorithm="gustafson-kessel")
            guides = [best_of([run_once(sample, start, free) for start in starts[:3]])]
            for ridge in STIFF_RIDGES:
                stiff = rough.tuned(ridge=tuple(ridge * data.variances))
                guides += [run_once(sample, start, stiff) for start in starts[:2]]
            runs += [go_on(guide, sample, rough) for guide in guides]
        return best_of(runs)

    def stages(m: float) -> Iterator[tuple[PreparedData, BestRun]]:
        if len(starts) == 1:
            yield data, run_once(data, starts[0], method.tuned(m=m))
            return
        if chooses_m:
            yield sample, roughly(m, 3)
        yield sample, (best := roughly(m, len(starts)))
        yield data, replace(go_on(best, data, method.tuned(m=m)), runs=best.runs, hits=best.hits)

    if chooses_m:
        return at_the_best_m(stages)
    *_, (_, best) = stages(method.m)
    return best
