"""What the kernels are given, and the room that they work in."""

from typing import Any, NamedTuple

from fcmsim.common import Array
from fcmsim.core import kernels
from fcmsim.core.kernels import GROUP, LANES
from fcmsim.core.kernels.compiling import (
    Indices,
    Matrix,
    Stack,
    Vector,
    allocating,
    allocation_free,
)
from fcmsim.core.kernels.lanes import lanes

TILE = 32_768  # values of the data that stay in the cache between two readings
STRIP = 8  # features that are taken through all the clusters before the next
MAX_TILE = 32  # panels; more would only crowd the nearest cache


class Job(NamedTuple):
    """What the passes of a run have in common."""

    panels: Stack  # with NaN in the holes
    weights: Matrix  # panels × lanes
    n: int
    K: int
    rows: int  # of U: the K clusters, then the noise or K typicalities
    m: float
    lag: bool  # whether J is also wanted with the memberships before
    holes: bool
    stretch: Matrix  # features over those that each sample has; empty without holes
    noise: float  # the noise distance squared, or 0
    gammas: Vector  # the possibilistic scales squared, or empty
    cosine: bool  # then the samples are directions, and weigh half
    manhattan: bool
    scalable: bool  # whether a factor on one cluster's memberships leaves the next clusters alone


class Shapes(NamedTuple):
    """What clusters with covariances add to a job. Where there are none, None takes its place."""

    likelihood: bool  # Gath-Geva's distance, or else that of Gustafson and Kessel
    ridge: Vector
    borrowed: float
    values: float  # Σ w × the number of features that a sample has
    firsts: Indices  # sample j lacks the features `columns[firsts[j] : firsts[j + 1]]`
    columns: Indices
    most_holes: int  # in one sample


class Work(NamedTuple):
    """The memberships of a run, and the room that its passes reuse."""

    U: Array  # rows × panels × lanes
    pull: Array  # clusters and noise × a tile's panels × lanes: first the distances, then w·u^m
    shares: Array  # clusters and noise × a group of panels × lanes
    strip: Array  # for a copy of some features of a tile


@allocation_free
def tile_size(panels: Array) -> int:
    """How many panels are worked on at a time: whole groups."""
    fitting = TILE // (LANES * panels.shape[1]) // GROUP * GROUP
    return min(len(panels), MAX_TILE, max(2 * GROUP, fitting))


@allocation_free
def sweep_tile(panels: Array, K: int) -> int:
    """With many clusters, adding up the lanes after each tile costs more than leaving the cache."""
    return max(tile_size(panels), min(len(panels), MAX_TILE, K // 2 // GROUP * GROUP))


aligned = allocating(kernels.aligned)


@allocating
def stack_in_lanes(layers: int, rows: int, columns: int) -> Any:
    return lanes(aligned(layers * rows, columns).reshape((layers, rows, columns, LANES)))


@allocating
def work_on(job: Job, U: Array, tile: int) -> Work:
    rows = job.K + (job.noise > 0)
    return Work(U, aligned(rows, tile), aligned(rows, GROUP), aligned(STRIP, MAX_TILE))
