"""What the loop needs of an algorithm. X is n × features; memberships and distances are K × n."""

from typing import NamedTuple, Protocol

from fcmsim.common import Array


class Tuning(NamedTuple):
    """What stays fixed during a run."""

    m: float


class Parameters(NamedTuple):
    """What describes the clusters."""

    centers: Array  # K × features; NaN where no sample pulls on one
    mass: Array  # Σ w·u^m of each cluster


class Algorithm(Protocol):
    def update(self, X: Array, weights: Array, U: Array, tuning: Tuning) -> Parameters:
        """The clusters that fit these memberships best."""

    def distances(self, X: Array, parameters: Parameters) -> Array:
        """How far each sample is from each cluster, squared."""

    def memberships(self, distances: Array, tuning: Tuning) -> Array:
        """The memberships that fit these distances best."""

    def costs(self, U: Array, distances: Array, tuning: Tuning) -> Array:
        """Each sample's part of the objective."""
