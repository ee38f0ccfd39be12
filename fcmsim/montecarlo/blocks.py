"""The units of work that processes and Dask workers are handed. Each gives one flat array."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fcmsim.clustering.engine import Method, Outcome, solve
from fcmsim.clustering.space import Space
from fcmsim.clustering.starts import MEMBERSHIP_STARTS, Draw, Start, block_size, draw_block, stream
from fcmsim.clustering.threads import Map
from fcmsim.clustering.update import Pass
from fcmsim.common import Array


class Spreads(NamedTuple):
    """One cell of Table 1."""

    start: str
    K: int
    n: int
    levels: int | None
    seed: int

    @property
    def size(self) -> int:
        return block_size(self.K, self.n)

    def draw(self, block: int) -> Draw:
        rng = stream(self.seed, self.start, self.K, self.n, block)
        return MEMBERSHIP_STARTS[self.start](rng, self.K, self.size * self.n, self.levels)

    def run(self, space: Space | None, block: int, count: int, spread: Map = map) -> Array:
        """Rows of sums, then r of each trial; `sums_and_spreads` takes it apart."""
        drawn = self.draw(block)
        U = drawn.memberships[:, : count * self.n]
        attempts = U.shape[1] if drawn.attempts is None else drawn.attempts[: U.shape[1]].sum()
        U -= 1 / self.K
        by_trial = U.reshape(self.K, count, self.n)
        squares = np.vecdot(by_trial, by_trial)
        return np.concatenate([[attempts], U.sum(axis=1), squares.sum(axis=1), squares.sum(axis=0)])

    def sums_and_spreads(self, result: Array) -> tuple[Array, Array]:
        """(Draws made, Σ (u − M) for each cluster, Σ (u − M)² for each cluster), and r."""
        return result[: 1 + 2 * self.K], result[1 + 2 * self.K :]


class Runs(NamedTuple):
    """One cell of Table 2."""

    start: str
    K: int
    method: Method
    seed: int
    size: int

    def draw(self, space: Space, block: int) -> Start:
        return draw_block(space, self.start, self.K, self.size, self.seed, block)

    def solve(
        self, space: Space, block: int, spread: Map, watch: Callable[[Array, Pass], None] | None
    ) -> Outcome:
        return solve(space, self.draw(space, block), self.method, spread, watch)

    def run(self, space: Space | None, block: int, count: int, spread: Map = map) -> Array:
        """Iterations, objective, converged and collapsed, trial after trial.

        The whole block runs even if `count` is less: a product's last digit can depend on its
        shape, and a longer study must begin with exactly a shorter one's trials.
        """
        assert space is not None
        end = self.solve(space, block, spread, None)
        columns = end.iterations, space.objective(end.objective), end.converged, end.collapsed
        return np.column_stack(columns)[:count].ravel()


class Task(NamedTuple):
    cell: Spreads | Runs
    block: int
    trials: int  # how many of the block's trials are wanted

    @property
    def rows(self) -> slice:
        """Its place among the cell's trials."""
        return slice(self.block * self.cell.size, self.block * self.cell.size + self.trials)

    def run(self, space: Space | None, spread: Map = map) -> Array:
        return self.cell.run(space, self.block, self.trials, spread)
