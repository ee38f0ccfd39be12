"""The plan of a search, its runs from several starts, and the best of them: that with least J."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from fcmsim.common import Array
from fcmsim.core.algorithms.declarations import Parameters
from fcmsim.core.engine.method import Method, Start
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.engine.random_streams import restarts_in_a_block
from fcmsim.core.engine.solving import solve
from fcmsim.core.search.diagnostics import at_best
from fcmsim.core.search.own_starts import OwnStart, begin_own
from fcmsim.core.search.starts import draw_block, is_deterministic

ROUNDING = 1e-10  # objectives this near, relatively, are equal


@dataclass(frozen=True)
class Plan:
    method: Method
    choose_m: bool = True  # in place of the method's own
    start: str | OwnStart | Start = "kmeans++"  # what draws the restarts, or the one start given
    restarts: int = 10
    seed: int = 0
    relocate: bool = True
    screen: bool = True  # whether large data are searched on a sample
    # What the user has set of the tuning, in the data's own units. The rest comes from the data.
    ridge: float | None = None
    noise_distance: float | None = None
    scales: tuple[float, ...] = ()
    # The distance between two levels of a category, which alone never makes a row noise.
    level_distance: float = 0

    def for_fcm(self) -> "Plan":
        """The same search with fuzzy c-means, from which the other algorithms go on."""
        return replace(self, method=Method(self.method.m))


@dataclass(frozen=True)
class BestRun:
    """The best of some runs, in the coordinates of the prepared data."""

    parameters: Parameters
    method: Method
    objective: float
    iterations: int = 0
    converged: bool = False
    collapsed: bool = False
    runs: int = 1
    hits: int = 1  # how many of the runs ended at this optimum

    @property
    def centers(self) -> Array:
        return self.parameters.centers

    def reordered(self, order: Array) -> "BestRun":
        *by_cluster, learned = self.parameters
        parameters = Parameters._make(
            [*(x if x is None else x[order] for x in by_cluster), learned]
        )
        scales = self.method.tuning.scales
        method = self.method.tuned(scales=tuple(scales[k] for k in order if scales))
        return replace(self, parameters=parameters, method=method)


def runs_from(data: PreparedData, start: Start, method: Method) -> list[BestRun]:
    ends = solve(data, start, method)
    figures = ends.objective, ends.iterations, ends.converged, ends.collapsed
    rows = zip(*(column.tolist() for column in figures), strict=True)
    return [BestRun(ends.parameters(t), method, *row) for t, row in enumerate(rows)]


def run_once(data: PreparedData, start: Start, method: Method) -> BestRun:
    return runs_from(data, start, method)[0]


def from_centers(data: PreparedData, centers: Array, method: Method) -> BestRun:
    return run_once(data, Start(centers=centers[None]), method)


def best_among(runs: list[BestRun]) -> BestRun:
    objectives = np.array([run.objective for run in runs])
    # The first of the equally good, so that rounding on another machine picks the same one.
    least = objectives.min()
    best = runs[int((objectives <= least + ROUNDING * abs(least)).argmax())]
    return replace(best, runs=len(runs), hits=int(at_best(objectives, best.objective).sum()))


def starts_for(
    data: PreparedData, K: int, start: str | OwnStart, method: Method, restarts: int, seed: int
) -> Iterator[Start]:
    if is_deterministic(start):
        restarts = min(restarts, 1)
    if isinstance(start, OwnStart):
        yield from (begin_own(start, data, K, method, seed, trial) for trial in range(restarts))
        return
    size = restarts_in_a_block(K, data.n, len(data.origin))
    for block, first in enumerate(range(0, restarts, size)):
        yield draw_block(data, start, K, min(size, restarts - first), seed, block)


def restart(
    data: PreparedData, K: int, start: str | OwnStart, method: Method, restarts: int, seed: int
) -> BestRun:
    # k-means++ goes by squared distance, and so seeds on outliers. Under another distance a center
    # may stay on one for good, so half of the restarts begin at random rows.
    blind = restarts // 2 if start == "kmeans++" and not method.algorithm.euclidean else 0
    starts = chain(
        starts_for(data, K, start, method, restarts - blind, seed),
        starts_for(data, K, "samples", method, blind, seed),
    )
    return best_among([run for block in starts for run in runs_from(data, block, method)])
