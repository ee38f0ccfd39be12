"""The loop: iterate a block of trials until each meets its stopping rule or the cap."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fcmsim.clustering.anderson import Anderson
from fcmsim.clustering.diagnostics import collapsed
from fcmsim.clustering.memory import LINE, MANY, select, unbuffered
from fcmsim.clustering.space import Space
from fcmsim.clustering.starts import Start
from fcmsim.clustering.stopping import RULES
from fcmsim.clustering.threads import Map
from fcmsim.clustering.update import Pass, centers_of, lift, sweep, unlift
from fcmsim.common import Array


class Solver(Protocol):
    def doubt(self, now: Pass) -> Array | float:
        """A demand of the solver's own: a trial ends only if this is below 1."""

    def step(self, now: Pass, excess: Array, last: bool) -> tuple[Array, Array]:
        """The next centers (lifted), and for which trials they are the plain update of `now`.

        `excess` is how many times too large the change is; `last`, whether one pass is left.
        """

    def keep(self, trials: Array) -> None:
        """Forget the trials that have left the block."""


class Plain:
    """The textbook alternation."""

    def doubt(self, now: Pass) -> float:
        return 0

    def step(self, now: Pass, excess: Array, last: bool) -> tuple[Array, Array]:
        return now.following, np.ones(len(excess), bool)

    def keep(self, trials: Array) -> None:
        pass


SOLVERS: dict[str, Callable[[], Solver]] = {"plain": Plain, "accelerated": Anderson}


@dataclass(frozen=True)
class Method:
    solver: str
    m: float
    stop: str
    tol: float
    max_iter: int


@dataclass(frozen=True)
class Outcome:
    """Where each trial of a block ended, in the coordinates of its `Space`."""

    centers: Array
    objective: Array
    iterations: Array
    converged: Array
    collapsed: Array


@unbuffered()
@np.errstate(over="ignore")  # a change may be too many times a minute tolerance
def solve(
    space: Space,
    start: Start,
    method: Method,
    spread: Map = map,
    watch: Callable[[Array, Pass], None] | None = None,
) -> Outcome:
    """Run a block. `watch` sees every pass, with the numbers of the trials that it holds."""
    rule, solver = RULES[method.stop], SOLVERS[method.solver]()
    U = start.memberships
    if start.centers is not None:  # the first pass makes the first U, and so cannot be the last
        U = np.full((*start.centers.shape[:2], space.n), np.nan)
    assert U is not None
    final, size = U, U.shape[1]
    if size > 1:  # a lone trial, which may be huge, ends where it is
        U = select(U, np.arange(size))
    lifted = centers_of(space, U, method.m) if start.centers is None else lift(start.centers)
    centers, objective = np.empty(lifted.shape), np.empty(size)
    iterations, converged = np.empty(size, int), np.empty(size, bool)

    trials, running = np.arange(size), np.ones(size, bool)
    plain, before = np.ones(size, bool), None
    for count in range(1, method.max_iter + 1):
        now = sweep(space, lifted, U, method.m, lag=rule.lag, spread=spread)
        if watch:
            watch(trials, now)
        excess = rule.change(space, now if before is None else before, now) / method.tol
        excess = np.maximum(excess, np.inf if count < rule.first_pass else solver.doubt(now))
        # Only a plain step may end a trial, so a rule means the same under either solver.
        met = plain & (excess < 1)
        (done,) = (running & met if count < method.max_iter else running).nonzero()
        if done.size:
            which = trials[done]
            centers[:, which] = lifted[:, done]
            objective[which] = now.objective[done]
            iterations[which] = count
            converged[which] = met[done]
            if size > 1:
                final[:, which] = U[:, done]
            running[done] = False
            if not (left := np.count_nonzero(running)):
                break
            left += -left % LINE if left >= MANY else 0  # finished trials pad out a cache line
            if left < 0.85 * len(trials):  # shrinking the block costs a copy, so wait for a few
                keep = np.argsort(~running, kind="stable")[:left]
                trials, running, excess = trials[keep], running[keep], excess[keep]
                U, now = select(U, keep), now.keep(keep)
                solver.keep(keep)
        lifted, plain = solver.step(now, excess, count + 1 == method.max_iter)
        before = now
    return Outcome(unlift(centers), objective, iterations, converged, collapsed(final))
