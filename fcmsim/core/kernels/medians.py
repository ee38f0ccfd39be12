"""The centers of the Manhattan metric: the compiled `metrics.weighted_medians`.

Each feature's samples are sorted once. A pass walks along them with eight clusters in the lanes.
"""

import numpy as np

from fcmsim.core.kernels import LANES
from fcmsim.core.kernels.compiling import Matrix, Ranks, Stack, kernel
from fcmsim.core.kernels.job import Job, tile_size, work_on
from fcmsim.core.kernels.lanes import anywhere, in_lane, lanes, like, where
from fcmsim.core.kernels.memberships import pull_of_start


@kernel
def pull_by_sample(job: Job, U: Stack, out: Stack) -> None:
    """w·u^m of sample j on cluster k, into `out[k // LANES, j, k % LANES]`."""
    tile = tile_size(job.panels)
    work = work_on(job, U, tile)
    pull = work.pull.reshape((len(U), -1))
    for first in range(0, len(job.panels), tile):
        last = min(first + tile, len(job.panels))
        pull_of_start(job, work, first, last, None)
        for k in range(len(U)):
            for j in range((last - first) * LANES):
                out[k // LANES, first * LANES + j, k % LANES] = pull[k, j]


@kernel
def medians(
    panels: Stack, order: Ranks, pull: Stack, centers: Matrix, first: int, last: int
) -> None:
    """For some features. `order[f]` has the samples by their value of f, with holes last.

    A center that nothing pulls on stays where it is.
    """
    for f in range(first, last):
        rows, count = order[f], order.shape[1]
        while count and np.isnan(panels[rows[count - 1] // LANES, f, rows[count - 1] % LANES]):
            count -= 1
        for eight in range(len(pull)):
            own = lanes(pull)[eight]
            whole = below = place = like(own[0], 0)
            for i in range(count):
                whole += own[rows[i]]
            for i in range(count):
                below += own[rows[i]]
                place += where(below < whole * 0.5, 1, 0)
                if not anywhere(below < whole * 0.5):
                    break
            for k in range(eight * LANES, min((eight + 1) * LANES, len(centers))):
                if in_lane(whole, k % LANES) > 0:
                    j = rows[int(in_lane(place, k % LANES))]
                    centers[k, f] = panels[j // LANES, f, j % LANES]
