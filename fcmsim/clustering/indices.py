"""Validity indices. Each is linear in n, and counts a weight as that many repeats of its row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fcmsim.clustering.memory import tiles
from fcmsim.clustering.partition import gaps, hard_sums
from fcmsim.clustering.space import Space
from fcmsim.clustering.update import squared_distances
from fcmsim.common import Array


@dataclass(frozen=True)
class Fitted:
    """A fit in the coordinates of its `Space`."""

    space: Space
    centers: Array
    U: Array  # K × n
    m: float
    objective: float

    def total(self, per_sample: Callable[[slice], Array]) -> float:
        """The weighted sum of a per-sample quantity, taken tile by tile."""
        weights = self.space.points[:, -2] if self.space.weights is None else self.space.weights
        return sum(float(per_sample(r) @ weights[r]) for r in tiles(self.space, len(self.U)))

    @property
    def size(self) -> float:
        return self.space.n if self.space.weights is None else float(self.space.weights.sum())

    @property
    def offsets(self) -> Array:
        """Squared distances of the centers from the data's mean."""
        squared: Array = ((self.centers - self.space.mean) ** 2).sum(axis=1)
        return squared

    def over_least_gap(self, value: float) -> float:
        least = float(gaps(self.centers).min(initial=np.inf)) ** 2
        return np.nan if least == np.inf else value / least if least else np.inf


def partition_coefficient(p: Fitted) -> float:
    return p.total(lambda rows: (p.U[:, rows] ** 2).sum(axis=0)) / p.size


def modified_partition_coefficient(p: Fitted) -> float:
    K = len(p.U)
    return 1 - K / (K - 1) * (1 - partition_coefficient(p)) if K > 1 else np.nan


def entropy(p: Fitted) -> float:
    def per_sample(rows: slice) -> Array:
        u = p.U[:, rows]
        nats: Array = (u * -np.log(u, out=np.zeros_like(u), where=u > 0)).sum(axis=0)
        return nats

    return p.total(per_sample) / p.size


def xie_beni(p: Fitted) -> float:
    return p.over_least_gap(p.objective / p.size)


def fukuyama_sugeno(p: Fitted) -> float:
    offsets = p.offsets
    between = p.total(lambda rows: offsets @ p.U[:, rows] ** p.m)
    return float(p.space.objective(p.objective - between))


def kwon(p: Fitted) -> float:
    return p.over_least_gap(p.objective * p.space.weight_scale + float(p.offsets.mean()))


def fuzzy_silhouette(p: Fitted) -> float:
    """Silhouettes on squared distances, weighted by the lead of the largest membership.

    The mean squared distance to a cluster's members is that to their mean plus their variance,
    so no distance between two samples is needed.
    """
    space, labels = p.space, p.U.argmax(axis=0)
    sums = hard_sums(space, labels, len(p.U))
    filled = sums[:, -2] > 0
    if filled.sum() < 2:
        return np.nan
    sizes = np.where(filled, sums[:, -2], np.inf)
    means = (sums[:, :-2] / sizes[:, None])[:, None]
    weights = space.points[:, -2] if space.weights is None else space.weights
    variances = np.where(filled, 0, np.inf)
    for rows in tiles(space, len(p.U)):
        own = np.take_along_axis(squared_distances(space, means, rows)[:, 0], labels[None, rows], 0)
        variances += np.bincount(labels[rows], own[0] * weights[rows], len(p.U)) / sizes

    def lead(rows: slice) -> Array:
        top = np.partition(p.U[:, rows], -2, axis=0)
        difference: Array = top[-1] - top[-2]
        return difference

    def silhouette(rows: slice) -> Array:
        mean_to = squared_distances(space, means, rows)[:, 0] + variances[:, None]
        own = labels[rows], np.arange(mean_to.shape[1])
        others = sizes[own[0]] - np.minimum(weights[rows], 1 / space.weight_scale)
        with np.errstate(invalid="ignore", divide="ignore"):  # a cluster of one scores 0
            a = mean_to[own] * sizes[own[0]] / others
            mean_to[own] = np.inf
            b = mean_to.min(axis=0)
            scores: Array = np.where(others > 0, np.nan_to_num((b - a) / np.maximum(a, b)), 0)
        return scores

    leads = p.total(lead)
    return p.total(lambda rows: lead(rows) * silhouette(rows)) / leads if leads else np.nan


class Index(NamedTuple):
    compute: Callable[[Fitted], float]
    title: str
    short: str
    higher_is_better: bool


INDICES = {
    "partition_coefficient": Index(partition_coefficient, "partition coefficient", "PC", True),
    "modified_partition_coefficient": Index(
        modified_partition_coefficient, "modified partition coefficient", "MPC", True
    ),
    "entropy": Index(entropy, "partition entropy", "PE", False),
    "xie_beni": Index(xie_beni, "Xie-Beni", "XB", False),
    "fukuyama_sugeno": Index(fukuyama_sugeno, "Fukuyama-Sugeno", "FS", False),
    "kwon": Index(kwon, "Kwon", "Kwon", False),
    "fuzzy_silhouette": Index(fuzzy_silhouette, "fuzzy silhouette", "FSil", True),
}
