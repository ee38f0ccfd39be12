"""Choose K among the best fits of several, and say whether its clusters are separate groups.

One score ranks the fits: their silhouette, with a slight preference for more clusters. The best
two are tested for separate groups, each at half the level. If only the second has them it wins, and
if neither does, K = 1 wins where it is a candidate.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.core.algorithms.covariance import mahalanobis
from fcmsim.core.algorithms.fcm import FCM
from fcmsim.core.algorithms.metrics import Manhattan, weighted_medians
from fcmsim.core.engine.clusters import assigned
from fcmsim.core.engine.distances import hard_partition, squared_distances
from fcmsim.core.engine.method import Method
from fcmsim.core.engine.passes import memberships_at
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.search.best_fit import best_fit
from fcmsim.core.search.coreset import coreset
from fcmsim.core.search.covariance_search import whitened
from fcmsim.core.search.diagnostics import FEW
from fcmsim.core.search.no_clusters import LEVEL, valley_lead, with_random_lengths
from fcmsim.core.search.restarts import BestRun, Plan
from fcmsim.core.search.robust_search import MIN_GROUP, within_reach
from fcmsim.core.search.validity_indices import Fitted, indices, silhouettes

# The score is the silhouette times K to this power. The silhouette alone merges clusters that are
# plainly apart, as soon as another lies farther off.
FINER = 0.15
# A cluster is a patch of clutter if it is so much wider than the largest, and so much smaller.
MAX_WIDTH, MAX_PATCH = 1.7, 1 / 3
# On large data, a fit stops at this relative change in J until its K is chosen. Surplus centers
# creep for hundreds of passes, in which no score changes.
ROUGH_TOL = 1e-6


class Candidate(NamedTuple):
    best: BestRun
    indices: dict[str, float]
    gap: float  # above 0 if its clusters are separate groups; NaN if it was not tested


class Choice(NamedTuple):
    data: PreparedData
    candidates: dict[int, Candidate]
    K: int

    @property
    def structureless(self) -> bool:
        """Whether the best division was tested, and only cuts through one cloud."""
        return any(candidate.gap <= 0 for candidate in self.candidates.values())


def _indices(data: PreparedData, best: BestRun, m: float) -> dict[str, float]:
    """Compute the validity indices, with the memberships that a fit's centers give at m."""
    algorithm = best.method.algorithm
    method = Method(m) if algorithm.robust else best.method.at(m)  # the indices know of no noise
    U, objective = memberships_at(data, best.parameters, method)
    if not (method.algorithm.euclidean or algorithm.shaped):
        # The indices set J against squared distances between centers, so it must be of that kind.
        squared = squared_distances(data.coordinates, best.centers)
        objective = FCM.objective(data.weights, U.T, squared.T, m)
    return indices(Fitted(data, best.parameters, U, m, objective))


def _withstands_outliers(best: BestRun) -> bool:
    return best.method.algorithm.robust or isinstance(best.method.algorithm, Manhattan)


def _as_fitted(data: PreparedData, best: BestRun) -> PreparedData:
    """Give the samples as the algorithm sees them: for some, that is without the outliers."""
    return within_reach(data, best.centers).inliers if _withstands_outliers(best) else data


def _distances(data: PreparedData, best: BestRun) -> tuple[Array, Array]:
    """Give each sample's cluster, and the K × n squared distances in the clusters' own measure."""
    if best.method.algorithm.shaped:
        labels = assigned(data, best.parameters, best.method).labels
        return labels.clip(0), mahalanobis(data.coordinates, best.parameters)[0].T
    hard = hard_partition(data, best.centers)
    return hard.labels, squared_distances(data.coordinates, hard.means)


def _groups(data: PreparedData, best: BestRun, labels: Array, own: Array) -> tuple[Array, Array]:
    """Measure each cluster's scatter from its members' `own` distances, and say if it is a group.

    A few samples are none. Where outliers are expected, neither is a thin patch of them.
    """
    K = len(best.centers)
    counts = np.bincount(labels, data.weights > 0, K)
    if _withstands_outliers(best):
        members = data.weights * (labels == np.arange(K)[:, None])
        scatter = weighted_medians(own, members)
        wide = scatter > MAX_WIDTH**2 * scatter[counts.argmax()]
        clutter = wide & (counts < MAX_PATCH * counts.max())
        return scatter, (counts >= MIN_GROUP) & ~clutter
    sizes = np.bincount(labels, data.weights, K)
    return np.bincount(labels, data.weights * own, K) / np.where(counts, sizes, 1), counts > FEW


def score(data: PreparedData, best: BestRun) -> float:
    """Rate a fit by its mean silhouette (Rousseeuw 1987), and by how many groups it finds.

    The distance to a cluster is the RMS distance to its members, which follows from their mean and
    scatter in linear time. The members of a cluster that is no group count 0.
    """
    fitted = _as_fitted(data, best)
    labels, squared = _distances(fitted, best)
    own = np.nan_to_num(squared[labels, np.arange(data.n)])
    scatter, is_group = _groups(fitted, best, labels, own)
    if best.collapsed or is_group.sum() < 2:
        return math.nan
    distances = np.sqrt(squared + np.where(is_group, scatter, np.inf)[:, None])
    groups = is_group.sum() ** 2 / len(is_group)  # a wasted center costs what a group gains
    return float(np.average(silhouettes(distances, labels), weights=data.weights) * groups**FINER)


def _lead(data: PreparedData, best: BestRun, seed: int, on_sphere: bool, level: float) -> float:
    """Test a fit's K for separate groups. Long clusters side by side show only when whitened."""
    K = len(best.centers)
    algorithm = best.method.algorithm
    data = _as_fitted(data, best)
    if on_sphere or "length" in algorithm.invariant_to:
        data = with_random_lengths(data, seed)
    looks = [(data, K)]
    if algorithm.shaped:  # round clusters need two to cover a long one
        looks.append((whitened(data), 2 * K))
    fitting = algorithm if isinstance(algorithm, Manhattan) else FCM  # tails would take the means
    return max(valley_lead(view, count, seed, level / len(looks), fitting) for view, count in looks)


def choose(
    data: PreparedData,
    Ks: list[int],
    plan: Plan,
    progress: Callable[[int], None] = lambda done: None,
    on_sphere: bool = False,
) -> Choice:
    """Fit each K and choose one. The rows are `on_sphere` if each was standardized."""
    sample = coreset(data, Ks[-1], plan.seed) if plan.screen and len(Ks) > 1 else data
    rough = replace(plan, method=replace(plan.method, stop="relative", tol=ROUGH_TOL))
    fits = {}
    for done, K in enumerate(Ks):
        progress(done)
        fits[K] = best_fit(data, K, plan if sample is data else rough)
    scores = {K: score(sample, fits[K]) for K in Ks if len(Ks) > 1}
    rated = [K for K in scores if not math.isnan(scores[K])]
    # Long clusters may cross with no valley between them, so there the score alone decides.
    tested = 2 if plan.method.algorithm.euclidean else 1
    ranked = sorted(rated, key=lambda K: -scores[K])[:tested] or [min({*Ks} - {1}, default=1)]
    leads = {}
    for K in ranked:
        leads[K] = _lead(data, fits[K], plan.seed, on_sphere, LEVEL / len(ranked))
        if leads[K] > 0:
            break
    division = K if leads[K] > 0 else ranked[0]
    if sample is not data:
        fits[division] = best_fit(data, division, plan)
    judged = _as_fitted(data, fits[division])
    candidates = {}
    for K, best in fits.items():
        figures = _indices(judged, best, fits[division].method.m)
        if scores:
            figures["score"] = scores[K]
        candidates[K] = Candidate(best, figures, leads[K] if division == K else math.nan)
    return Choice(data, candidates, 1 if 1 in Ks and leads[division] <= 0 else division)
