"""Whole runs on small data, one after another: `loop.iterate`, compiled around the fused pass."""

from typing import Any

import numpy as np

from fcmsim.core.engine import loop
from fcmsim.core.engine.anderson import LAYERS
from fcmsim.core.engine.stopping import Pass, Stopping
from fcmsim.core.kernels import LANES, Stage, anderson
from fcmsim.core.kernels.compiling import StridedStack, allocation_free, compiled_as, kernel
from fcmsim.core.kernels.covariances import room_for
from fcmsim.core.kernels.endings import Batch, finish
from fcmsim.core.kernels.job import Job, Shapes, aligned, tile_size, work_on
from fcmsim.core.kernels.memberships import load_start
from fcmsim.core.kernels.sweep import conclude, sweep


def _sweep_all(given: Any, run: loop.Run) -> Pass:
    """Take all the samples through a stage."""
    stage, job, work, sums, figures, room, shapes = given
    first = int(np.intp(0))  # numba would compile `sweep` once more for a literal
    sweep(job, work, stage, run.present, first, len(job.panels), sums, figures, room)
    following = run.following if stage == Stage.PASS else run.present
    return Pass(*conclude(job, stage, sums, figures, run.present, following, run.mass, shapes))


compiled_as(_sweep_all, _sweep_all)  # a part that is passed on cannot be cached
_iterate = allocation_free(loop.iterate)


@kernel
def one_by_one(
    job: Job,
    stopping: Stopping,
    accelerated: bool,
    starts: StridedStack,
    batch: Batch,
    shapes: Shapes | None,
) -> None:
    """Take each trial to its end, from `starts` (trials × K × n) or else from its parameters."""
    trials, layers, K, features = batch.parameters.shape
    tile = tile_size(job.panels)
    work = work_on(job, aligned(job.rows, len(job.panels)), tile)
    U = work.U.reshape((job.rows, len(job.panels) * LANES))
    sums = np.zeros((max(layers, 1 + job.holes), K, features + 4))
    given = job, work, sums, np.zeros(4), room_for(job, tile, shapes), shapes
    history = np.zeros((LAYERS * accelerated, K, features))
    following = np.zeros((layers, K, features))
    mass = np.zeros(K)
    # A start's sweeps go through the loop too, so that they are not compiled a second time.
    once = Stopping(*stopping[:-1], int(np.intp(1)))
    for t in range(trials):
        run = loop.Run(batch.parameters[t], following, mass, history, batch.objectives)
        if len(starts):
            load_start(job, starts[t], U, job.scalable)
            for stage in range(1 if shapes is None else 2):  # the means, then the scatter
                _iterate(_sweep_all, (stage, *given), run, once, anderson)
            load_start(job, starts[t], U, False)  # for the first pass to compare with
        ends = batch.ends[t]
        passes = (int(Stage.PASS.value), *given)
        ends[0], ends[1], ends[2] = _iterate(_sweep_all, passes, run, stopping, anderson)
        finish(batch, t, U, job.n, job.noise > 0)
