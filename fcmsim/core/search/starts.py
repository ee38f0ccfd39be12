"""Where a trial begins: random memberships, centers seeded on samples, or a published start.

All go by Euclidean distance whatever the algorithm, and count a weight as that many repeats of its
row. The published ones follow Celebi and Kingravi (2012). Of equally good rows, axes or groups they
take the first, so that rounding on another machine does not choose another.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.core.engine.distances import EVENLY, seed_centers, squared_distances
from fcmsim.core.engine.method import Start
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.engine.random_streams import stream
from fcmsim.core.search.own_starts import OwnStart

Generator = np.random.Generator

TIED = 1e-10  # values within this share of the largest differ from it by rounding alone
MAX_LLOYD_PASSES = 100  # k-means is only a start here, and the algorithm does the rest


def _first_largest(values: Array) -> Array:
    """Along the last axis."""
    return np.asarray((values >= values.max(axis=-1, keepdims=True) * (1 - TIED)).argmax(axis=-1))


def _farthest_first(X: Array, first: Array, K: int) -> Array:
    """From each of the `first` rows: the row that is farthest from its nearest center is next."""
    rows, nearest = [first], np.full((len(first), len(X)), np.inf)
    while len(rows) < K:
        np.minimum(nearest, squared_distances(X, X[rows[-1]]), out=nearest)
        rows.append(_first_largest(nearest))
    return np.asarray(X[np.column_stack(rows)])


def _counted(data: PreparedData) -> tuple[Array, Array]:
    """The rows that have weight, and their weights."""
    counted = data.weights > 0
    return data.filled[counted], data.weights[counted]


def _drawn_rows(rng: Generator, weights: Array, *shape: int) -> Array:
    return rng.choice(len(weights), shape, p=weights / weights.sum())


def maximin(rng: Generator, data: PreparedData, K: int, trials: int) -> Array:
    """Gonzalez (1985): a random row, and then the farthest first."""
    X, weights = _counted(data)
    return _farthest_first(X, _drawn_rows(rng, weights, trials), K)


def kkz(X: Array, zero: Array, K: int) -> Array:
    """Katsavounidis, Kuo and Zhang (1994): the row of greatest norm, then the farthest first."""
    # ‖x − zero‖², less a constant that would swamp it if the data lie far from the origin
    norms = np.vecdot(X, X - 2 * zero)
    first = (norms >= norms.max() - TIED * max(np.ptp(norms), np.vecdot(X, X).max())).argmax()
    return np.asarray(_farthest_first(X, np.array([first]), K)[0])


def _by_splitting(X: Array, weights: Array, K: int, find_axis: Callable[[Array], Array]) -> Array:
    """Su and Dy (2007): cut the group with the largest sum of squares in two, at its mean."""

    def group(X: Array, weights: Array) -> tuple[Array, Array, Array, float]:
        mean = X[0] + weights @ (X - X[0]) / weights.sum()  # exact, if the rows are all alike
        return X, weights, mean, float(weights @ np.square(X - mean).sum(axis=1))

    groups = [group(X, weights)]
    while len(groups) < K:
        worst = int(_first_largest(np.array([squares for *_, squares in groups])))
        X, weights, mean, _ = groups[worst]
        along = (X - mean) @ find_axis((X - mean) * np.sqrt(weights)[:, None])
        above = along > TIED * along.max()
        # Holes that were filled can leave fewer different rows than K. Then a group stands twice.
        sides = (~above, above) if 0 < above.sum() < len(X) else (slice(None),) * 2
        groups[worst : worst + 1] = [group(X[side], weights[side]) for side in sides]
    return np.array([mean for _, _, mean, _ in groups])


def _widest_feature(offsets: Array) -> Array:
    """Var-Part cuts across the feature in which a group varies the most."""
    return np.asarray(np.arange(offsets.shape[1]) == _first_largest(np.square(offsets).sum(axis=0)))


def _principal_axis(offsets: Array) -> Array:
    """PCA-Part cuts across a group's principal axis."""
    if len(offsets) >= offsets.shape[1]:
        axis = np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
    else:
        axis = np.linalg.eigh(offsets @ offsets.T)[1][:, -1] @ offsets
    return np.asarray(axis * math.copysign(1, axis[_first_largest(np.abs(axis))]))


def _means(X: Array, weights: Array, labels: Array, otherwise: Array) -> Array:
    """trials × K × features, from trials × n `labels`. An empty group gets `otherwise`."""
    members = (labels[:, None] == np.arange(otherwise.shape[1])[:, None]) * weights
    sizes = members.sum(axis=2, keepdims=True)
    return np.asarray(np.divide(members @ X, sizes, out=otherwise.copy(), where=sizes > 0))


def random_partition(rng: Generator, data: PreparedData, K: int, trials: int) -> Array:
    """Forgy (1965): the means of K groups, to which each row goes at random.

    A group that no row went to takes a random row.
    """
    X, weights = _counted(data)
    labels = rng.integers(K, size=(trials, len(X)))
    spare = X[_drawn_rows(rng, weights, trials, K)]
    return _means(X, weights, labels, spare)


def lloyd(rng: Generator, data: PreparedData, K: int, trials: int) -> Array:
    """Lloyd (1982): k-means from k-means++, until no row changes its group."""
    X, weights = _counted(data)
    centers = kmeans_plus_plus(rng, data, K, trials)
    moving, before = np.arange(trials), np.full((trials, len(X)), -1)
    for _ in range(MAX_LLOYD_PASSES):
        squared = squared_distances(X, centers[moving].reshape(-1, len(data.mean)))
        squared = squared.reshape(len(moving), K, -1)
        labels = (squared <= squared.min(axis=1, keepdims=True) * (1 + TIED)).argmax(axis=1)
        changed = (labels != before).any(axis=1)
        if not changed.any():
            break
        moving, before = moving[changed], labels[changed]
        centers[moving] = _means(X, weights, before, centers[moving])
    return centers


class Draw(NamedTuple):
    memberships: Array  # K × count
    attempts: Array | None = None  # per column, where some draws are turned down


def _uniform(rng: Generator, out: Array, levels: int | None) -> Array:
    rng.random(out=out)
    if levels:
        out[:] = np.floor(out * levels) / levels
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
    U /= U.sum(axis=0)
    return Draw(U)


def dirichlet(rng: Generator, K: int, count: int, levels: int | None) -> Draw:
    """Uniform on the simplex."""
    U = rng.standard_exponential((K, count))
    U /= U.sum(axis=0)
    return Draw(U)


def samples(rng: Generator, data: PreparedData, K: int, trials: int) -> Array:
    """K random rows, no two alike: equal centers would never part."""
    return seed_centers(rng, data, K, trials, cap=EVENLY)


def kmeans_plus_plus(rng: Generator, data: PreparedData, K: int, trials: int) -> Array:
    """Greedy k-means++: of 2 + ln K rows drawn by squared distance, the one that helps the most."""
    return seed_centers(rng, data, K, trials, candidates=2 + int(math.log(K)))


MEMBERSHIP_STARTS: dict[str, Callable[[Generator, int, int, int | None], Draw]] = {
    "method1": method1,
    "method2": method2,
    "normalized": normalized,
    "dirichlet": dirichlet,
}
CENTER_STARTS: dict[str, Callable[[Generator, PreparedData, int, int], Array]] = {
    "samples": samples,
    "kmeans++": kmeans_plus_plus,
    "maximin": maximin,
    "random-partition": random_partition,
    "kmeans": lloyd,
}
AXES = {"var-part": _widest_feature, "pca-part": _principal_axis}
DETERMINISTIC_STARTS = ["kkz", *AXES]
PUBLISHED_STARTS = ["maximin", *DETERMINISTIC_STARTS, "random-partition", "kmeans"]
STARTS = [*MEMBERSHIP_STARTS, "samples", "kmeans++", *PUBLISHED_STARTS]


def is_deterministic(start: str | OwnStart) -> bool:
    return start.deterministic if isinstance(start, OwnStart) else start in DETERMINISTIC_STARTS


def _deterministic(data: PreparedData, name: str, K: int) -> Array:
    """Norms and features are the user's, and not those of the samples' span."""
    X, weights = _counted(data)
    if data.basis is not None:
        X = X @ data.basis.T
    if name in AXES:
        centers = _by_splitting(X, weights, K, AXES[name])
    else:
        centers = kkz(X, -data.origin / data.scale, K)
    return centers if data.basis is None else centers @ data.basis


def draw_block(data: PreparedData, name: str, K: int, trials: int, seed: int, block: int) -> Start:
    rng = stream(seed, name, K, data.n, block)
    if name in CENTER_STARTS:
        return Start(centers=CENTER_STARTS[name](rng, data, K, trials))
    if name in DETERMINISTIC_STARTS:
        return Start(centers=np.tile(_deterministic(data, name, K), (trials, 1, 1)))
    drawn = MEMBERSHIP_STARTS[name](rng, K, trials * data.n, None)
    return Start(memberships=drawn.memberships.reshape(K, trials, data.n).swapaxes(0, 1))
