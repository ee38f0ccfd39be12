"""The centers that a tile of samples pulls toward: the compiled `geometry.weighted_means`.

A pass adds to `sums`, which is layers × K × (features + 4). The last layer has each cluster's
Σ pull·x, and Σ pull in its last column. With holes, the layer before has Σ pull for each feature.
"""

from fcmsim.common import Array
from fcmsim.core.algorithms.geometry import MIN_MASS
from fcmsim.core.kernels import GROUP
from fcmsim.core.kernels.compiling import allocation_free, inlined
from fcmsim.core.kernels.job import STRIP, Job
from fcmsim.core.kernels.lanes import (
    Lanes,
    groups,
    lanes,
    like,
    multiply_add,
    sqrt,
    total,
    where,
)
from fcmsim.core.kernels.products import (
    BLOCK,
    make_block,
    second,
    totals_added,
    unless_hole,
    upcoming,
    width_for,
)

MIN_COPIED = 9  # clusters, and features, from which copying a strip of the tile pays

_weighted = make_block(multiply_add, totals_added)
_weighted_present = make_block(unless_hole(multiply_add), totals_added)
_present = make_block(unless_hole(second), totals_added)


@inlined
def total_pull(pull: Array, k: int, panels: int) -> Lanes:
    mass = groups(pull)[k, 0]
    for g in range(1, panels // GROUP):
        mass += groups(pull)[k, g]
    return mass


@allocation_free
def add_weighted(
    panels: Array, holes: bool, first: int, last: int, pull: Array, strip: Array, sums: Array
) -> None:
    """Add the pull of the samples of some panels. Meanwhile the next ones come from memory."""
    K, count = sums.shape[1], last - first
    X = lanes(panels)[first:last].T
    by = lanes(pull)
    width = width_for(K)
    address, pace = upcoming(panels, first, last, K, 1)
    # A feature's values lie a panel apart, and so often compete for one set of the cache.
    copied = min(K, len(X)) >= MIN_COPIED
    for begin in range(0, len(X), STRIP):
        rows = X[begin : begin + STRIP]
        end = min(STRIP, len(X) - begin)
        if copied:
            for p in range(count):
                for f in range(end):
                    lanes(strip)[f, p] = rows[f, p]
            rows = lanes(strip)[:end]
        out = sums[-1][:, begin:]
        present = sums[-1 - holes][:, begin:]
        for k in range(0, K, width):
            some = min(width, K - k)
            for f in range(0, end, BLOCK):
                if holes:
                    _weighted_present(rows, f, by, k, some, 0, count, out, (address, pace))
                    _present(rows, f, by, k, some, 0, count, present, None)
                else:
                    _weighted(rows, f, by, k, some, 0, count, out, (address, pace))
                address += pace * count
    for k in range(K):
        sums[-1, k, -1] += total(total_pull(pull, k, count))


@inlined
def weighted_mean(weighted: Lanes, mass: Lanes, otherwise: Lanes) -> Lanes:
    """A center that nothing pulls on stays where it is."""
    return where(mass < MIN_MASS, otherwise, weighted * (1 / mass))


@inlined
def _to_length_one(center: Array) -> None:
    squared = like(center[0], 0)
    for x in center:
        squared += x * x
    scale = where(squared > 0, 1 / sqrt(squared), 1)
    for f in range(len(center)):
        center[f] *= scale


@inlined
def take_means(job: Job, sums: Array, centers: Array, following: Array, mass: Array) -> None:
    for k in range(len(centers)):
        whole = mass[k] = sums[-1, k, -1]
        for f in range(centers.shape[1]):
            present = sums[-2, k, f] if job.holes else whole
            following[k, f] = weighted_mean(sums[-1, k, f], present, centers[k, f])
        if job.cosine:
            _to_length_one(following[k])
