"""The best of several runs."""

from dataclasses import dataclass

import numpy as np

from fcmsim.clustering.diagnostics import at_best
from fcmsim.clustering.method import Method, Outcome, Start
from fcmsim.clustering.prepared import PreparedData
from fcmsim.clustering.seeding import restarts_in_a_block
from fcmsim.clustering.solving import solve
from fcmsim.clustering.starts import draw_block
from fcmsim.common import Array


@dataclass(frozen=True)
class BestRun:
    """The best of some runs, in the coordinates of the prepared data."""

    centers: Array
    method: Method
    objective: float
    iterations: int
    converged: bool
    collapsed: bool
    runs: int = 1
    hits: int = 1  # how many of the runs ended at this optimum


def _taken(ends: Outcome, i: int, method: Method, runs: int, hits: int) -> BestRun:
    figures = float(ends.objective[i]), int(ends.iterations[i])
    flags = bool(ends.converged[i]), bool(ends.collapsed[i])
    return BestRun(ends.centers[i], method, *figures, *flags, runs, hits)


def run_once(data: PreparedData, start: Start, method: Method) -> BestRun:
    return _taken(solve(data, start, method), 0, method, 1, 1)


def from_centers(data: PreparedData, centers: Array, method: Method) -> BestRun:
    return run_once(data, Start(centers=centers[None]), method)


def restart(
    data: PreparedData, K: int, start: str, method: Method, restarts: int, seed: int
) -> BestRun:
    size = restarts_in_a_block(K, data.n, len(data.origin))
    counts = [min(size, restarts - first) for first in range(0, restarts, size)]
    blocks = [
        solve(data, draw_block(data, start, K, count, seed, block), method)
        for block, count in enumerate(counts)
    ]
    ends = Outcome(*map(np.concatenate, zip(*blocks, strict=True)))
    # The first of the equally good, so that rounding on another machine picks the same one.
    winner = int((ends.objective <= ends.objective.min() * (1 + 1e-10)).argmax())
    hits = int(at_best(ends.objective, ends.objective[winner]).sum())
    return _taken(ends, winner, method, restarts, hits)
