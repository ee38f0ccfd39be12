"""Anderson acceleration of the centers, guarded so that it only ever goes downhill.

The plain update is a gradient step on J in the metric of the clusters' masses, so the last three
steps give J's curvature along the directions that they took (Anderson's first type). Jumping to
where that model is flat would find saddles as readily as minima, and "every center at the mean"
is one. So each curvature is taken by its size, which turns a jump toward a saddle into one away.

The centers are those of one run, or of several along a leading axis. `kernels/anderson.py` has the
compiled forms.
"""

import math
from typing import Any

import numpy as np

from fcmsim.common import Array

INDEPENDENT = 1e-3  # a direction that the steps span more weakly than this is noise
MIN_CURVATURE = 1e-3  # no jump is longer than about a thousand plain steps
NEAR_THE_MEAN = 0.05  # scatter between the centers over that within the clusters
STOPPED = 1e-9  # a step this short, relative to the clusters' size
ROUNDING = 1e-13  # a rise in J below this is no rise

# The history is a stack of K × features matrices, and these are its layers: the last steps of the
# centers, how `following` responded to each, and the last pass that was not undone. CEILING holds
# one number, the J that the next pass may not exceed.
STEPS, RESPONSES, CENTERS, FOLLOWING, CEILING, LAYERS = 0, 3, 6, 7, 8, 9


def move(present: Array, following: Array) -> float:
    """Move one run's stacked parameters on, and give the longest step of a center."""
    longest = math.sqrt(_squares(following[0] - present[0]).max())
    present[:] = following
    return longest


def _squares(vectors: Array) -> Any:
    return np.vecdot(vectors, vectors)


@np.errstate(all="ignore")
def excess_near_mean(centers: Array, following: Array, mass: Array, objective: Any) -> Any:
    """Tell how many times too fast the centers still move, if they lie near their mean.

    There everything moves slowly, so any rule can be met while leaving a saddle. A run may end
    only once it has truly stopped, which shows the point to attract.
    """
    between = np.vecdot(mass, _squares(centers - centers.mean(axis=-2, keepdims=True)))
    moving = np.vecdot(mass, _squares(following - centers))
    return np.where(between < NEAR_THE_MEAN * objective, np.sqrt(moving / objective) / STOPPED, 0)


def _inverse_roots(squares: Array, floor: float) -> Array:
    return np.asarray(np.where(squares > floor, squares, np.inf) ** -0.5)


def _mixture(gram: Array, hessian: Array, slope: Array) -> Array:
    """Find how much of each remembered step leads to the bottom of the model of J."""
    unit = _inverse_roots(np.linalg.diagonal(gram), 0)[..., None]
    strengths, axes = np.linalg.eigh(unit * gram * unit.mT)
    axes = unit * axes * _inverse_roots(strengths, INDEPENDENT)[..., None, :]
    curvatures, turn = np.linalg.eigh(axes.mT @ (hessian + hessian.mT) @ axes / 2)
    axes = axes @ turn
    bends = np.maximum(np.abs(curvatures), MIN_CURVATURE)
    return np.asarray(axes / bends[..., None, :] @ axes.mT @ slope)


@np.errstate(over="ignore", invalid="ignore")
def step(
    history: Array,
    centers: Array,
    following: Array,
    mass: Array,
    objective: Any,
    excess: Any,
    count: float,
    left: float,
) -> Any:
    """Put the next centers into `following`, and tell whether they are still the plain update.

    `excess` is how many times too large the change is at pass `count`, with `left` passes to go.
    """
    uphill = (objective > history[CEILING, ..., 0, 0]) & (count > 1)
    kept = ~uphill & (count > 1)  # or there are no steps to go by, or they have misled
    history[1:CENTERS] = history[: CENTERS - 1]
    history[STEPS] = centers - history[CENTERS]
    history[RESPONSES] = following - history[FOLLOWING]
    history[:CENTERS, ~kept] = 0
    # After a rise, back to the plain step that the jump replaced.
    np.copyto(history[CENTERS:CEILING], [centers, following], where=~uphill[..., None, None])

    rows = history.reshape(*history.shape[:-2], -1).swapaxes(0, -2)
    steps = rows[..., :RESPONSES, :]
    responses = rows[..., RESPONSES:CENTERS, :]
    weighted = steps * mass.repeat(centers.shape[-1], axis=-1)[..., None, :]
    residual = (following - centers).reshape(steps[..., 0, :].shape)
    mixture = _mixture(
        weighted @ steps.mT, weighted @ (steps - responses).mT, weighted @ residual[..., None]
    )
    # Where a plain step looks short enough to meet the stopping rule, take it and see.
    short = excess * np.sqrt(_squares(residual)) < np.sqrt(_squares(steps[..., 0, :]))
    jump = mixture.mT @ responses * (kept & ~short & (left > 1))[..., None, None]
    following[:] = history[FOLLOWING] + jump.reshape(following.shape)
    jumped = jump.any(axis=(-2, -1))
    history[CEILING, ..., 0, 0] = np.where(jumped, objective * (1 + ROUNDING), np.inf)
    return ~jumped & ~uphill
