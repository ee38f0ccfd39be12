"""Search for the best round clusters: restarts or k-means, relocation, and the choice of m.

Large data are searched on a sample, and only the winner runs on all of them. Where even the
sample's passes are costly, the restarts are runs of k-means. The algorithms with covariances or
outliers begin with this search too: see `best_fit.py`.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from fcmsim.common import Array
from fcmsim.core.engine.method import Method, Start
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.search.choice_of_m import FUZZIFIERS, at_the_best_m, highest_useful_m
from fcmsim.core.search.coreset import coreset
from fcmsim.core.search.hard_search import hard_search, without_small_clusters
from fcmsim.core.search.relocation import relocate
from fcmsim.core.search.restarts import BestRun, Plan, best_among, from_centers, restart, run_once

MAX_LIGHT_WORK = 500_000  # of a pass, up to which fuzzy restarts take only hundredths of a second
FIRST_STRETCH = 3  # passes, in which centers that merge have mostly shown it
SAMPLE_PASSES = 30  # at most; a sample's exact optimum is not the data's anyway
QUICK_RESTARTS = 2  # that show whether an m collapses, before all the restarts are spent on it

# The ever costlier fits of a sample at one m.
SampleFits = Callable[[float], Iterator[BestRun]]


def _begins_with_k_means(sample: PreparedData, K: int, plan: Plan) -> bool:
    """A user who names a start, or turns a step off, wants to see what fuzzy restarts do."""
    by_default = plan.start == "kmeans++" and plan.screen and plan.relocate
    return by_default and plan.method.algorithm.euclidean and sample.pass_work(K) > MAX_LIGHT_WORK


def _in_stretches(data: PreparedData, centers: Array, method: Method) -> Iterator[BestRun]:
    """One run, shown after ever longer stretches."""
    done, converged = 0, False
    while done < method.max_iter and not converged:
        stretch = min(max(FIRST_STRETCH, 2 * done), method.max_iter - done)
        run = from_centers(data, centers, replace(method, max_iter=stretch))
        done, centers, converged = done + run.iterations, run.centers, run.converged
        yield replace(run, method=method, iterations=done)


def _from_k_means(
    sample: PreparedData, K: int, plan: Plan, max_iter: int
) -> tuple[SampleFits, float]:
    """Try each m from the same hard centers. Also gives the highest m that is worth trying."""
    found, hard = hard_search(sample, K, plan)
    partitions = [hard, *without_small_clusters(sample, hard)]

    def fits(m: float) -> Iterator[BestRun]:
        centers = hard.means
        if len(partitions) > 1:
            brief = replace(plan.method, m=m, max_iter=FIRST_STRETCH)
            runs = [from_centers(sample, other.means, brief) for other in partitions]
            centers = best_among(runs).centers
        for run in _in_stretches(sample, centers, replace(plan.method, m=m, max_iter=max_iter)):
            yield replace(run, runs=plan.restarts, hits=found.hits)

    return fits, max(highest_useful_m(each, sample.weights) for each in partitions)


def _from_restarts(sample: PreparedData, K: int, plan: Plan, m: float) -> Iterator[BestRun]:
    method = plan.method.at(m)
    if isinstance(plan.start, Start):
        yield run_once(sample, plan.start, method)
        return
    in_doubt = plan.choose_m and m != FUZZIFIERS[0] and plan.restarts > QUICK_RESTARTS
    for restarts in (QUICK_RESTARTS, plan.restarts) if in_doubt else (plan.restarts,):
        best = restart(sample, K, plan.start, method, restarts, plan.seed)
        yield relocate(sample, best) if plan.relocate else best


def search(data: PreparedData, K: int, plan: Plan) -> BestRun:
    sample = coreset(data, K, plan.seed) if plan.screen else data
    if _begins_with_k_means(sample, K, plan):
        max_iter = plan.method.max_iter if sample is data else SAMPLE_PASSES
        fits, highest = _from_k_means(sample, K, plan, max_iter)
    else:
        fits = partial(_from_restarts, sample, K, plan)
        highest = FUZZIFIERS[0]

    def stages(m: float) -> Iterator[tuple[PreparedData, BestRun]]:
        """A collapsing fit is slow, so an m is given up at the first sign of one."""
        for best in fits(m):
            yield sample, best
        if sample is not data:
            for run in _in_stretches(data, best.centers, plan.method.at(m)):
                yield data, replace(run, runs=best.runs, hits=best.hits)

    return at_the_best_m(stages, plan, highest)
