"""Anderson acceleration of the centers, guarded so that it only ever goes downhill.

The plain update is a gradient step on J in the metric of the clusters' masses, so the last few
steps give J's curvature along the directions that they took (Anderson's first type). Jumping to
where that model is flat would find saddles as readily as minima, and "every center at the mean"
is one. So each curvature is taken by its size, which turns a jump toward a saddle into one away.
"""

from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from fcmsim.clustering.update import Pass, lift, unlift
from fcmsim.common import Array

DEPTH = 3  # steps remembered; older ones describe a part of J that has been left behind
INDEPENDENT = 1e-3  # a direction that the steps span more weakly than this is noise
LEAST_CURVATURE = 1e-3  # no jump is longer than about a thousand plain steps
NEAR_THE_MEAN = 0.05  # scatter between the centers over that within the clusters
STOPPED = 1e-9  # a step this short, relative to the clusters' size
ROUNDING = 1e-13  # a rise in J below this is no rise


class _History(NamedTuple):
    """Per trial: the last accepted pass, and the differences between those before it."""

    centers: Array
    following: Array
    objective: Array
    jumped: Array
    steps: Array  # trials × DEPTH × (K · dimensions)
    responses: Array  # how `following` moved with each step


class Anderson:
    def __init__(self) -> None:
        self.history: _History | None = None
        self.slot = 0

    def keep(self, trials: Array) -> None:
        if self.history:
            self.history = _History(*(part[trials] for part in self.history))

    def doubt(self, now: Pass) -> Array:
        """Near the mean everything moves slowly, so any rule can be met while leaving a saddle.

        There a trial may end only once it has truly stopped, which shows the point to attract.
        """
        centers = unlift(now.lifted)
        offsets, residuals = centers - centers.mean(axis=0), unlift(now.following) - centers
        between, moving = ((now.mass * np.vecdot(v, v)).sum(axis=0) for v in (offsets, residuals))
        near = between < NEAR_THE_MEAN * now.objective
        ratio = np.divide(moving, now.objective, out=np.zeros(len(near)), where=near)
        return np.asarray(np.sqrt(ratio) / STOPPED)

    def step(self, now: Pass, excess: Array, last: bool) -> tuple[Array, Array]:
        K, size = now.mass.shape
        x, g = (unlift(c.swapaxes(0, 1)).reshape(size, -1) for c in (now.lifted, now.following))
        dimensions = x.shape[1] // K
        past = self.history or _History(
            x, g, now.objective, np.zeros(size, bool), *np.zeros((2, size, DEPTH, K * dimensions))
        )
        step, residual = x - past.centers, g - x
        self.slot = (self.slot + 1) % DEPTH
        past.steps[:, self.slot], past.responses[:, self.slot] = step, g - past.following

        # A jump that raised J is undone: back to the plain step that it replaced.
        undone = past.jumped & (now.objective > past.objective * (1 + ROUNDING))
        past.steps[undone] = past.responses[undone] = 0
        x = np.where(undone[:, None], past.centers, x)
        g = np.where(undone[:, None], past.following, g)
        objective = np.where(undone, past.objective, now.objective)

        metric = np.repeat(now.mass.T, dimensions, axis=1)
        jump = _jump(past.steps, past.responses, residual, metric)
        # Where a plain step looks short enough to meet the stopping rule, take it and see.
        nearly = np.minimum(excess, 1e100) * norm(residual, axis=1) < norm(step, axis=1)
        jumped = jump.any(axis=1) & ~nearly & (not last)

        self.history = _History(x, g, objective, jumped, past.steps, past.responses)
        centers = (g + jump * jumped[:, None]).reshape(size, K, dimensions).transpose(1, 0, 2)
        return lift(centers), ~jumped & ~undone


def _jump(steps: Array, responses: Array, residual: Array, metric: Array) -> Array:
    """What to add to the plain step to reach the bottom of the model."""
    weighted = steps * metric[:, None]
    gram = weighted @ steps.mT
    length = np.sqrt(gram.diagonal(axis1=1, axis2=2))[:, :, None]
    unit = np.divide(1, length, out=np.zeros_like(length), where=length > 0)
    strength, directions = np.linalg.eigh(gram * unit * unit.mT)
    usable = (strength > INDEPENDENT) / np.sqrt(np.maximum(strength, INDEPENDENT))
    basis = unit * directions * usable[:, None]  # orthonormal mixtures of the steps

    hessian = basis.mT @ (gram - weighted @ responses.mT) @ basis
    curvature, axes = np.linalg.eigh((hessian + hessian.mT) / 2)
    basis = basis @ axes
    slope = basis.mT @ (weighted @ residual[:, :, None])
    mixture = basis @ (slope / np.maximum(np.abs(curvature), LEAST_CURVATURE)[:, :, None])
    jump: Array = (mixture.mT @ responses)[:, 0]
    return jump
