"""Kernels beside the loop: packing samples, their distances, seeds, and the hard partition."""

import numpy as np

from fcmsim.common import Array
from fcmsim.core.kernels import EQUAL, GROUP, LANES
from fcmsim.core.kernels.compiling import (
    Indices,
    Matrix,
    Stack,
    Stacks,
    Strided,
    StridedStack,
    Vector,
    inlined,
    kernel,
)
from fcmsim.core.kernels.distances import distances, partial_distances
from fcmsim.core.kernels.job import STRIP, aligned, tile_size
from fcmsim.core.kernels.lanes import Lanes, greatest, groups, lanes, least, like, total, where
from fcmsim.core.kernels.means import add_weighted

MAX_K_BY_PRODUCTS = 20  # past this, it is quicker to add each sample to its own cluster alone
AT_ONCE = GROUP * LANES
UNDECIDED = -2
MIN_SQUARE = 1e-280  # smaller squares have lost digits, or soon will


@inlined
def _pack(rows: Array, panels: Array) -> None:
    for j in range(len(rows)):
        for f in range(rows.shape[1]):
            panels[j // LANES, f, j % LANES] = rows[j, f]


@inlined
def _nearest(squared: Array, g: int) -> tuple[Lanes, Lanes]:
    """For a group of samples: the nearest center, and its squared distance."""
    shortest = squared[0, g]
    best = like(shortest, 0)
    for k in range(1, len(squared)):
        best = where(squared[k, g] < shortest, k, best)
        shortest = least(squared[k, g], shortest)
    return best, shortest


@inlined
def _partial(x: Array, center: Array) -> float:
    squared, present = 0.0, 0
    for f in range(len(x)):
        offset = x[f] - center[f]
        known = offset == offset  # which NaN alone is not
        squared += offset * offset if known else 0.0
        present += known
    return squared * (len(x) / present) if present else 0.0


@kernel
def row_distances(X: Strided, centers: Matrix, out: Matrix) -> None:
    K, features = centers.shape
    panels = aligned(GROUP, features)
    room = aligned(K, GROUP)
    for begin in range(0, len(X), AT_ONCE):
        rows = X[begin : begin + AT_ONCE]
        _pack(rows, panels)
        distances(panels, 0, len(panels), centers, room)  # NaN where there is a hole
        for k in range(K):
            for j in range(len(rows)):
                whole = room.flat[k * AT_ONCE + j]
                out[k, begin + j] = whole if whole == whole else _partial(rows[j], centers[k])


@kernel
def nearest(X: Strided, centers: Matrix, reach: float, labels: Indices) -> None:
    """Label the rows: −1 where the squared distance is beyond `reach`.

    A row is `UNDECIDED` if it has a hole, or if its square is not well within the range of doubles.
    """
    K, features = centers.shape
    panels = aligned(GROUP, features)
    room = aligned(K, GROUP)
    found = aligned(1, GROUP)
    for begin in range(0, len(X), AT_ONCE):
        rows = X[begin : begin + AT_ONCE]
        _pack(rows, panels)
        distances(panels, 0, len(panels), centers, room)  # NaN where there is a hole
        best, shortest = _nearest(groups(room), 0)
        best = where(shortest > MIN_SQUARE, where(shortest > reach, -1, best), UNDECIDED)
        groups(found)[0, 0] = where(shortest < np.inf, best, UNDECIDED)
        for j in range(len(rows)):
            labels[begin + j] = int(found.flat[j])


@kernel
def least_deviation(X: Strided, means: Matrix, deviations: Matrix, out: Vector) -> None:
    """Each row's largest |x − mean| / deviation, in the cluster where that is least."""
    panels = aligned(GROUP, X.shape[1])
    found = aligned(1, GROUP)
    for begin in range(0, len(X), AT_ONCE):
        rows = X[begin : begin + AT_ONCE]
        _pack(rows, panels)
        for p in range(GROUP):
            x = lanes(panels)[p]
            best = like(x[0], np.inf)
            for k in range(len(means)):
                largest = like(best, 0)
                for f in range(len(x)):  # a hole is never the greater
                    largest = greatest(abs(x[f] - means[k, f]) / deviations[k, f], largest)
                best = least(largest, best)
            lanes(found)[0, p] = best
        for j in range(len(rows)):
            out[begin + j] = found.flat[j]


@kernel
def largest_rows(U: Strided, out: Indices) -> None:
    """`U.argmax(axis=0)`, for which NumPy would first transpose all of U."""
    for j in range(U.shape[1]):
        best, largest = 0.0, U[0, j]
        for k in range(1, len(U)):
            best = where(U[k, j] > largest, k, best)
            largest = greatest(U[k, j], largest)
        out[j] = int(best)


@kernel
def pack(
    X: Strided,
    origin: Vector,
    scale: float,
    panels: Stack,
    weights: Matrix,
    edges: Indices,
    sums: Matrix,
) -> None:
    """Put (X − origin) / scale into the panels between each two `edges`.

    That stripe's row of `sums` gets Σ w·x, then Σ w·|x|², and about the largest |x|².
    """
    n, features = X.shape
    room, inverse = aligned(1, features), 1 / scale
    linear, packed = lanes(room)[0], lanes(panels)
    for s in range(len(edges) - 1):
        squares = largest = like(linear[0], 0)
        for p in range(edges[s], edges[s + 1]):
            for lane in range(LANES):
                j = min(p * LANES + lane, n - 1)  # the padding repeats the last sample
                for f in range(features):
                    panels[p, f, lane] = X[j, f] * inverse - origin[f] * inverse
            weight = lanes(weights)[p]
            squared = like(squares, 0)
            for f in range(features):
                squared += packed[p, f] * packed[p, f]
                linear[f] += weight * packed[p, f]
            squares += weight * squared
            largest = greatest(squared, largest)
        for f in range(features):
            sums[s, f], linear[f] = total(linear[f]), 0
        sums[s, -2], sums[s, -1] = total(squares), total(largest)


@kernel
def partition(
    panels: Stack,
    weights: Matrix,
    stretch: Matrix,
    centers: Matrix,
    labels: Indices,
    nearest: Matrix,
    edges: Indices,
    sums: Stacks,
) -> None:
    """Each sample's nearest center and its squared distance, for the panels between the `edges`.

    A stripe's `sums` are as `add_weighted` gives them for the hard clusters.
    """
    K, features = centers.shape
    tile = tile_size(panels)
    room = aligned(K, tile)
    found = aligned(1, tile)
    strip = aligned(STRIP, tile)
    pull = groups(room)
    by_products = K <= MAX_K_BY_PRODUCTS or len(stretch) > 0
    for s in range(len(edges) - 1):
        for begin in range(edges[s], edges[s + 1], tile):
            end = min(begin + tile, edges[s + 1])
            if len(stretch):
                partial_distances(panels, stretch, begin, end, centers, room)
            else:
                distances(panels, begin, end, centers, room)
            for g in range((end - begin) // GROUP):
                best, groups(nearest)[begin // GROUP + g] = _nearest(pull, g)
                groups(found)[0, g] = best
                for k in range(K if by_products else 0):
                    pull[k, g] = where(best == k, groups(weights)[begin // GROUP + g], 0)
            for j in range(begin * LANES, end * LANES):
                labels[j] = int(found.flat[j - begin * LANES])
            if by_products:
                add_weighted(panels, len(stretch) > 0, begin, end, room, strip, sums[s])
                continue
            for j in range(begin * LANES, end * LANES):
                own = sums[s, -1, labels[j]]
                weight = weights.flat[j]
                own[-1] += weight
                for f in range(features):
                    own[f] += weight * panels[j // LANES, f, j % LANES]


@kernel
def seed(
    panels: Stack, weights: Matrix, n: int, cap: float, marks: StridedStack, centers: Stack
) -> None:
    """The compiled `distances.seed_centers`."""
    trials, K, count = marks.shape
    features = centers.shape[2]
    running = np.zeros(n)
    candidates = np.zeros((count, features))
    room = aligned(count, len(panels))
    nearest = aligned(1, len(panels))[0]
    for t in range(trials):
        for k in range(K):
            so_far = 0.0
            for j in range(n):
                so_far += weights.flat[j] * (min(nearest.flat[j], cap) if k else 1.0)
                running[j] = so_far
            some = candidates[: count if k else 1]
            for c in range(len(some)):
                j = np.searchsorted(running[:-1], marks[t, k, c] * so_far, side="right")
                for f in range(features):
                    some[c, f] = panels[j // LANES, f, j % LANES]

            best, lowest = 0, np.inf
            if k < K - 1 or count > 1:
                distances(panels, 0, len(panels), some, room)
                for c, left in enumerate(lanes(room)[: len(some)]):
                    cost = like(left[0], 0)
                    for p in range(len(panels)):
                        left[p] = least(left[p], lanes(nearest)[p]) if k else left[p]
                        cost += lanes(weights)[p] * least(left[p], cap)
                    if total(cost) < lowest * (1 - EQUAL):
                        best, lowest = c, total(cost)
            for p in range(len(panels)):
                lanes(nearest)[p] = lanes(room)[best, p]
            for f in range(features):
                centers[t, k, f] = some[best, f]
