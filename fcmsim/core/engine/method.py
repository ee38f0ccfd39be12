"""How a run is made, where it starts, and where it ends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.core.algorithms.declarations import Parameters, Tuning
from fcmsim.core.algorithms.fcm import FCM, Algorithm
from fcmsim.core.algorithms.own import OwnAlgorithm

SOLVERS = ("plain", "accelerated")


@dataclass(frozen=True)
class Method:
    m: float
    algorithm: Algorithm = FCM
    solver: str = "accelerated"
    stop: str = "membership"
    tol: float = 1e-5
    max_iter: int = 1000

    @property
    def tuning(self) -> Tuning:
        return self.algorithm.tuning

    def at(self, m: float) -> "Method":
        return replace(self, m=m)

    def tuned(self, **changes: Any) -> "Method":
        return replace(self, algorithm=self.algorithm.tuned(**changes))


class Start(NamedTuple):
    """The beginning of some trials: one of the two is given."""

    memberships: Array | None = None  # trials × K × n
    centers: Array | None = None  # trials × K × features, in the prepared data's coordinates
    first_pass: Array | None = None  # each trial's J, if a pass was spent on making `memberships`

    @property
    def shape(self) -> tuple[int, int]:
        """The number of trials, and K."""
        given = self.centers if self.memberships is None else self.memberships
        assert given is not None
        return given.shape[0], given.shape[1]

    def only(self, trials: slice) -> "Start":
        return Start(*(None if part is None else part[trials] for part in self))


def stacked(parameters: Parameters) -> Array:
    """Put all that a pass changes into one new array, of layers that are K × features each.

    The first holds the centers. With covariances, the second holds each cluster's mass in its
    first column, and layer 2 + f holds row f of each triangle.
    """
    centers, mass, triangles, _ = parameters
    if mass is None or triangles is None:
        return np.array([centers], float)
    return np.array([centers, np.broadcast_to(mass, centers.T.shape).T, *triangles.swapaxes(0, 1)])


def unstacked(layers: Array) -> Parameters:
    if len(layers) == 1:
        return Parameters(layers[0])
    return Parameters(layers[0], layers[1, :, 0], layers[2:].swapaxes(0, 1))


class Outcome(NamedTuple):
    """Where each trial ended, in the coordinates of the prepared data."""

    stacks: Array  # each trial's parameters, `stacked`
    objective: Array
    iterations: Array
    converged: Array
    collapsed: Array
    confusions: Array | None  # trials × classes × (the noise, and K), if a kernel has counted them
    own_runs: Sequence[OwnAlgorithm] = ()  # a user's algorithm, as each trial left it

    @property
    def centers(self) -> Array:
        """Trials × K × features."""
        return self.stacks[:, 0]

    def parameters(self, trial: int) -> Parameters:
        learned = self.own_runs[trial].learned() if self.own_runs else None
        return unstacked(self.stacks[trial])._replace(learned=learned)
