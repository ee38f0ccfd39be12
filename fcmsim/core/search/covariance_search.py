"""The search for clusters with covariances: how they are regularized, and starts worth running."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fcmsim.common import Array, InputError
from fcmsim.core.algorithms.covariance import scatter_matrix, whitening
from fcmsim.core.engine.distances import hard_partition
from fcmsim.core.engine.method import Method, Start
from fcmsim.core.engine.passes import memberships_at
from fcmsim.core.engine.prepared import PreparedData, prepare
from fcmsim.core.search.choice_of_m import at_the_best_m
from fcmsim.core.search.coreset import coreset
from fcmsim.core.search.own_starts import OwnStart
from fcmsim.core.search.plain_search import search
from fcmsim.core.search.restarts import BestRun, Plan, best_among, run_once, runs_from, starts_for

RIDGE = 5e-5  # of each variance, times the features: more of them leave more to chance
BORROWED = 0.25  # samples' worth of the pooled scatter that a cluster takes, for each feature
MAX_SHAPED_FEATURES = 1000  # a pass costs their square, and an update their cube
MAX_EXPLORED = 10  # features; with more, the likeliest of many starts is seldom the truest
MAX_AXES = 5  # each costs a search of its own
# In log-likelihood for each sample. Thin clusters that round ones miss gain more than this. A fit
# that gains less has seldom found truer groups: it has cut off a tail, or the rows of one code.
MIN_GAIN = 0.3
VIEW_RESTARTS = 3  # for the fit of one view, which is only one start among several
ROUGH_PASSES = 100  # for each start, before the best goes on to the end
ROUGH_TOL = 1e-3  # the relative change in J at which a start stops sooner


def regularized(data: PreparedData, K: int, plan: Plan) -> Method:
    name, features = plan.method.algorithm.name, len(data.origin)
    if features > MAX_SHAPED_FEATURES or data.n <= features + K:
        raise InputError(
            f"{name} estimates a covariance for each cluster. That takes more samples than "
            f"features + K, and at most {MAX_SHAPED_FEATURES:,} features; here are {data.n:,} "
            f"samples of {features:,}. Use fewer features, or --algorithm fcm."
        )
    if plan.ridge is None:
        ridge = np.maximum(RIDGE * features * data.variances, data.rounding)
    else:
        ridge = plan.ridge * data.variances
    borrowed = BORROWED * features / data.count if ridge.any() else 0
    return plan.method.tuned(features=data.features_present, ridge=tuple(ridge), borrowed=borrowed)


def _covariance(data: PreparedData) -> Array:
    return scatter_matrix(data.filled, data.weights / data.weights.sum(), data.mean)


def _standardized(data: PreparedData) -> PreparedData:
    return prepare(data.coordinates / np.sqrt(data.variances), data.weights)


def whitened(data: PreparedData) -> PreparedData:
    """Give the data with one variance in every direction or, if they are wide, in every feature."""
    features = len(data.mean)
    if features > MAX_EXPLORED:
        return _standardized(data)
    triangle = whitening(_covariance(data) + np.diag(RIDGE * features * data.variances))
    return prepare(data.filled @ triangle.T, data.weights)


def _views(data: PreparedData) -> list[PreparedData]:
    """Give the data in several coordinates, since round clusters differ in each."""
    views = [_standardized(data), data]
    if len(data.mean) <= MAX_EXPLORED:
        views.append(whitened(data))
    if 1 < len(data.mean) <= MAX_AXES:  # long clusters side by side part along one principal axis
        axes = np.linalg.eigh(_covariance(data))[1]
        views += [prepare(data.filled @ axis[:, None], data.weights) for axis in axes.T]
    return views


def _hard(view: PreparedData, centers: Array) -> Array:
    """Give K × n memberships of 0 and 1, which mean the same in every view."""
    return np.eye(len(centers))[:, hard_partition(view, centers).labels]


def _starts(data: PreparedData, K: int, plan: Plan, explore: bool) -> Start:
    """Start from fuzzy c-means in each view and, to `explore`, from the restarts asked for."""
    if isinstance(plan.start, Start):
        return plan.start
    own = isinstance(plan.start, OwnStart)  # which is promised the data in their own coordinates
    found = []
    if plan.restarts > 1:
        start = "kmeans++" if own else plan.start
        restarts = min(plan.restarts, VIEW_RESTARTS)
        plain = replace(
            plan.for_fcm(), choose_m=True, start=start, restarts=restarts, relocate=False
        )
        found = [_hard(view, search(view, K, plain).centers) for view in _views(data)]
    if explore or not found:
        # Seeds part streaks best in the whitened data, but a lone start may merge blobs there.
        scaled = whitened if found else _standardized
        view = data if own else scaled(data)
        for U, centers, _ in starts_for(view, K, plan.start, plan.method, plan.restarts, plan.seed):
            if centers is not None:
                found += [_hard(view, seeds) for seeds in centers]
            elif U is not None:
                found.extend(U)
    return Start(np.array(found))


def _go_on(best: BestRun, data: PreparedData, method: Method) -> BestRun:
    U = memberships_at(data, best.parameters, best.method)[0]
    further = run_once(data, Start(U[None]), method)
    return replace(further, iterations=best.iterations + further.iterations)


def _roughly(data: PreparedData, starts: Start, method: Method, explore: bool) -> BestRun:
    """Run all starts for a while. A likelihood is easily overfitted, so it favors the first."""
    rough = replace(method, stop="relative", tol=ROUGH_TOL, max_iter=ROUGH_PASSES)
    runs = runs_from(data, starts, rough)
    guide = method.algorithm.guide
    if guide and explore:  # it seldom moves far from a start, and its guide does
        free = replace(rough, algorithm=guide.tuned(**rough.tuning._asdict()))
        runs.append(_go_on(best_among(runs_from(data, starts, free)), data, rough))
    best = best_among(runs)
    # J is the variance of a round Gaussian that is as likely as the fit.
    if guide and runs[0].objective < best.objective * np.exp(2 * MIN_GAIN / len(data.mean)):
        return runs[0]
    return best if explore else replace(best, runs=1, hits=1)  # those were no restarts


def shaped_search(data: PreparedData, K: int, plan: Plan) -> BestRun:
    method = regularized(data, K, plan)
    sample = coreset(data, K, plan.seed) if plan.screen else data
    explore = len(data.mean) <= MAX_EXPLORED or isinstance(plan.start, OwnStart)
    starts = _starts(sample, K, plan, explore)

    def stages(m: float) -> Iterator[tuple[PreparedData, BestRun]]:
        if starts.shape[0] == 1:
            yield data, run_once(data, starts, method.at(m))
            return
        yield sample, (best := _roughly(sample, starts, method.at(m), explore))
        yield data, replace(_go_on(best, data, method.at(m)), runs=best.runs, hits=best.hits)

    return at_the_best_m(stages, plan)
