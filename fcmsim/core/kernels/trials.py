"""Run many trials on few samples side by side: here a lane holds a trial, and a panel a sample.

With a few dozen samples the loops of a single run are too short to fill the processor. Lanes never
meet, so a trial ends the same in any company, and a lane whose trial has ended takes the next.
Clusters with covariances have a `room`, and take their pass from `terms.py`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.core.engine.anderson import LAYERS
from fcmsim.core.engine.stopping import Pass, Rule, Stopping, excess_change
from fcmsim.core.kernels import LANES, anderson, terms
from fcmsim.core.kernels.compiling import Matrix, StridedStack, allocation_free, inlined, kernel
from fcmsim.core.kernels.endings import Batch, finish
from fcmsim.core.kernels.job import Job, Shapes, Work, aligned, stack_in_lanes, work_on
from fcmsim.core.kernels.lanes import greatest, in_lane, lanes, like, panel_total, sqrt, where
from fcmsim.core.kernels.means import take_means, total_pull
from fcmsim.core.kernels.memberships import load_start, pull_of_start, renew
from fcmsim.core.kernels.products import (
    BLOCK,
    added,
    make_block,
    multiply,
    squared_difference,
    stored,
    width_for,
)

_squared = make_block(squared_difference, stored)
_squared_added = make_block(squared_difference, added)


class Trials(NamedTuple):
    """The samples, and what the trials in the lanes work in."""

    X: Array
    triangular: bool  # whether sample j has only zeros after feature j
    work: Work
    sums: Array  # of the columns of X, as `take_means` reads them
    mass: Array
    history: Array  # of the accelerated solver
    numbers: Array  # of each lane's trial


@allocation_free
def _put(values: Array, lane: int, out: Array) -> None:
    for i in range(values.size):
        out.flat[i * LANES + lane] = values.flat[i]


@allocation_free
def _take(values: Array, lane: int, out: Array) -> None:
    for i in range(out.size):
        out.flat[i] = values.flat[i * LANES + lane]


@allocation_free
def _distances(X: Array, triangular: bool, centers: Array, out: Array) -> None:
    K, features = centers.shape
    width = width_for(K)
    for k in range(K if triangular else 0):  # what lies beyond a block's reach is the center's own
        center = centers[k]
        beyond = like(centers[0, 0], 0)
        for j in range(len(X) - BLOCK, -1, -BLOCK):
            part = like(beyond, 0)
            for i in range(BLOCK):
                out[k, j + i] = beyond
                if j + i < features:
                    part += center[j + i] * center[j + i]
            beyond += part
    for j in range(0, len(X), BLOCK):
        reach = min(j + BLOCK, features)
        for k in range(0, K, width):
            if triangular:
                _squared_added(X, j, centers, k, min(width, K - k), 0, reach, out, None)
            else:
                _squared(X, j, centers, k, min(width, K - k), 0, features, out, None)


@inlined
def _update(job: Job, trials: Trials, room: Any, present: Array, following: Array) -> None:
    """Go from the pull to the next clusters."""
    X = trials.X
    pull = trials.work.pull
    sums = trials.sums[0]
    if room is not None:
        terms.update(X, room, pull, sums, present, following)
        return
    multiply(X.T, lanes(pull), trials.triangular, sums)
    for k in range(job.K):
        sums[k, -1] = panel_total(total_pull(pull, k, len(X)))
    take_means(job, trials.sums, present[0], following[0], trials.mass)


@inlined
def _begin(job: Job, trials: Trials, room: Any, starts: Array, batch: Batch, both: Array) -> None:
    """Move each trial's parameters to those that its start gives, eight trials at a time."""
    for lane in range(LANES):  # until then all trials have the data's mean
        _put(batch.parameters[0], lane, both[0])
    for first in range(0, len(starts), LANES):
        some = range(first, min(first + LANES, len(starts)))
        for t in some:
            load_start(job, starts[t], trials.work.U[: job.K, :, t - first], job.scalable)
        pull_of_start(job, trials.work, 0, len(trials.X), room)
        _update(job, trials, room, lanes(both[0]), lanes(both[1]))
        for t in some:
            _take(both[1], t - first, batch.parameters[t])


@inlined
def _iterate(
    job: Job,
    trials: Trials,
    room: Any,
    stopping: Stopping,
    starts: Array,
    batch: Batch,
    both: Array,
) -> None:
    """As `loop.iterate`, with a count of passes for each lane, which is 0 where it is free."""
    present, following = both[0], both[1]
    work, total = trials.work, len(batch.ends)
    _begin(job, trials, room, starts, batch, both)
    count = shift = zero = like(trials.mass[0], 0)
    before = Pass(zero, zero, zero, zero)
    plain = like(zero, 1)
    begun = ended = 0
    while ended < total:
        for lane in range(LANES):
            if in_lane(count, lane) == 0:
                t = trials.numbers[lane] = begun
                begun += 1
                if t < total:  # or else the lane idles
                    _put(batch.parameters[t], lane, present)
                if t < len(starts):
                    load_start(job, starts[t], work.U[:, :, lane], False)
        plain = where(count == 0, 1, plain)
        count += 1

        at = lanes(present)
        if room is not None:
            terms.distances(trials.X, room, at, trials.sums[0], lanes(work.pull))
        else:
            _distances(trials.X, trials.triangular, at[0], lanes(work.pull))
        objective, lagged, moved, descent = renew(job, work, 0, len(trials.X), True, True, room)
        _update(job, trials, room, at, lanes(following))
        if room is not None:
            objective = terms.checked_objective(room, lanes(following)[0], objective)
            lagged = objective if room.shapes.likelihood else lagged
        now = Pass(objective, lagged, sqrt(moved), descent)
        if in_lane(count, 0) <= len(batch.objectives):
            batch.objectives[int(in_lane(count, 0)) - 1] = in_lane(objective, 0)

        excess = excess_change(stopping, before, now, shift)
        excess = where(count < stopping.first_pass, math.inf, excess)
        state = at[0], lanes(following)[0], trials.mass, descent
        if len(trials.history):
            excess = greatest(anderson.excess_near_mean(*state), excess)
        valid = objective == objective
        left = stopping.max_iter - count
        converged = where(valid, where(excess < 1, plain, 0), 0)
        goes_on = where(valid, where(converged > 0, 0, left), 0)
        for lane, t in enumerate(trials.numbers):
            if in_lane(goes_on, lane) == 0 and t < total:
                for i, figure in enumerate((count, objective, converged)):
                    batch.ends[t, i] = in_lane(figure, lane)
                finish(batch, t, work.U[:, :, lane], job.n // LANES, job.noise > 0)
                _take(present, lane, batch.parameters[t])
                ended += 1

        if len(trials.history):
            plain = anderson.step(trials.history, *state, excess, count, left)
        if stopping.rule == Rule.CENTERS:
            shift = anderson.move(at, lanes(following))
        else:
            present, following = following, present
        before, count = now, where(goes_on > 0, count, 0)


@kernel
def side_by_side(
    job: Job,
    stopping: Stopping,
    accelerated: bool,
    starts: StridedStack,
    batch: Batch,
    shapes: Shapes | None,
    X: Matrix,
    triangular: bool,
) -> None:
    """As `runs.one_by_one`. X has the samples or their terms; the job a panel of weights each."""
    n = len(X)
    _, layers, K, features = batch.parameters.shape
    work = work_on(job, aligned(job.rows, n), n)
    sums = stack_in_lanes(1, K, X.shape[1] + BLOCK)
    mass = lanes(aligned(1, K))[0]
    history = stack_in_lanes(LAYERS * accelerated, K, features)
    trials = Trials(X, triangular, work, sums, mass, history, np.zeros(LANES, np.int64))
    both = aligned(2 * layers * K, features).reshape((2, layers, K, features, LANES))
    _iterate(job, trials, terms.room_for(n, K, features, shapes), stopping, starts, batch, both)
