"""Taking starts through the loop, by whichever way is fastest for the data's shape."""

import math
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from fcmsim.common import Array, threads
from fcmsim.core.algorithms.covariance import SingularError
from fcmsim.core.algorithms.own import OwnAlgorithm
from fcmsim.core.engine import anderson, loop
from fcmsim.core.engine.distances import same_clusters, squared_distances
from fcmsim.core.engine.fused import Fused, kernel_centers, whole_runs
from fcmsim.core.engine.method import Method, Outcome, Start
from fcmsim.core.engine.passes import Unfused, can_fuse, make_passes
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.engine.stopping import RULES, TINY, Rule, Stopping, first_pass
from fcmsim.core.kernels import compiled, worth_compiling

MAX_FOR_ONE_THREAD = 2_500_000  # the work of a pass, up to which threads do better on whole runs
WORTH_A_THREAD = 200_000  # the work of one pass of all the trials
MAX_SIDE_BY_SIDE = 200_000  # the work of a pass, up to which eight trials share the cache well

_NO_STARTS = np.zeros((0, 0, 0))


def _compiles_whole(data: PreparedData, method: Method) -> bool:
    return can_fuse(data, method) and method.algorithm.kernel != "manhattan"


def is_light(data: PreparedData, K: int, method: Method) -> bool:
    """Tell whether a trial is so quick that many must share one call."""
    together = _compiles_whole(data, method) if worth_compiling() else loop.can_batch(method)
    return together and data.pass_work(K, method.algorithm.shaped) <= MAX_SIDE_BY_SIDE


def _stopping(data: PreparedData, method: Method, from_centers: bool) -> Stopping:
    rule, tol = RULES[method.stop], method.tol
    if rule == Rule.OBJECTIVE:
        tol = tol / data.scale / data.weight_scale / data.scale
    elif rule == Rule.CENTERS:
        tol *= data.radius
    tol = min(max(tol, TINY), sys.float_info.max)
    return Stopping(int(rule), tol, first_pass(rule, from_centers), method.max_iter)


def _collapsed(U: Array) -> Any:
    """Tell whether two clusters have become one, or one has emptied, in each K × n matrix."""
    merged = np.tril(same_clusters(U), -1).any(axis=(-2, -1))
    return merged | ~np.vecdot(U, U).all(axis=-1)


def _first_parameters(data: PreparedData, start: Start, method: Method) -> Array:
    """Stack each trial's parameters. A start from memberships has all centers at the mean so far.

    Clusters with covariances begin round, of one size, and as wide as their samples lie.
    """
    trials, K = start.shape
    d = len(data.mean)
    shaped = method.algorithm.shaped
    stacks = np.zeros((trials, 2 + d if shaped else 1, K, d))
    if start.centers is None:
        stacks[:, 0] = kernel_centers(data.mean[None], method)
        return stacks
    centers = kernel_centers(start.centers.reshape(-1, d), method)
    stacks[:, 0] = centers.reshape(trials, K, d)
    if shaped:
        nearest = squared_distances(data.coordinates, centers).reshape(trials, K, -1).min(axis=1)
        variances = (nearest * data.weights).sum(axis=1) / (data.weights.sum() * d)
        deviations = np.sqrt(np.where(variances > 0, variances, 1))
        stacks[:, 1] = 1
        stacks[:, 2:] = np.eye(d)[:, None] / deviations[:, None, None, None]
    return stacks


def _from_python(
    work: Fused | Unfused, stopping: Stopping, U: Array | None, stack: Array, objectives: Array
) -> tuple[int, float, bool, bool]:
    if U is not None:
        work.begin(U, stack)
    layers = anderson.LAYERS if work.method.solver == "accelerated" else 0
    history = np.zeros((layers, *stack[0].shape))
    K = stack.shape[1]
    run = loop.Run(stack, stack.copy(), np.ones(K), history, objectives)
    solver = compiled("anderson") if layers and worth_compiling() else anderson
    end = loop.iterate(type(work).one_pass, work, run, stopping, solver)
    if work.U is None or math.isnan(end[1]):
        return *end, False
    if isinstance(work, Unfused):
        return *end, bool(_collapsed(work.U[:K]))
    return *end, compiled("endings").collapsed(work.U, K, work.data.n)


def _room_to_count(
    data: PreparedData, classes: Array | None, trials: int, K: int
) -> tuple[Array, Array]:
    """Give the classes that a kernel counts labels against, and a table for each trial."""
    if classes is None:
        return np.zeros(0, int), np.zeros((trials, 0, 0), int)
    counts = np.zeros((trials, classes.max() + 1, K + 1), int)
    if data.holes is not None:  # a row with no value is in no cluster
        empty = data.holes.all(axis=1) & (classes >= 0)
        counts[:, :, 0] = np.bincount(classes[empty], minlength=counts.shape[1])
        classes = np.where(empty, -1, classes)
    return classes, counts


def solve(
    data: PreparedData,
    start: Start,
    method: Method,
    many: bool = False,
    objectives: Array | None = None,
    classes: Array | None = None,
) -> Outcome:
    """Run every trial of `start`. `objectives`, a row for each, is filled with J pass by pass.

    `many` says that these are some of a study's many trials. They may then run side by side, which
    rounds differently, and so must not depend on how many are at hand. A trial in which a
    covariance has no inverse then ends with J = NaN, and is no error. Where whole runs are
    compiled, their labels are also counted against any true `classes`.
    """
    if start.first_pass is not None:  # it counts as one of the run's
        if objectives is not None:
            objectives[..., :1], objectives = start.first_pass[:, None], objectives[..., 1:]
        rest = replace(method, max_iter=max(1, method.max_iter - 1))
        end = solve(data, Start(start.memberships), rest, many, objectives, classes)
        return end._replace(iterations=end.iterations + 1)
    trials, K = start.shape
    shaped = method.algorithm.shaped
    U = start.memberships
    room = np.zeros((trials, 0)) if objectives is None else objectives.reshape(trials, -1)
    stopping = _stopping(data, method, U is None)
    stacks = _first_parameters(data, start, method)
    ends = np.empty((trials, 4))
    work = data.pass_work(K, shaped)
    confusions, own_runs = None, []
    if not worth_compiling() and loop.can_batch(method):
        for own, ending, last in loop.iterate_batch(data, method, stopping, U, stacks[:, 0], room):
            ends[own] = np.transpose(np.broadcast_arrays(*ending, _collapsed(last)))
    elif not _compiles_whole(data, method) or work > MAX_FOR_ONE_THREAD:
        with threads.one_blas_thread():
            for t in range(trials):
                passes = make_passes(data, method, K)
                given = None if U is None else U[t]
                ends[t] = _from_python(passes, stopping, given, stacks[t], room[t])
                if isinstance(passes.method.algorithm, OwnAlgorithm):
                    own_runs.append(passes.method.algorithm)
    else:
        scored, counts = _room_to_count(data, classes, trials, K)
        confusions = None if classes is None else counts
        side_by_side = many and is_light(data, K, method) and data.holes is None

        def in_a_kernel(own: slice, together: bool = side_by_side) -> None:
            parts = stacks[own], ends[own], room[own][0], scored, counts[own]
            starts = _NO_STARTS if U is None else U[own]
            whole_runs(data, method, stopping, starts, compiled("endings").Batch(*parts), together)

        size = trials  # a study has its blocks on threads already
        if room.size:  # a kernel follows one trial at a time
            size = 1
        elif not many and trials * work >= WORTH_A_THREAD and threads.jobs() > 1:
            size = -(-WORTH_A_THREAD // (2 * work))  # in pieces, since trials differ in length
        threads.each(in_a_kernel, [slice(t, t + size) for t in range(0, trials, size)])
        if side_by_side and shaped:  # where too many digits may have cancelled
            for t in np.flatnonzero(np.isnan(ends[:, 1])).tolist():
                stacks[t] = _first_parameters(data, start.only(slice(t, t + 1)), method)[0]
                in_a_kernel(slice(t, t + 1), together=False)
    iterations, objective, converged, collapsed = ends.T
    if shaped and not many and np.isnan(objective).any():
        raise SingularError
    figures = objective, iterations.astype(np.int32), converged > 0, collapsed > 0
    return Outcome(stacks, *figures, confusions, own_runs)
