"""What a user should know about a fit, as plain figures. `app/advice.py` puts them into words."""

from dataclasses import dataclass

import numpy as np

from fcmsim.common import Array
from fcmsim.core.engine.clusters import NO_CLUSTER, Clusters


@dataclass(frozen=True)
class Distinctness:
    """Whether the clusters stayed apart at the fit's m."""

    K: int
    m: float
    auto: bool  # whether m was chosen by the search
    collapsed: bool
    distinct: bool
    bound: float  # the m above which the mean attracts; only worked out after a collapse


@dataclass(frozen=True)
class Restarts:
    runs: int
    hits: int  # how many ended at the best optimum


@dataclass(frozen=True)
class Capped:
    max_iter: int


@dataclass(frozen=True)
class SmallClusters:
    rows: dict[int, list[str]]  # for each cluster's number from 1, what its few samples are called
    robust: bool  # whether the algorithm allows for outliers already


@dataclass(frozen=True)
class Holes:
    rows: int  # with a missing value
    empty: int  # with no value at all


@dataclass(frozen=True)
class Noise:
    rows: int
    distance: float


@dataclass(frozen=True)
class CollapsedTrials:
    m: float  # the lowest at which some did
    bound: float


@dataclass(frozen=True)
class RisingObjective:
    algorithm: str  # a user's own
    step: str  # that raised J
    share: float  # of J, at the most


@dataclass(frozen=True)
class FailedTrials:
    algorithm: str  # in some of whose trials a covariance became singular


@dataclass(frozen=True)
class OfDataset:
    name: str
    finding: object


def about_the_samples(holes: Array | None, clusters: Clusters, labels: Array) -> list[object]:
    found: list[object] = []
    empty = 0
    if holes is not None and holes.any():
        empty = int(holes.all(axis=1).sum())
        found.append(Holes(int(holes.any(axis=1).sum()), empty))
    if clusters.noise_distance:
        noise = int(np.count_nonzero(labels == NO_CLUSTER)) - empty
        found.append(Noise(noise, clusters.noise_distance))
    return found
