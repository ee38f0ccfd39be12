"""Blocks of trials, the units of work that threads and Dask workers are handed."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from fcmsim.clustering.method import Method, Start
from fcmsim.clustering.prepared import PreparedData
from fcmsim.clustering.seeding import stream, trials_in_a_block
from fcmsim.clustering.solving import solve
from fcmsim.clustering.starts import CENTER_STARTS, MEMBERSHIP_STARTS, Draw, draw_block
from fcmsim.common import Array

ENDING = np.dtype(
    [("iterations", np.int32), ("objective", float), ("converged", bool), ("collapsed", bool)]
)


class Block(NamedTuple):
    """What a block of trials gave."""

    trials: Array  # a record for each, with a field for each measure
    totals: Array = np.zeros(0)  # a record of sums over them all, where a study needs any


class Cell(Protocol):
    """One setting of a study."""

    @property
    def size(self) -> int:
        """The trials in a block."""

    def run(self, data: PreparedData | None, block: int, count: int) -> Block:
        """The first `count` trials of a block."""


class MatrixCell(NamedTuple):
    """A cell of Table 1, whose trials draw a starting matrix and measure its spread r."""

    start: str
    K: int
    n: int
    levels: int | None
    seed: int

    @property
    def size(self) -> int:
        return trials_in_a_block(self.K, self.n)

    def draw(self, block: int) -> Draw:
        rng = stream(self.seed, self.start, self.K, self.n, block)
        return MEMBERSHIP_STARTS[self.start](rng, self.K, self.size * self.n, self.levels)

    def run(self, data: PreparedData | None, block: int, count: int) -> Block:
        """The totals are the draws made, and each cluster's Σ (u − M) and Σ (u − M)²."""
        drawn = self.draw(block)
        U = drawn.memberships[:, : count * self.n]
        attempts = U.shape[1] if drawn.attempts is None else drawn.attempts[: U.shape[1]].sum()
        U -= 1 / self.K
        by_trial = U.reshape(self.K, count, self.n)
        squares = np.vecdot(by_trial, by_trial)
        fields = [("attempts", float), ("offsets", float, self.K), ("squares", float, self.K)]
        totals = np.array([(attempts, U.sum(axis=1), squares.sum(axis=1))], fields)
        return Block(squares.sum(axis=0).view([("r", float)]), totals)


@dataclass(frozen=True, eq=False)
class Outliers:
    """Samples on which no center is seeded. They follow from the settings, so no key shows them."""

    rows: Array = field(default_factory=lambda: np.zeros(0, int), repr=False)


class RunCell(NamedTuple):
    """A cell of Table 2, whose trials run from a start to their end."""

    start: str
    K: int
    method: Method
    seed: int
    size: int
    outliers: Outliers = Outliers()

    def draw(self, data: PreparedData, block: int) -> Start:
        if len(self.outliers.rows):
            weights = data.weights.copy()
            weights[self.outliers.rows] = 0
            data = data.reweighted(weights)
        return draw_block(data, self.start, self.K, self.size, self.seed, block)

    def run(self, data: PreparedData | None, block: int, count: int) -> Block:
        assert data is not None
        return Block(self.endings(data, self.draw(data, block).only(slice(count))))

    def tied(self, data: PreparedData, block: int) -> Array:
        """Which trials of a block had two equally good rows to seed a center on."""
        if self.start not in CENTER_STARTS:
            return np.zeros(self.size, bool)
        rng = stream(self.seed, self.start, self.K, data.n, block)
        return CENTER_STARTS[self.start](rng, data, self.K, self.size).ties > 0

    def endings(self, data: PreparedData, start: Start, objectives: Array | None = None) -> Array:
        end = solve(data, start, self.method, many=True, objectives=objectives)
        trials = np.empty(len(end.objective), ENDING)
        trials["iterations"], trials["objective"] = end.iterations, data.objective(end.objective)
        trials["converged"], trials["collapsed"] = end.converged, end.collapsed
        return trials


class Task(NamedTuple):
    cell: Cell
    block: int
    trials: int  # how many of the block's trials are wanted

    @property
    def rows(self) -> slice:
        """Its place among the cell's trials."""
        return slice(self.block * self.cell.size, self.block * self.cell.size + self.trials)

    def run(self, data: PreparedData | None) -> Block:
        return self.cell.run(data, self.block, self.trials)
