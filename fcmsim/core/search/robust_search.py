"""The search for `noise` and `possibilistic`, which outliers must not mislead.

Rough centers come from seeds that outliers cannot attract, however many and far they are. Fuzzy
c-means runs on the samples within their reach, and the algorithm goes on from there.
"""

import math
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array, InputError
from fcmsim.core.algorithms.geometry import MIN_MASS
from fcmsim.core.algorithms.metrics import weighted_medians
from fcmsim.core.engine.distances import (
    EVENLY,
    Partition,
    gaps,
    hard_partition,
    seed_centers,
    squared_distances,
)
from fcmsim.core.engine.method import Method, Start
from fcmsim.core.engine.passes import memberships_at
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.engine.random_streams import stream
from fcmsim.core.search.choice_of_m import FUZZIFIERS, distinctness
from fcmsim.core.search.coreset import coreset
from fcmsim.core.search.plain_search import search
from fcmsim.core.search.restarts import BestRun, Plan, from_centers, run_once

FAR_OUT = 3  # interquartile ranges beyond the upper quartile, as Tukey has it
MIN_SHARE = 0.1  # of an average cluster; the reach of a smaller one says nothing
NEARER_HALF, QUARTILES = (0.05, 0.5), (0.25, 0.75)
CAPS = np.geomspace(0.2, 1000, 12)  # times a usual squared distance
ROUNDING = 1e-14  # of the centers' coordinates; a sample that is nearer to one lies on it
CANDIDATES = 5  # for each seed
STEPS = 6  # of k-means without the outliers
MAX_FAR = 1000  # far samples among which a group is looked for; it takes their square
MIN_GROUP = 10  # samples that lie together by themselves; fewer may be outliers with one cause
NARROWINGS = (1, 0.7, 0.5, 0.35, 0.25, 0.12)  # of the default scales, tried in turn
MIN_KEPT = 0.9  # of the distinctness that fuzzy c-means had


def widest_fence(labels: Array, distances: Array, weights: Array, gap: float) -> float:
    """Find Tukey's outer fence of the distances, in the widest cluster that is not small.

    Clutter would push the upper quartile out. So the fence is drawn twice, each time from the
    samples within the last, after a first one that goes by the nearer half alone. `gap` is the
    least distance between two centers.
    """
    # The search draws thousands of fences, so those of all clusters are read from one sorted list.
    order = np.argsort(distances)
    order = order[np.argsort(labels[order].astype(np.uint16), kind="stable")]  # a radix sort
    labels, distances, weights = labels[order], distances[order], weights[order]
    counts = np.bincount(labels)
    ends = counts.cumsum()
    sizes = np.bincount(labels, weights)
    large = sizes >= MIN_SHARE * sizes.mean()

    def fences(shares: tuple[float, float], within: Array | float) -> Array:
        running = np.append(0, weights * (distances <= within)).cumsum()
        before, after = running[ends - counts], running[ends]
        low, high = distances[running.searchsorted(before + np.outer(shares, after - before)) - 1]
        return np.asarray(high + FAR_OUT * (high - low))

    core = fences(NEARER_HALF, np.inf)[large].max()
    # Short of halfway to the next center lies a cluster's own fringe. And where two centers share
    # a core, what looks like clutter may be a wide cluster that lacks one.
    first = max(core, gap / 2) if core < gap else np.inf
    second = fences(QUARTILES, first)
    return float(fences(QUARTILES, second[labels])[large].max())


class Reach(NamedTuple):
    """Rough clusters, and the samples that they reach."""

    centers: Array
    distance: float  # from the nearest center, beyond which a sample is an outlier
    inliers: PreparedData  # the data, with no weight on the outliers
    hard: Partition  # of all the data


def within_reach(data: PreparedData, centers: Array, distance: float | None = None) -> Reach:
    """Set the outliers of some centers apart: those beyond the fence, or a given `distance`."""
    hard = hard_partition(data, centers)
    lengths = np.sqrt(hard.nearest)
    distance = distance or widest_fence(hard.labels, lengths, data.weights, gaps(centers).min())
    return Reach(centers, distance, data.reweighted(data.weights * (lengths <= distance)), hard)


def _settled(data: PreparedData, centers: Array, distance: float | None) -> Reach:
    """Take some steps of k-means on the samples within reach."""
    for _ in range(STEPS):
        reach = within_reach(data, centers, distance)
        centers = hard_partition(reach.inliers, centers).means
        if np.array_equal(centers, reach.centers):
            break
    return reach


def _seedings(rng: np.random.Generator, data: PreparedData, K: int) -> list[Array]:
    """Seed under a range of caps. A low one is blind to outliers; a high one sees a small cluster.

    The caps go by the median squared distance to K random samples.
    """
    nearest = hard_partition(data, seed_centers(rng, data, K, cap=EVENLY)[0]).nearest
    usual = weighted_medians(nearest, data.weights[None] * (nearest > 0))
    caps = CAPS * np.nan_to_num(usual, nan=1)
    return [seed_centers(rng, data, K, candidates=CANDIDATES, cap=cap)[0] for cap in caps]


def _surprises(reach: Reach) -> tuple[Array, float]:
    """Minus the log density of each sample in Gaussian clusters, and the most for an outlier.

    Unlike a sum of squares, this gains nothing from cutting a large cluster in two.
    """
    (K, features), hard, weights = reach.centers.shape, reach.hard, reach.inliers.weights
    if not (variance := hard.nearest @ weights / (weights.sum() or 1) / features):
        return np.where(hard.nearest > 0, np.inf, -1e3), 0.0
    shares = np.bincount(hard.labels, weights) / weights.sum()
    shares = np.maximum(shares, 1 / (3 * K))  # or a small one would cost as outliers
    width = features / 2 * math.log(variance)
    with np.errstate(over="ignore"):
        each = width + hard.nearest / (2 * variance) - np.log(shares)[hard.labels]
    halfway = (features + reach.distance**2 / variance) / 2  # from a usual square to the fence's
    return each, width + halfway / 2 + math.log(K)


def _likeliest(data: PreparedData, tries: list[Reach]) -> Reach:
    """An outlier costs the same in every try, however far it lies."""
    surprises, caps = zip(*map(_surprises, tries), strict=True)
    return tries[np.argmin(np.minimum(surprises, min(caps)) @ data.weights)]


def _with_a_far_group(data: PreparedData, reach: Reach) -> list[Array]:
    """Seeds in which a center that may be spared moves to where the outliers lie thickest.

    A group of a hundredth of the samples seldom draws a seed, and a stray sample or half of a
    large cluster then gets its center.
    """
    far = data.filled[data.weights > reach.inliers.weights]
    if len(far) < MIN_GROUP:
        return []
    far = far[:: 1 + len(far) // MAX_FAR]
    thickest = far[np.sort(squared_distances(far, far))[:, MIN_GROUP - 1].argmin()]
    spared = reach.hard.sizes.argmin(), gaps(reach.centers).min(axis=1).argmin()
    return [np.vstack([np.delete(reach.centers, k, 0), thickest]) for k in spared]


def _find_reach(data: PreparedData, K: int, seed: int, given: float | None) -> Reach:
    sample, rng = coreset(data, K, seed), stream(seed, "outliers", K, data.n, 0)
    tries = [_settled(sample, seeds, given) for seeds in _seedings(rng, sample, K)]
    best = _settled(sample, _likeliest(sample, tries).centers, given)
    distance = best.distance
    moved = [_settled(sample, seeds, distance) for seeds in _with_a_far_group(sample, best)]
    centers, _, _, hard = _likeliest(sample, [best, *moved])
    rounding = ROUNDING * np.abs(centers).max()
    if not given and distance <= rounding:  # most samples lie right on a center
        apart = hard.nearest[hard.nearest > rounding**2]
        distance = math.sqrt(np.median(apart)) if len(apart) else data.radius
    reach = within_reach(data, centers, distance)
    return reach if np.count_nonzero(reach.inliers.weights) >= K else reach._replace(inliers=data)


def _scales(data: PreparedData, fit: BestRun) -> tuple[float, ...]:
    """Each cluster's RMS radius under fuzzy c-means, as Krishnapuram and Keller (1993) advise."""
    pull = data.weights * memberships_at(data, fit.parameters, fit.method)[0] ** fit.method.m
    squares = np.vecdot(pull, squared_distances(data.coordinates, fit.centers))
    radii = np.sqrt(squares / (pull.sum(axis=1) + MIN_MASS))
    return tuple(np.where(radii > 0, radii, radii.max() or data.radius).tolist())


def against_outliers(data: PreparedData, K: int, plan: Plan) -> tuple[Method, Reach, BestRun]:
    """The tuned method, the outliers' place, and fuzzy c-means on the data without them."""
    given = plan.noise_distance and plan.noise_distance / data.scale
    reach = _find_reach(data, K, plan.seed, given)
    first = search(reach.inliers, K, plan.for_fcm())
    method = plan.method.at(first.method.m)
    if "noise_distance" in method.algorithm.settings:
        distance = given or math.hypot(reach.distance, plan.level_distance / data.scale)
        return method.tuned(noise_distance=distance), reach, first
    if len(plan.scales) not in (0, 1, K):
        raise InputError(f"--scales takes one value, or one for each of the {K} clusters.")
    scales = tuple(scale / data.scale for scale in plan.scales) or _scales(reach.inliers, first)
    return method.tuned(scales=scales * (K // len(scales))), reach, first


def _with_every_group(data: PreparedData, best: BestRun, reach: Reach, plan: Plan) -> BestRun:
    """J falls more by cutting a large cluster in two than it rises by giving up a small one.

    If that has happened, the fit starts from the rough centers. A lower m may be needed too, at
    which the large clusters pull less on the small one's center.
    """
    counts = np.bincount(reach.hard.labels, reach.inliers.weights > 0, len(best.centers))

    def keeps_all(fit: BestRun) -> bool:
        nearest = squared_distances(reach.centers[counts >= MIN_GROUP], fit.centers).min(axis=0)
        return bool((nearest <= reach.distance**2).all())

    method = best.method
    lower = [m for m in FUZZIFIERS if m < method.m and plan.choose_m]
    others = (from_centers(data, reach.centers, method.at(m)) for m in (method.m, *lower))
    return next(filter(keeps_all, chain([best], others)), best)


def robust_search(data: PreparedData, K: int, plan: Plan) -> BestRun:
    method, reach, first = against_outliers(data, K, plan)
    if isinstance(plan.start, Start):
        return run_once(data, plan.start, method)
    # In many dimensions a sample is nearly as typical of one cluster as of the next, which draws
    # the centers together. Narrower scales keep them apart.
    for narrowing in NARROWINGS if method.tuning.scales and not plan.scales else (1,):
        scales = tuple(narrowing * scale for scale in method.tuning.scales)
        best = from_centers(data, first.centers, method.tuned(scales=scales))
        enough = min(1, MIN_KEPT * distinctness(reach.inliers, first))
        if distinctness(reach.inliers, best) >= enough:
            break
    if method.tuning.noise_distance:
        best = _with_every_group(data, best, reach, plan)
    return replace(best, runs=first.runs, hits=first.hits)
