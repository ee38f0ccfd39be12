"""Validity indices of a fit. A new one is a function here, and an entry in `INDICES`.

Each is linear in n, and counts a weight as that many repeats of its row.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.core.algorithms.declarations import Parameters
from fcmsim.core.algorithms.elliptical import GathGeva, surprises
from fcmsim.core.algorithms.geometry import MIN_MASS, chunks
from fcmsim.core.engine.distances import gaps, hard_partition, squared_distances
from fcmsim.core.engine.prepared import PreparedData


class Fitted(NamedTuple):
    """A fit in the coordinates of its prepared data."""

    data: PreparedData
    parameters: Parameters
    U: Array  # K × n
    m: float
    objective: float

    def mean(self, per_sample: Array) -> float:
        return float(np.average(per_sample, weights=self.data.weights))

    @property
    def offsets(self) -> Array:
        """Squared distances of the centers from the data's mean."""
        return squared_distances(self.parameters.centers, self.data.mean[None])

    def over_least_gap(self, value: float) -> float:
        least = float(gaps(self.parameters.centers).min()) ** 2
        return np.nan if least == np.inf else value / least if least else np.inf


def partition_coefficient(p: Fitted) -> float:
    return p.mean(np.einsum("ij,ij->j", p.U, p.U))


def modified_partition_coefficient(p: Fitted) -> float:
    K = len(p.U)
    return 1 - K / (K - 1) * (1 - partition_coefficient(p)) if K > 1 else np.nan


def entropy(p: Fitted) -> float:
    return sum(p.mean(-u * np.log(u + MIN_MASS)) for u in p.U)


def xie_beni(p: Fitted) -> float:
    return p.over_least_gap(p.objective / p.data.weights.sum())


def fukuyama_sugeno(p: Fitted) -> float:
    masses = [u**p.m @ p.data.weights for u in p.U]
    return float(p.data.objective(p.objective - np.vdot(masses, p.offsets)))


def kwon(p: Fitted) -> float:
    return p.over_least_gap(p.objective * p.data.weight_scale + p.offsets.mean())


@np.errstate(invalid="ignore")
def silhouettes(distances: Array, labels: Array) -> Array:
    """Compare each sample's distance to its own cluster with that to the next (Rousseeuw 1987).

    `distances` is K × n, and is overwritten. A sample that is infinitely far from its own gets 0.
    """
    own = labels, np.arange(len(labels))
    within, distances[own] = distances[own], np.inf
    between = distances.min(axis=0)
    return np.asarray(np.nan_to_num((between - within) / np.maximum(within, between)))


@np.errstate(invalid="ignore", divide="ignore")  # for a cluster of one, or of none
def fuzzy_silhouette(p: Fitted) -> float:
    """Silhouettes on squared distances, weighted by the lead of the largest membership.

    The mean squared distance to a cluster's members is that to their mean plus their variance,
    so no distance between two samples is needed.
    """
    data = p.data
    labels, _, sizes, means, *_ = hard_partition(data, p.parameters.centers)
    own = labels, np.arange(data.n)
    parts = chunks(data.n, len(data.mean))  # which spare a copy of all the data
    squared = np.hstack([squared_distances(data.rows(rows), means) for rows in parts])
    variances = np.bincount(labels, data.weights * squared[own], len(sizes)) / sizes
    squared += np.where(sizes > 0, variances, np.inf)[:, None]
    others = sizes[labels] - np.minimum(data.weights, 1 / data.weight_scale)
    squared[own] *= sizes[labels] / others
    is_other = labels != np.arange(len(sizes))[:, None]
    leads = p.U[own] - p.U.max(axis=0, where=is_other, initial=0)
    if np.count_nonzero(sizes) < 2 or not p.mean(leads):
        return np.nan
    return p.mean(leads * silhouettes(squared, labels)) / p.mean(leads)


def bic(p: Fitted) -> float:
    """Schwarz's criterion for the Gaussian mixture that has the fit's parameters."""
    data = p.data
    K, d = p.parameters.centers.shape
    cost = p.mean(surprises(GathGeva().measure(data.coordinates, p.parameters)))
    cost += data.features_present * math.log(data.scale * math.sqrt(2 * math.pi))
    # Kish's effective size: the evidence in weighted rows does not grow with their weights' scale.
    n = float(data.weights.sum() ** 2 / (data.weights @ data.weights))
    return float(2 * n * cost + (K * (1 + d + d * (d + 1) / 2) - 1) * math.log(n))


class Index(NamedTuple):
    compute: Callable[[Fitted], float]
    title: str
    short: str
    higher_is_better: bool
    shaped: bool | None = False  # whether it is for clusters with covariances; None for all


INDICES = {
    "partition_coefficient": Index(
        partition_coefficient, "partition coefficient", "PC", True, None
    ),
    "modified_partition_coefficient": Index(
        modified_partition_coefficient, "modified partition coefficient", "MPC", True, None
    ),
    "entropy": Index(entropy, "partition entropy", "PE", False, None),
    "xie_beni": Index(xie_beni, "Xie-Beni", "XB", False),
    "fukuyama_sugeno": Index(fukuyama_sugeno, "Fukuyama-Sugeno", "FS", False),
    "kwon": Index(kwon, "Kwon", "Kwon", False),
    "fuzzy_silhouette": Index(fuzzy_silhouette, "fuzzy silhouette", "FSil", True),
    "bic": Index(bic, "Bayesian information criterion", "BIC", False, True),
}


def indices(fitted: Fitted) -> dict[str, float]:
    """Compute those that suit the fit's kind of clusters."""
    shaped = fitted.parameters.whitening is not None
    suited = (name for name in INDICES if INDICES[name].shaped in (None, shaped))
    return {name: INDICES[name].compute(fitted) for name in suited}
