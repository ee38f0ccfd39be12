"""Where a trial begins: random memberships, or centers seeded on samples."""

import math
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fcmsim.clustering.memory import BLOCK, LINE, MANY, tiles
from fcmsim.clustering.space import Space
from fcmsim.clustering.update import squared_distances
from fcmsim.common import Array

Generator = np.random.Generator


class Draw(NamedTuple):
    memberships: Array  # K × count
    attempts: Array | None = None  # per column, where some draws are turned down


def stream(seed: int, start: str, K: int, n: int, block: int) -> Generator:
    """A block's random numbers. Keyed by names, not positions, so no other setting moves them."""
    key = (zlib.crc32(start.encode()), K, n, block)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def block_size(K: int, n: int, dimensions: int = 0) -> int:
    """Trials in a block. Only the problem's shape may decide it, or results would move."""
    size = max(1, min(960, BLOCK // (K * max(n, dimensions))))
    return size if size < MANY else size - size % (2 * LINE)


def _uniform(rng: Generator, out: Array, levels: int | None) -> Array:
    rng.random(out=out)
    if levels:
        np.floor(out * levels, out=out)
        out /= levels
    return out


def method1(rng: Generator, K: int, count: int, levels: int | None) -> Draw:
    """Each membership is uniform on what the ones before it left; the last takes the rest."""
    U = np.ones((K, count))
    left = U[-1]
    for share in _uniform(rng, U[:-1], levels):
        share *= left
        left -= share
    return Draw(U)


def method2(rng: Generator, K: int, count: int, levels: int | None) -> Draw:
    """K − 1 sine-distributed memberships on [0, 2/K], redrawn together until their sum is < 1."""

    def sine(out: Array) -> Array:
        z = _uniform(rng, out, levels)
        z *= -2
        z += 1
        np.arccos(z, out=z)
        z *= 2 / (K * math.pi)
        return z

    U = np.empty((K, count))
    U[-1] = 1 - sine(U[:-1]).sum(axis=0)
    attempts = np.ones(count, np.int16)
    refused = np.flatnonzero(U[-1] <= 0)
    while refused.size:  # over half are accepted at any K, so a few rounds do
        U[:-1, refused] = again = sine(np.empty((K - 1, refused.size)))
        U[-1, refused] = 1 - again.sum(axis=0)
        attempts[refused] += 1
        refused = refused[U[-1, refused] <= 0]
    return Draw(U, attempts)


def normalized(rng: Generator, K: int, count: int, levels: int | None) -> Draw:
    """Uniform variates over their sum, as most packages start."""
    U = rng.random((K, count))
    return Draw(np.divide(U, U.sum(axis=0), out=U))


def dirichlet(rng: Generator, K: int, count: int, levels: int | None) -> Draw:
    """Uniform on the simplex."""
    U = rng.standard_exponential((K, count))
    return Draw(np.divide(U, U.sum(axis=0), out=U))


def _pick(rng: Generator, space: Space, odds: Array, count: int) -> Array:
    """For each trial, `count` samples drawn in proportion to odds × weight: count × trials."""
    running = np.cumsum(odds if space.weights is None else odds * space.weights, axis=1)
    marks = rng.random((count, len(odds), 1)) * running[:, -1:]
    picked: Array = np.minimum([(running <= mark).sum(axis=1) for mark in marks], space.n - 1)
    return picked


def best_candidate(rng: Generator, space: Space, nearest: Array, count: int) -> Array:
    """Of `count` samples drawn by squared distance, the one that shortens those the most."""
    trials = len(nearest)
    candidates = space.coordinates[_pick(rng, space, nearest, count)]
    cost = np.zeros((count, trials))
    for rows in tiles(space, count * trials):
        left = np.minimum(squared_distances(space, candidates, rows), nearest[:, rows])
        cost += left.sum(axis=2) if space.weights is None else left @ space.weights[rows]
    best: Array = candidates[cost.argmin(axis=0), np.arange(trials)]
    return best


def _seed(
    rng: Generator, space: Space, K: int, trials: int, choose: Callable[[Array], Array]
) -> Array:
    """A random sample, then `choose` from the squared distances to the centers so far."""
    centers = [space.coordinates[_pick(rng, space, np.ones((trials, space.n)), 1)[0]]]
    nearest = np.full((trials, space.n), np.inf)
    while len(centers) < K:
        for rows in tiles(space, trials):
            newest = squared_distances(space, centers[-1][None], rows)[0]
            np.minimum(nearest[:, rows], newest, out=nearest[:, rows])
        centers.append(choose(nearest))
    return np.stack(centers)


def samples(rng: Generator, space: Space, K: int, trials: int) -> Array:
    """K random rows, no two alike: equal centers would never part."""
    return _seed(rng, space, K, trials, lambda d: space.coordinates[_pick(rng, space, d > 0, 1)[0]])


def kmeans_plus_plus(rng: Generator, space: Space, K: int, trials: int) -> Array:
    """Greedy k-means++, with the usual 2 + ln K candidates for each center."""
    count = 2 + int(math.log(K))
    return _seed(rng, space, K, trials, lambda d: best_candidate(rng, space, d, count))


MEMBERSHIP_STARTS: dict[str, Callable[[Generator, int, int, int | None], Draw]] = {
    "method1": method1,
    "method2": method2,
    "normalized": normalized,
    "dirichlet": dirichlet,
}
CENTER_STARTS: dict[str, Callable[[Generator, Space, int, int], Array]] = {
    "samples": samples,
    "kmeans++": kmeans_plus_plus,
}
STARTS = [*MEMBERSHIP_STARTS, *CENTER_STARTS]


class Start(NamedTuple):
    """A block's beginning: one of the two is given."""

    memberships: Array | None = None  # K × trials × n; the engine works in this array
    centers: Array | None = None


def draw_block(space: Space, name: str, K: int, trials: int, seed: int, block: int) -> Start:
    rng = stream(seed, name, K, space.n, block)
    if name in CENTER_STARTS:
        return Start(centers=CENTER_STARTS[name](rng, space, K, trials))
    drawn = MEMBERSHIP_STARTS[name](rng, K, trials * space.n, None)
    return Start(memberships=drawn.memberships.reshape(K, trials, space.n))
