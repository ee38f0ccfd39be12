"""The loop of every algorithm: centers → memberships → centers, until a stopping rule is met.

A pass is an algorithm's `distances`, `memberships` and `update` in turn: see `passes.py`. The
loop is plain Python, and numba also compiles it around the fused pass.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.core.algorithms.fcm import FCM, Plain
from fcmsim.core.algorithms.geometry import MIN_MASS, weighted_means
from fcmsim.core.engine import anderson
from fcmsim.core.engine.method import Method
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.engine.stopping import Pass, Stopping, excess_change


class Run(NamedTuple):
    """Where a run stands. The loop changes these arrays in place."""

    present: Array  # the clusters' parameters, stacked
    following: Array  # where they go next
    mass: Array  # Σ w·u^m of each cluster
    history: Array  # what the accelerated solver remembers; empty for the plain one
    objectives: Array  # J pass by pass, as far as there is room


def iterate(
    one_pass: Callable[[Any, Run], Pass], work: Any, run: Run, stopping: Stopping, solver: Any
) -> tuple[int, float, bool]:
    """Take a run to its end. Gives the number of passes, the last J, and whether the rule was met.

    `one_pass` renews the memberships that `work` holds from `run.present`. From those it works out
    `run.following` and `run.mass`. `solver` is the module `anderson`, or its compiled form.
    """
    accelerated = len(run.history) > 0
    before = Pass(0.0, 0.0, 0.0, 0.0)
    shift = 0.0
    plain = True
    for count in range(1, stopping.max_iter + 1):
        now = one_pass(work, run)
        if count <= len(run.objectives):
            run.objectives[count - 1] = now.objective

        excess = math.inf  # the change over the tolerance
        if count >= stopping.first_pass:
            excess = excess_change(stopping, before, now, shift)
        state = run.present[0], run.following[0], run.mass, now.descent
        if accelerated:  # which does not trust a small change near a saddle
            excess = max(excess, solver.excess_near_mean(*state))
        # Only a plain step may end a run, so that a rule means the same under either solver.
        if plain and excess < 1 and not math.isnan(now.objective):
            return count, now.objective, True
        if count == stopping.max_iter or math.isnan(now.objective):
            break

        if accelerated:  # it may put a jump in the place of `run.following`
            left = float(stopping.max_iter - count)
            plain = solver.step(run.history, *state, excess, float(count), left) > 0
        before = now
        shift = solver.move(run.present, run.following)
    return count, now.objective, False


def can_batch(method: Method) -> bool:
    """Tell whether `iterate_batch` knows a method."""
    return isinstance(method.algorithm, Plain) and method.stop == "membership"


def iterate_batch(
    data: PreparedData,
    method: Method,
    stopping: Stopping,
    U: Array | None,
    centers: Array,
    objectives: Array,
) -> Iterator[tuple[Array, tuple[Any, ...], Array]]:
    """Take many trials of fuzzy c-means through the same loop at once, by its NumPy steps.

    On small data a step's time is that of calling it, so all the trials' clusters share one call.
    As trials end, it moves their `centers`, and yields their numbers, the figures that `iterate`
    would give, and their memberships, which like U are trials × K × n.
    """
    X = data.coordinates
    weights = data.weights
    m = method.m

    def means(pull: Array, otherwise: Array) -> Array:
        found = weighted_means(X, weights * pull.reshape(-1, data.n)).reshape(otherwise.shape)
        return np.where(np.isnan(found), otherwise, found)

    at = centers.copy()
    if U is not None:  # over each cluster's largest, or minute memberships would all come to 0
        at = means(FCM.pull(U / U.max(axis=2, keepdims=True).clip(MIN_MASS), m), at)
    trials = np.arange(len(at))
    plain = np.ones(len(at), bool)
    history = np.zeros((anderson.LAYERS * (method.solver == "accelerated"), *at.shape))
    for count in range(1, stopping.max_iter + 1):
        distances = FCM.distances(X, at.reshape(-1, at.shape[2])).T.reshape(len(at), -1, data.n)
        before, U = U, FCM.memberships(distances, m)  # the clusters are on axis 1, as it expects
        pull = FCM.pull(U, m)
        following = means(pull, at)
        costs = (pull * distances).sum(axis=1)
        objective = costs @ weights
        objectives[trials, count - 1 : count] = objective[:, None]
        moved = math.inf if before is None else np.linalg.norm(U - before, axis=(1, 2))
        excess = np.broadcast_to(moved / stopping.tol, len(at))
        if len(history):
            state = at, following, pull @ weights, costs @ data.unstretched_weights
            excess = np.maximum(excess, anderson.excess_near_mean(*state))
        converged = plain & (excess < 1)
        if len(history):
            plain = anderson.step(history, *state, excess, count, stopping.max_iter - count)
        if (ended := converged | (count == stopping.max_iter)).any():
            centers[trials[ended]] = at[ended]
            yield trials[ended], (count, objective[ended], converged[ended]), U[ended]
            if ended.all():
                return
            trials, U, following, plain = (x[~ended] for x in (trials, U, following, plain))
            history = history.compress(~ended, axis=1)
        at = following
