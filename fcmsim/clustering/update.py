"""The two updates of fuzzy c-means, for a block of trials at once.

Inside the engine, memberships are K × trials × n and centers K × trials × dimensions. One matrix
product then serves the whole block, and a sum over clusters adds long contiguous slabs.
"""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from fcmsim.clustering.memory import (
    STRIPE,
    TILE_DATA,
    dot,
    over_samples,
    select,
    tiles,
    unbuffered,
    with_samples,
)
from fcmsim.clustering.space import Space
from fcmsim.clustering.threads import Map
from fcmsim.common import Array

# A squared distance below this share of |x|² has lost six digits in the matrix product.
CANCELLATION = 1e-6
LEAST_MASS = 1e-300


class Pass(NamedTuple):
    """One evaluation of the update, for each trial of a block."""

    lifted: Array  # the centers at which it was evaluated, as `lift` gives them
    following: Array  # where the plain update goes next, lifted too
    mass: Array  # Σ u^m of each cluster
    objective: Array  # J of these centers with their own memberships
    lagged: Array  # J of these centers with the memberships before, if that was asked for
    moved: Array  # ‖U − U before‖

    def keep(self, trials: Array) -> "Pass":
        lifted, following = select(self.lifted, trials), select(self.following, trials)
        figures = self.objective[trials], self.lagged[trials], self.moved[trials]
        return Pass(lifted, following, self.mass[:, trials], *figures)


def lift(centers: Array) -> Array:
    """Rows (−2c, |c|², 1), the partners of `Space.points`."""
    lifted = np.empty((*centers.shape[:-1], centers.shape[-1] + 2))
    np.multiply(centers, -2, out=lifted[..., :-2])
    return _completed(lifted)


def _completed(lifted: Array) -> Array:
    lifted[..., -2] = dot(lifted[..., :-2], lifted[..., :-2]) / 4
    lifted[..., -1] = 1
    return lifted


def unlift(lifted: Array) -> Array:
    return lifted[..., :-2] * -0.5


def _distances(points: Array, lifted: Array) -> tuple[Array, Array, bool]:
    """Squared distances, each sample's least, and whether any had to be recomputed."""
    squared = with_samples(lifted, points)
    nearest = np.minimum.reduce(squared)
    doubtful = nearest <= CANCELLATION * points[:, -1]
    if not np.count_nonzero(doubtful):
        return squared, nearest, False
    pairs = np.argwhere(doubtful)
    step = max(1, TILE_DATA // lifted[:, 0].size)
    for first in range(0, len(pairs), step):
        trial, sample = pairs[first : first + step].T
        difference = unlift(lifted[:, trial]) - points[sample, :-2]
        squared[:, trial, sample] = exact = np.vecdot(difference, difference)
        nearest[trial, sample] = exact.min(axis=0)
    return squared, nearest, True


def squared_distances(space: Space, centers: Array, rows: slice = slice(None)) -> Array:
    return _distances(space.points[rows], lift(centers))[0]


def _tile_pass(
    space: Space, rows: slice, lifted: Array, U: Array, m: float, lag: bool
) -> tuple[Array, Array, Array, Array]:
    """Replace one tile's memberships in U. Gives its share of the sums that make a `Pass`."""
    points, before = space.points[rows], U[:, :, rows]
    weights = None if space.weights is None else space.weights[rows]
    squared, nearest, recomputed = _distances(points, lifted)
    lagged = np.zeros(len(nearest))
    if lag:
        lagged = np.vecdot(before**m * squared, points[:, -2] if weights is None else weights)
        lagged = lagged.sum(axis=0)

    # Ratios to the nearest center lie in [0, 1], so no unit and no m can make them overflow.
    if recomputed and not nearest.all():  # a sample on centers belongs to those alone, equally
        ratio = np.divide(nearest, squared, out=np.ones_like(squared), where=squared > 0)
    else:
        ratio = np.divide(nearest, squared, out=squared)
    u = ratio if m == 2 else ratio ** (1 / (m - 1))
    largest = np.add.reduce(u)
    np.reciprocal(largest, out=largest)
    u *= largest

    before -= u
    moved = dot(before, before).sum(axis=0)
    before[...] = u

    # u^(m−1) = ratio · largest^(m−1), which gives u^m and J without a second large power.
    factor = largest if m == 2 else largest ** (m - 1)
    if weights is not None:
        factor *= weights
    u *= ratio
    if m != 2:
        u *= factor
    elif weights is not None:
        u *= weights
    return over_samples(u, points), dot(nearest, factor), lagged, moved


def _total(shares: Iterable[tuple[Array, ...]]) -> tuple[Array, ...]:
    return reduce(lambda a, b: tuple(map(np.add, a, b)), shares)


def sweep(
    space: Space, lifted: Array, U: Array, m: float, *, lag: bool = False, spread: Map = map
) -> Pass:
    """Centers → memberships (written into U) → next centers, reading the data once."""
    parts = tiles(space, U.shape[0] * U.shape[1])

    def stripe(first: int) -> tuple[Array, ...]:
        own = parts[first : first + STRIPE]
        return _total(_tile_pass(space, rows, lifted, U, m, lag) for rows in own)

    if len(parts) <= STRIPE:
        sums, objective, lagged, moved = stripe(0)
    else:  # the sums are added in one fixed order, whichever thread made them
        stripes = spread(unbuffered()(stripe), range(0, len(parts), STRIPE))
        sums, objective, lagged, moved = _total(stripes)
    return Pass(lifted, *_means(sums, lifted), objective, lagged, np.sqrt(moved))


def centers_of(space: Space, U: Array, m: float) -> Array:
    """The centers that starting memberships lead to, lifted."""
    K, trials, _ = U.shape
    # A start can give a cluster only minute memberships, whose powers would all underflow.
    largest = np.maximum(U.max(axis=2, keepdims=True), np.finfo(float).tiny)
    sums = np.zeros((K, trials, space.points.shape[1]))
    for rows in tiles(space, K * trials):
        pull = (U[:, :, rows] / largest) ** m
        if space.weights is not None:
            pull *= space.weights[rows]
        sums += over_samples(pull, space.points[rows])
    return _means(sums, lift(space.mean))[0]


def memberships_of(space: Space, centers: Array, m: float, spread: Map = map) -> Array:
    """K × n memberships for one set of centers."""
    U = np.zeros((len(centers), 1, space.n))
    sweep(space, lift(centers[:, None]), U, m, spread=spread)
    return U[:, 0]


def _means(sums: Array, otherwise: Array) -> tuple[Array, Array]:
    """Turn sums of rows into lifted centers and masses. A massless center goes to `otherwise`."""
    mass = sums[..., -2].copy()
    sums *= -2 / np.maximum(mass, LEAST_MASS)[..., None]
    lifted = _completed(sums)
    if mass.min() < LEAST_MASS:
        np.copyto(lifted, otherwise, where=mass[..., None] < LEAST_MASS)
    return lifted, mass
