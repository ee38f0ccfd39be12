"""One pass in one reading of the data: distances, memberships and sums, a tile at a time.

A tile of panels is small enough to be still in the cache when it is read for the sums. What is
passed as None is left out when a kernel is compiled, so round clusters pay nothing for covariances.
"""

import math
from typing import Any

from fcmsim.common import Array
from fcmsim.core.kernels import Stage
from fcmsim.core.kernels.compiling import Indices, Matrix, Stack, Stacks, Vector, inlined, kernel
from fcmsim.core.kernels.covariances import (
    add_scatter,
    likelihood_objective,
    room_for,
    shaped_distances,
    take_shapes,
    take_sizes,
)
from fcmsim.core.kernels.distances import distances, manhattan_distances, partial_distances
from fcmsim.core.kernels.job import Job, Shapes, Work, sweep_tile, work_on
from fcmsim.core.kernels.lanes import total
from fcmsim.core.kernels.means import add_weighted, take_means
from fcmsim.core.kernels.memberships import pull_of_start, renew

SAMPLED = 16  # where U is only sampled, one tile in so many is kept


@inlined
def sweep(
    job: Job,
    work: Work,
    stage: int,
    parameters: Array,
    first: int,
    last: int,
    sums: Array,
    figures: Array,
    room: Any,
) -> None:
    """Take some panels through a `Stage`. It adds to `sums`, and to the `figures` of a pass."""
    centers, tile = parameters[0], work.pull.shape[1]
    if room is not None and stage >= Stage.PASS:
        take_sizes(room, parameters)
    for begin in range(first, last, tile):
        end = min(begin + tile, last)
        if stage < Stage.PASS:
            pull_of_start(job, work, begin, end, room)
        else:
            if room is not None:
                shaped_distances(job, room, begin, end, parameters, work.pull)
            elif job.manhattan:
                manhattan_distances(job.panels, job.stretch, begin, end, centers, work.pull)
            elif job.holes:
                partial_distances(job.panels, job.stretch, begin, end, centers, work.pull)
            else:
                distances(job.panels, begin, end, centers, work.pull)
            sampled = (begin - first) // tile % SAMPLED == 0
            keep = sampled or stage != Stage.SAMPLED
            compare = sampled or stage == Stage.PASS or job.manhattan
            for i, part in enumerate(renew(job, work, begin, end, keep, compare, room)):
                figures[i] += total(part)
        if stage == Stage.MEMBERSHIPS:
            continue
        if room is not None and stage != Stage.MEANS:
            add_scatter(job, room, begin, end, centers, work.pull, stage >= Stage.PASS, sums)
        else:
            add_weighted(job.panels, job.holes, begin, end, work.pull, work.strip, sums)


@kernel
def conclude(
    job: Job,
    stage: int,
    sums: Stack,
    figures: Vector,
    present: Stack,
    following: Stack,
    mass: Vector,
    shapes: Shapes | None,
) -> tuple[float, float, float, float]:
    """From the sums over all panels: the next clusters, and a `Pass`. It clears the sums."""
    objective = figures[0]
    lagged = figures[1]
    moved = math.sqrt(figures[2])
    descent = figures[3]
    if shapes is not None and stage != Stage.MEANS:
        take_shapes(shapes, sums, present[0], present, following)
        if shapes.likelihood:
            objective = lagged = likelihood_objective(shapes, objective)
    else:
        take_means(job, sums, present[0], following[0], mass)
    for i in range(sums.size):
        sums.flat[i] = 0
    figures[:] = 0
    return objective, lagged, moved, descent


@kernel
def stripes(
    job: Job,
    U: Stack,
    stage: int,
    parameters: Stack,
    shapes: Shapes | None,
    edges: Indices,
    sums: Stacks,
    figures: Matrix,
) -> None:
    """Sweep the panels between each two `edges`, into that stripe's `sums` and `figures`."""
    tile = sweep_tile(job.panels, job.K)
    work = work_on(job, U, tile)
    room = room_for(job, tile, shapes)
    for s in range(len(edges) - 1):
        sweep(job, work, stage, parameters, edges[s], edges[s + 1], sums[s], figures[s], room)
