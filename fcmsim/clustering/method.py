"""How a run is made, where it starts, and where it ends."""

from dataclasses import dataclass
from typing import NamedTuple

from fcmsim.clustering.algorithms.interface import Tuning
from fcmsim.common import Array

SOLVERS = ("plain", "accelerated")


@dataclass(frozen=True)
class Method:
    solver: str
    m: float
    stop: str
    tol: float
    max_iter: int
    algorithm: str = "fcm"

    @property
    def tuning(self) -> Tuning:
        return Tuning(self.m)


class Start(NamedTuple):
    """The beginning of some trials: one of the two is given."""

    memberships: Array | None = None  # trials × K × n
    centers: Array | None = None  # trials × K × features, in the prepared data's coordinates

    @property
    def shape(self) -> tuple[int, int]:
        """The number of trials, and K."""
        given = self.centers if self.memberships is None else self.memberships
        assert given is not None
        return given.shape[0], given.shape[1]

    def only(self, trials: slice) -> "Start":
        return Start(*(None if part is None else part[trials] for part in self))


class Outcome(NamedTuple):
    """Where each trial ended, in the coordinates of the prepared data."""

    centers: Array  # trials × K × features
    objective: Array
    iterations: Array
    converged: Array
    collapsed: Array
