"""The search for the best clustering with K clusters, and for the m that keeps them distinct."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from fcmsim.clustering.coreset import coreset
from fcmsim.clustering.diagnostics import LEAST_SEPARATION, separation
from fcmsim.clustering.method import Method, Start
from fcmsim.clustering.partition import hard_partition
from fcmsim.clustering.prepared import PreparedData
from fcmsim.clustering.relocation import relocate
from fcmsim.clustering.restarts import BestRun, from_centers, restart, run_once

FUZZIFIERS = (2.0, 1.7, 1.5, 1.35, 1.25, 1.15, 1.1, 1.05)
QUICK_RESTARTS = 2
GLANCE = 12  # passes over all the data that show whether a sample's clusters stay apart


@dataclass(frozen=True)
class Plan:
    method: Method
    choose_m: bool  # in place of the method's own
    start: str | Start  # a name to draw restarts by, or one start that is given
    restarts: int
    seed: int
    relocate: bool
    screen: bool  # whether large data are searched on a sample


def separation_of(data: PreparedData, best: BestRun) -> float:
    return 0.0 if best.collapsed else separation(best.centers, hard_partition(data, best.centers))


def search(data: PreparedData, K: int, plan: Plan) -> BestRun:
    """The fit at the largest m that keeps the clusters distinct, or else comes nearest to it."""
    if isinstance(plan.start, Start) and not plan.choose_m:
        return run_once(data, plan.start, plan.method)
    sample = coreset(data, K, plan.seed) if plan.screen else data

    @cache  # with few restarts or a given start, the quick fit is the full one
    def on_the_sample(m: float, restarts: int) -> BestRun:
        method = replace(plan.method, m=m)
        if isinstance(plan.start, Start):
            return run_once(sample, plan.start, method)
        best = restart(sample, K, plan.start, method, restarts, plan.seed)
        return relocate(sample, best) if plan.relocate else best

    def on_all(m: float, max_iter: int) -> BestRun:
        best = on_the_sample(m, plan.restarts)
        if sample is data:
            return best
        whole = from_centers(data, best.centers, replace(best.method, max_iter=max_iter))
        return replace(whole, runs=best.runs, hits=best.hits)

    cap = plan.method.max_iter
    if not plan.choose_m:
        return on_all(plan.method.m, cap)

    def stages(m: float) -> Iterator[tuple[PreparedData, BestRun]]:
        """A collapsing fit is slow, so cheap signs of one are looked for first."""
        if m != FUZZIFIERS[0]:
            yield sample, on_the_sample(m, min(QUICK_RESTARTS, plan.restarts))
        yield sample, on_the_sample(m, plan.restarts)
        if sample is not data:
            yield data, (glance := on_all(m, min(GLANCE, cap)))
            yield (
                data,
                replace(glance, method=replace(plan.method, m=m))
                if glance.converged
                else on_all(m, cap),
            )

    scores = {}
    for m in FUZZIFIERS:
        for seen, best in stages(m):
            scores[m] = separation_of(seen, best)
            if scores[m] < LEAST_SEPARATION:
                break
        else:
            return best
    return on_all(max(scores, key=scores.__getitem__), cap)
