"""Clusters with covariances: the compiled `algorithms/covariance.py` and its two distances.

Holes are few and lie anywhere, so their loops take a sample at a time. `room.completions[k]` has a
row for each hole in the tile: its covariance with each hole of its sample, and then its offset.

The scatter is gathered about the present centers, in the same reading as the distances, and moved
to the new centers afterwards. Of `sums`, layer f has Σ h·y_f·y for the offsets y from the center,
where h is the pull on the covariance. The last two layers have Σ h·y and Σ w·u^m·y.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.core.algorithms.covariance import MIN_PIVOT
from fcmsim.core.algorithms.geometry import MIN_MASS
from fcmsim.core.kernels import GROUP, LANES
from fcmsim.core.kernels.compiling import allocating, allocation_free, inlined
from fcmsim.core.kernels.job import Job, Shapes, aligned
from fcmsim.core.kernels.lanes import (
    LN2,
    Lanes,
    exp,
    exponent,
    greatest,
    groups,
    lanes,
    like,
    log2,
    mantissa,
    multiply_add,
    sqrt,
    total,
    where,
)
from fcmsim.core.kernels.means import total_pull, weighted_mean
from fcmsim.core.kernels.products import BLOCK, make_block, squares_added, totals_added, width_for

_whitened = make_block(multiply_add, squares_added)
_scatter = make_block(multiply_add, totals_added)


class Room(NamedTuple):
    shapes: Shapes
    offsets: Array  # features × a tile's panels × lanes: of the samples from one center
    weighted: Array  # the same times h; then h; then w·u^m
    posterior: Array  # K × a tile's panels × lanes: Gath-Geva's h
    sizes: Array  # K × 2: a distance is Mahalanobis's times the first, plus the second
    precision: Array  # with holes: the inverse covariances
    completions: Array  # with holes: for each cluster, what `_complete` found in this tile


@allocating
def room_for(job: Job, tile: int, shapes: Any) -> Any:
    if shapes is None:
        return None
    K = job.K
    features = job.panels.shape[1]
    most = shapes.most_holes
    # Rows that lie a power of two apart would share their sets of the cache.
    width = tile + GROUP if tile % 16 == 0 else tile
    return Room(
        shapes,
        aligned(features, width),
        aligned(features + 2, width),
        aligned(K, tile),
        np.zeros((K, 2)),
        np.zeros((K if most else 0, features, features)),
        np.zeros((K, min(tile * LANES * most, len(shapes.columns)), most + 1)),
    )


@inlined
def take_sizes(room: Any, parameters: Array) -> None:
    """Work out what the distances need of the clusters, besides their centers and triangles."""
    masses = parameters[1, :, 0]
    whole = zero = like(masses[0], 0)
    for mass in masses:
        whole += mass
    for k, mass in enumerate(masses):
        # The determinant may overflow, so its powers of two are counted apart.
        W, twos = parameters[2:, k], zero
        product = greatest(mass / whole, MIN_MASS) if room.shapes.likelihood else like(zero, 1)
        for f in range(len(W)):
            product *= mantissa(W[f, f])
            twos += exponent(W[f, f])
        half_log = -LN2 * (twos + log2(product))
        if room.shapes.likelihood:
            room.sizes[k, 0], room.sizes[k, 1] = like(zero, 0.5), half_log
        else:
            room.sizes[k, 0], room.sizes[k, 1] = exp(half_log * (2 / len(W))), zero
        for a in range(len(W) if len(room.precision) else 0):
            for b in range(a + 1):
                entry = zero
                for f in range(a, len(W)):
                    entry += W[f, a] * W[f, b]
                room.precision[k, a, b] = room.precision[k, b, a] = entry


@inlined
def _eliminate(A: Array, logarithm: bool) -> float:
    """Replace [M | v] by [M⁻¹ | M⁻¹v], for a positive definite M. Gives log det M, if asked."""
    found, size = 0.0, len(A)
    for i in range(size):
        found += math.log(A[i, i]) if logarithm else 0.0
        inverse, A[i, i] = 1 / A[i, i], 1.0
        for b in range(size + 1):
            A[i, b] *= inverse
        for a in range(size):
            if a != i:
                factor, A[a, i] = A[a, i], 0.0
                for b in range(size + 1):
                    A[a, b] -= factor * A[i, b]
    return found


@inlined
def _holes(room: Room, k: int, first: int, j: int) -> tuple[Array, Array]:
    """The features that sample j lacks, and their `completions` in the tile from panel `first`."""
    firsts = room.shapes.firsts
    begin = firsts[j]
    end = firsts[j + 1]
    before = firsts[first * LANES]
    return room.shapes.columns[begin:end], room.completions[k, begin - before : end - before]


@allocation_free
def _complete(room: Room, k: int, first: int, last: int, out: Array) -> None:
    """Fill the holes in `room.offsets`. For a likelihood, `out` gets what they add to log det."""
    P = room.precision[k]
    for j in range(first * LANES, last * LANES):
        if room.shapes.firsts[j] == room.shapes.firsts[j + 1]:
            continue
        holes, A = _holes(room, k, first, j)
        p, lane = j // LANES - first, j % LANES
        for a, hole in enumerate(holes):
            downhill = 0.0
            for f in range(len(P)):
                downhill -= P[hole, f] * room.offsets[f, p, lane]
            A[a, len(A)] = downhill
            for b, other in enumerate(holes):
                A[a, b] = P[hole, other]
        out[p, lane] = _eliminate(A, room.shapes.likelihood)
        for a, hole in enumerate(holes):
            room.offsets[hole, p, lane] = A[a, len(A)]


@allocation_free
def _add_completions(room: Room, k: int, first: int, last: int, pull: Array, sums: Array) -> None:
    """Fill the holes in `room.offsets` again, and add their own covariance to the scatter."""
    for j in range(first * LANES, last * LANES):
        if room.shapes.firsts[j] == room.shapes.firsts[j + 1]:
            continue
        holes, A = _holes(room, k, first, j)
        p, lane = j // LANES - first, j % LANES
        for a, hole in enumerate(holes):
            room.offsets[hole, p, lane] = A[a, len(A)]
            for b in range(a + 1):
                sums[hole, k, holes[b]] += pull[p, lane] * A[a, b]


@inlined
def likelihood_objective(shapes: Shapes, surprise: Lanes) -> Lanes:
    """See `GathGeva.objective`."""
    return shapes.values * exp(surprise * (2 / shapes.values) - 1)


@allocation_free
def _take_offsets(X: Array, center: Array, offsets: Array) -> None:
    """Of some panels. That of a hole is 0."""
    for f in range(len(center)):
        own, out = center[f], lanes(offsets)[f]
        for p in range(len(X)):
            out[p] = where(X[p, f] == X[p, f], X[p, f] - own, 0)


@allocation_free
def _weigh(offsets: Array, h: Array, count: int, weighted: Array) -> None:
    for f in range(len(offsets)):
        row = groups(offsets)[f]
        out = groups(weighted)[f]
        for s in range(count // GROUP):
            out[s] = h[s] * row[s]


@inlined
def shaped_distances(
    job: Job, room: Room, first: int, last: int, parameters: Array, out: Array
) -> None:
    """Into `out[k, p − first]`."""
    features, count = len(room.offsets), last - first
    Y = lanes(room.offsets).T
    width = width_for(features)
    for k in range(job.K):
        _take_offsets(lanes(job.panels)[first:last], parameters[0, k], room.offsets)
        for s in range(count // GROUP):
            groups(out)[k, s] = 0
        if job.holes:
            _complete(room, k, first, last, out[k])
        for p in range(0, count, BLOCK):
            for f in range(0, features, width):
                some = min(width, features - f)
                _whitened(Y, p, parameters[2:, k], f, some, 0, f + some, lanes(out)[k], None)
        for s in range(count // GROUP):
            groups(out)[k, s] = groups(out)[k, s] * room.sizes[k, 0] + room.sizes[k, 1]
            if job.holes and not room.shapes.likelihood:
                groups(out)[k, s] *= groups(job.stretch)[first // GROUP + s]


@inlined
def add_scatter(
    job: Job,
    room: Room,
    first: int,
    last: int,
    centers: Array,
    pull: Array,
    completed: bool,
    sums: Array,
) -> None:
    """Unless the holes have been `completed`, as at a start, they lie at the center."""
    K, features = centers.shape
    count = last - first
    h = room.posterior if room.shapes.likelihood else pull
    weighted = groups(room.weighted)
    Y = lanes(room.offsets)
    B = lanes(room.weighted)
    for k in range(K):
        _take_offsets(lanes(job.panels)[first:last], centers[k], room.offsets)
        if completed and job.holes:
            _add_completions(room, k, first, last, h[k], sums)
        for s in range(count // GROUP):
            weighted[features, s], weighted[features + 1, s] = groups(h)[k, s], groups(pull)[k, s]
        _weigh(room.offsets, groups(h)[k], count, room.weighted)
        for f in range(0, features, BLOCK):
            width = width_for(features + 2 - f)
            for layer in range(f, features + 2, width):
                some = min(width, features + 2 - layer)
                _scatter(Y, f, B, layer, some, 0, count, sums[:, k], None)
        sums[-2, k, -1] += total(total_pull(h, k, count))
        sums[-1, k, -1] += total(total_pull(pull, k, count))


@inlined
def _whiten(F: Array, k: int, W: Array) -> Lanes:
    """Put the triangle that whitens covariance `F[:, k]` into `W[:, k]`. Gives its last entry.

    That is NaN if there is no inverse. Each row first becomes that of Cholesky's triangle, by way
    of the rows above it.
    """
    zero = inverse = like(F[0, 0, 0], 0)
    for j in range(len(W)):
        given, row = F[j, k], W[j, k]
        pivot = given[j]
        for f in range(j):
            entry = zero
            for i in range(f + 1):
                entry += W[f, k, i] * given[i]
            row[f] = entry
            pivot -= entry * entry
        inverse = row[j] = where(pivot > MIN_PIVOT * given[j], 1 / sqrt(pivot), math.nan)
        for i in range(j):
            entry = zero
            for f in range(i, j):
                entry -= row[f] * W[f, k, i]
            row[i] = entry * inverse
    return inverse


@allocation_free
def take_shapes(
    shapes: Shapes, sums: Array, origin: Array, present: Array, following: Array
) -> None:
    """Work out the next clusters from sums about each one's `origin`, which become covariances.

    If a covariance has no inverse, the first center becomes NaN, and with it the next J.
    """
    K, features = origin.shape
    whole = like(origin[0, 0], 0)
    moments, steps = sums[-2], sums[-1]
    for k in range(K):
        following[1, k, 0] = moments[k, -1]
        whole += moments[k, -1]
        for f in range(features):
            steps[k, f] = weighted_mean(steps[k, f], steps[k, -1], present[0, k, f] - origin[k, f])
            following[0, k, f] = origin[k, f] + steps[k, f]
    for k in range(K):  # the pull's total has served, and its place takes the scatter's divisor
        steps[k, -1] = 1 / greatest(moments[k, -1] + shapes.borrowed * whole, MIN_MASS)
    for a in range(features):
        F = sums[a]
        for b in range(a + 1):
            pooled = like(whole, 0)
            for k in range(K):
                left = moments[k, a] - moments[k, -1] * steps[k, a]
                F[k, b] = F[k, b] - steps[k, a] * moments[k, b] - left * steps[k, b]
                pooled += F[k, b]
            for k in range(K):
                F[k, b] = (F[k, b] + shapes.borrowed * pooled) * steps[k, -1]
                F[k, b] += shapes.ridge[a] if a == b else 0.0
    for k in range(K):
        invertible = _whiten(sums, k, following[2:]) > 0
        following[0, 0, 0] = where(invertible, following[0, 0, 0], math.nan)
