"""What the loop needs of an algorithm. X is n × features; memberships and distances are K × n."""

from typing import NamedTuple, Protocol

from fcmsim.common import Array


class Tuning(NamedTuple):
    """What stays fixed during a run. Lengths are in the coordinates of the prepared data."""

    m: float
    ridge: tuple[float, ...] = ()  # for each feature, a variance that is added to every cluster's
    borrowed: float = 0  # the share of all clusters' scatter that each counts as its own
    noise_distance: float = 0  # at which a sample is as near to the noise as to a cluster
    scales: tuple[float, ...] = ()  # for each cluster, the distance at which typicality is ½


class Parameters(NamedTuple):
    """What describes the clusters."""

    centers: Array  # K × features; NaN where no sample pulls on one
    mass: Array  # how much pulls on each
    whitening: Array | None = None  # K lower triangles W, such that WᵀW inverts the covariance


class Steps(Protocol):
    def update(self, X: Array, weights: Array, U: Array, tuning: Tuning) -> Parameters:
        """The clusters that fit these memberships best."""

    def distances(self, X: Array, parameters: Parameters) -> Array:
        """How far each sample is from each cluster, squared."""

    def memberships(self, distances: Array, tuning: Tuning) -> Array:
        """The memberships that fit these distances best."""

    def costs(self, U: Array, distances: Array, tuning: Tuning) -> Array:
        """Each sample's part of the objective."""
