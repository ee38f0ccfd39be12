"""The search for the best clustering: restarts, moving a stranded center, and the choice of m."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fcmsim.clustering.diagnostics import LEAST_SEPARATION, at_best, separation
from fcmsim.clustering.engine import Method, Outcome, solve
from fcmsim.clustering.partition import hard_sums, nearest_two
from fcmsim.clustering.space import Space
from fcmsim.clustering.starts import Start, draw_block
from fcmsim.clustering.threads import Map
from fcmsim.common import Array

FUZZIFIERS = (2.0, 1.7, 1.5, 1.35, 1.25, 1.15, 1.1, 1.05)
MOVES = 3  # clusters tried for a split before the search ends
PROMISE = 20  # passes in which a move must pay off; a good one does so at once
RESTART_BLOCK = 500_000  # memberships in a block of restarts


@dataclass(frozen=True)
class Found:
    """The best of some runs, in the coordinates of its `Space`."""

    centers: Array
    m: float
    objective: float
    iterations: int
    converged: bool
    collapsed: bool
    objectives: Array  # of every restart

    @property
    def hits(self) -> int:
        """How many restarts ended at this optimum."""
        return int(at_best(self.objectives, self.objective).sum())


def _best(outcomes: list[Outcome], m: float) -> Found:
    objectives = np.concatenate([outcome.objective for outcome in outcomes])
    # The first of the equally good, so that rounding on another machine picks the same one.
    winner = int((objectives <= objectives.min() * (1 + 1e-10)).argmax())
    number, i = divmod(winner, len(outcomes[0].objective))
    block = outcomes[number]
    return Found(
        block.centers[:, i],
        m,
        float(block.objective[i]),
        int(block.iterations[i]),
        bool(block.converged[i]),
        bool(block.collapsed[i]),
        objectives,
    )


def run_once(space: Space, start: Start, method: Method, spread: Map) -> Found:
    return _best([solve(space, start, method, spread)], method.m)


def restart(
    space: Space, K: int, start: str, method: Method, restarts: int, seed: int, spread: Map
) -> Found:
    size = max(1, RESTART_BLOCK // (K * max(space.points.shape)))
    counts = [min(size, restarts - first) for first in range(0, restarts, size)]
    outcomes = [
        solve(space, draw_block(space, start, K, count, seed, block), method, spread)
        for block, count in enumerate(counts)
    ]
    return _best(outcomes, method.m)


def _halves(space: Space, members: Array) -> tuple[Array, float]:
    """A cut of some samples across their longest axis: the halves' means, and what it saves."""
    stride = max(1, len(members) // 2000)
    x = space.coordinates[members[::stride]]
    weights = np.ones(len(x)) if space.weights is None else space.weights[members[::stride]]
    if not weights.any():
        return x, 0.0
    y = x - np.average(x, axis=0, weights=weights)
    axis = y[(np.vecdot(y, y) * weights).argmax()]
    for _ in range(5):  # power iteration
        axis = (y @ (axis / (np.linalg.norm(axis) or 1)) * weights) @ y
    side = y @ axis > 0
    a, b = weights[side].sum(), weights[~side].sum()
    if not (a and b):
        return x, 0.0
    means = np.stack([weights[side] @ x[side] / a, weights[~side] @ x[~side] / b])
    return means, float(stride * a * b / (a + b) * ((means[0] - means[1]) ** 2).sum())


def _moves(space: Space, centers: Array) -> Iterator[Array]:
    """Sets of centers in which the least needed one has gone to help split another's cluster."""
    K = len(centers)
    labels, margin = nearest_two(space, centers)
    need = np.bincount(labels, margin if space.weights is None else margin * space.weights, K)
    cuts = [_halves(space, np.flatnonzero(labels == k)) for k in range(K)]
    sums = hard_sums(space, labels, K)
    means = np.divide(sums[:, :-2], sums[:, -2:-1], out=centers.copy(), where=sums[:, -2:-1] > 0)
    for split in sorted(range(K), key=lambda k: -cuts[k][1])[:MOVES]:
        spare = min((k for k in range(K) if k != split), key=need.__getitem__)
        # `need` overstates the loss, since the other centers will close ranks.
        if cuts[split][1] > need[spare] / 4:
            moved = means.copy()
            moved[[split, spare]] = cuts[split][0]
            yield moved


def relocate(space: Space, found: Found, method: Method, spread: Map) -> Found:
    """Move stranded centers to where they are needed, for as long as that lowers J.

    With many clusters nearly every start puts two centers in one group and one between two
    others. No iteration mends that, and the restarts that it takes grow exponentially with K.
    """
    K, brief = len(found.centers), replace(method, max_iter=min(method.max_iter, PROMISE))
    for _ in range(K if K > 2 else 0):
        for centers in _moves(space, found.centers):
            start = Start(centers=centers[:, None])
            moved = run_once(space, start, brief, spread)
            if not at_best(np.array(found.objective), moved.objective):
                if not moved.converged:
                    moved = run_once(space, start, method, spread)
                found = replace(moved, objectives=found.objectives)
                break
        else:
            break
    return found


def apartness(space: Space, found: Found) -> float:
    if found.collapsed:
        return 0.0
    return separation(space, found.centers, nearest_two(space, found.centers)[0])


def choose_m(space: Space, run: Callable[[float, bool], Found]) -> Found:
    """The fit at the largest m that keeps the clusters distinct, or else comes nearest to it.

    `run(m, quick)` fits at m. A collapsing fit is slow, so below 2 a quick one goes first.
    """
    scores = {}
    for m in FUZZIFIERS:
        for quick in (False,) if m == FUZZIFIERS[0] else (True, False):
            found = run(m, quick)
            scores[m] = apartness(space, found)
            if scores[m] < LEAST_SEPARATION:
                break
        else:
            return found
    return run(max(scores, key=scores.__getitem__), False)
