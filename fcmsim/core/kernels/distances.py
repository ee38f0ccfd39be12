"""Distances from a tile of samples to the centers: the compiled `geometry.partial_distances`.

They come from differences, so nothing cancels. On a processor that adds beside its multiplying,
that is as fast as the matrix product in |x|² − 2x·c + |c|².
"""

from typing import Any

from fcmsim.common import Array
from fcmsim.core.kernels import GROUP
from fcmsim.core.kernels.compiling import allocation_free, inlined
from fcmsim.core.kernels.lanes import groups, lanes
from fcmsim.core.kernels.products import (
    BLOCK,
    absolute_difference,
    make_block,
    squared_difference,
    stored,
    unless_hole,
    upcoming,
    width_for,
)

_squared = make_block(squared_difference, stored)
_partial = make_block(unless_hole(squared_difference), stored)
_absolute = make_block(unless_hole(absolute_difference), stored)


@inlined
def _in_blocks(
    block: Any, panels: Array, first: int, last: int, centers: Array, out: Array
) -> None:
    K, features = centers.shape
    X = lanes(panels)[first:last]
    width = width_for(len(centers))
    address, pace = upcoming(panels, first, last, K, 0)
    for p in range(0, last - first, BLOCK):
        for k in range(0, K, width):
            block(X, p, centers, k, min(width, K - k), 0, features, lanes(out), (address, pace))
            address += pace * features


@inlined
def _stretch(stretch: Array, first: int, last: int, K: int, out: Array) -> None:
    for k in range(K if len(stretch) else 0):
        for s in range((last - first) // GROUP):
            groups(out)[k, s] *= groups(stretch)[first // GROUP + s]


@allocation_free
def distances(panels: Array, first: int, last: int, centers: Array, out: Array) -> None:
    """Squared, from the samples of some panels to each center, into `out[k, p − first]`."""
    _in_blocks(_squared, panels, first, last, centers, out)


@allocation_free
def partial_distances(
    panels: Array, stretch: Array, first: int, last: int, centers: Array, out: Array
) -> None:
    """The same over the features that a sample has, stretched to all of them."""
    _in_blocks(_partial, panels, first, last, centers, out)
    _stretch(stretch, first, last, len(centers), out)


@allocation_free
def manhattan_distances(
    panels: Array, stretch: Array, first: int, last: int, centers: Array, out: Array
) -> None:
    _in_blocks(_absolute, panels, first, last, centers, out)
    _stretch(stretch, first, last, len(centers), out)
