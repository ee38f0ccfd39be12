"""The pass of `trials.py` for clusters with covariances.

With a 1 put after a sample's features, its `terms` are each x_a·x_b with b ≤ a. A Mahalanobis
distance is a weighted sum of them, and so is a cluster's scatter, over the samples. So a pass is
two matrix products with one table that all trials share, and nothing else grows with n.

Such sums cancel where a cluster is thin, or tight and far from the origin. A trial that would lose
too many digits ends here with J = NaN, and is left to `runs.one_by_one`, which takes differences.
"""

import math
from typing import Any, NamedTuple

from fcmsim.common import Array
from fcmsim.core.kernels.compiling import allocating, allocation_free, inlined
from fcmsim.core.kernels.covariances import likelihood_objective, take_shapes, take_sizes
from fcmsim.core.kernels.job import Shapes, aligned, stack_in_lanes
from fcmsim.core.kernels.lanes import Lanes, lanes, like, where
from fcmsim.core.kernels.products import multiply

MAX_CANCELLED = 1e5  # the size of a distance's terms over its own: five digits of sixteen
ROUNDING = 1e-15  # of that size; a smaller distance is that of a sample on the center


class Room(NamedTuple):
    """As `covariances.Room`, with a lane for each trial."""

    shapes: Shapes
    posterior: Array
    sizes: Array
    precision: Array
    sums: Array  # as `take_shapes` reads them
    origin: Array  # zeros, about which they are taken


@allocating
def room_for(n: int, K: int, d: int, shapes: Any) -> Any:
    if shapes is None:
        return None
    sizes = lanes(aligned(K, 2))
    origin = lanes(aligned(K, d))
    precision = stack_in_lanes(K, d, d)
    sums = stack_in_lanes(d + 2, K, d + 1)
    return Room(shapes, aligned(K, n), sizes, precision, sums, origin)


@inlined
def _term(a: int, b: int) -> int:
    return a * (a + 1) // 2 + b


@inlined
def distances(terms: Array, room: Room, parameters: Array, factors: Array, out: Array) -> None:
    take_sizes(room, parameters)
    _, K, d = parameters.shape
    for k in range(K):
        center, P = parameters[0, k], room.precision[k]
        scale, constant = room.sizes[k]
        size = like(scale, 0)
        for a in range(d):
            slope = like(scale, 0)
            for b in range(d):
                slope += P[a, b] * center[b]
            factors[k, _term(d, a)] = -2 * scale * slope
            constant += scale * slope * center[a]
            size += P[a, a] * center[a] * center[a]
            for b in range(a + 1):
                factors[k, _term(a, b)] = (1 if a == b else 2) * scale * P[a, b]
        factors[k, _term(d, d)] = constant
        room.sizes[k, 1] = ROUNDING * scale * size
    multiply(terms, factors, False, out)
    for k in range(0 if room.shapes.likelihood else K):
        for j in range(len(terms)):
            out[k, j] = where(out[k, j] < room.sizes[k, 1], 0, out[k, j])


@allocation_free
def update(
    terms: Array, room: Room, pull: Array, totals: Array, present: Array, following: Array
) -> None:
    """Go from the pull on the centers, and any posterior, to the next clusters."""
    likelihood = room.shapes.likelihood
    K, d = room.origin.shape
    multiply(terms.T, lanes(room.posterior if likelihood else pull), False, totals)
    for layer in range(d + 2):
        if layer > d and likelihood:  # whose centers have a pull of their own
            multiply(terms.T[-d - 1 :], lanes(pull), False, totals[:, _term(d, 0) :])
        a = min(layer, d)
        for k in range(K):
            for b in range(a + 1):
                room.sums[layer, k, b] = totals[k, _term(a, b)]
    take_shapes(room.shapes, room.sums, room.origin, present, following)


@inlined
def checked_objective(room: Room, centers: Array, cost: Lanes) -> Lanes:
    """Give J after the pass that led to `centers`, or NaN where too many digits cancelled."""
    size, (K, d) = like(cost, 0), centers.shape
    for k in range(K):
        for a in range(d):
            size += room.precision[k, a, a] * (centers[k, a] * centers[k, a] + room.sums[a, k, a])
    objective = likelihood_objective(room.shapes, cost) if room.shapes.likelihood else cost
    return where(size < MAX_CANCELLED, objective, math.nan)
