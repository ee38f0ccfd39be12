"""Prepare the data for the engine and its kernels, and find the way back to their own units.

Centered data lose no digits to a far origin, scaled data have squares that cannot overflow, and n
samples of many features can be rotated into n coordinates. Each is done only where it is allowed.

Kernels read the samples in panels of eight, and threads take stripes of panels. Stripes are cut by
the data's shape alone, so the number of threads changes no digit of a result.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fcmsim.common import Array, threads
from fcmsim.core.algorithms.declarations import INVARIANCES
from fcmsim.core.algorithms.geometry import weighted_means
from fcmsim.core.algorithms.metrics import directions
from fcmsim.core.kernels import GROUP, LANES, aligned, compiled, pass_work, worth_compiling

STRIPE = 200_000  # values that are worth handing to another thread
MAX_STRIPES = 32  # each has sums of its own, which must then be added
MAX_SPAN_SAMPLES = 512  # past this, finding their span costs more than working in it saves
SAFE_SQUARES = 1e-18, 1e18  # of the largest sample; data within these need no scaling
MAX_LENGTH = 1e100  # beyond which a sum of squared distances may overflow


def in_panels(values: Array) -> Array:
    """Copy a value for each sample into panels × lanes, padded with zeros to whole groups."""
    padded = np.zeros(len(values) + -len(values) % (GROUP * LANES))
    padded[: len(values)] = values
    return padded.reshape(-1, LANES)


def _gathered(panels: Array, numbers: Array) -> Array:
    return panels[numbers // LANES, :, numbers % LANES]


def stripe_edges(panels: Array, K: int = 1) -> Array:
    """The edges of runs of panels, whose sums are made apart and then added in order."""
    count, features, _ = panels.shape
    work = count * LANES * (features + K)
    stripes = max(1, min(work // STRIPE, MAX_STRIPES, count // max(K, GROUP)))
    return np.array([count // GROUP * s // stripes * GROUP for s in range(stripes + 1)])


def over_stripes(
    kernel: Callable[..., None], given: tuple[Any, ...], edges: Array, *out: Array
) -> None:
    """Call `kernel(*given, edges, *out)` with the stripes shared among the threads."""

    def run(own: slice) -> None:
        kernel(*given, edges[own.start : own.stop + 1], *(part[own] for part in out))

    if len(edges) == 2:
        kernel(*given, edges, *out)
    else:
        threads.each(run, threads.shares(len(edges) - 1))


@dataclass(frozen=True)
class PreparedData:
    """Samples in coordinates whose squares are safe, and the way back to the data's own units."""

    panels: Array  # the coordinates, as the kernels read them; a hole holds a median
    panel_weights: Array
    n: int
    holes: Array | None  # n × features, true where a value is missing
    weight_scale: float
    origin: Array
    scale: float
    basis: Array | None  # features × n, when the work is done in the samples' span
    mean: Array
    radius: float  # the RMS distance from the mean
    source: Array | None = None  # the samples in their own coordinates, for a user's start to see

    @property
    def weights(self) -> Array:
        return self.panel_weights.reshape(-1)[: self.n]

    def pass_work(self, K: int, shaped: bool = False) -> int:
        return pass_work(self.n, len(self.mean), K, shaped)

    def rows(self, which: Array | slice) -> Array:
        """The coordinates of some samples, with NaN in the holes."""
        numbers = np.arange(*which.indices(self.n)) if isinstance(which, slice) else which
        return _gathered(self.holed_panels, numbers)

    @cached_property
    def coordinates(self) -> Array:
        """All the rows. The fused kernels have no need of this copy."""
        X = self.rows(slice(None))
        X.flags.writeable = False  # an algorithm's steps see it
        return X

    @cached_property
    def filled(self) -> Array:
        """All the rows, with each feature's median in its holes. That will do for a start."""
        if self.holes is None:
            return self.coordinates
        return self.panels.mT.reshape(-1, len(self.mean))[: self.n]

    @cached_property
    def holed_panels(self) -> Array:
        """The panels, with NaN in the holes."""
        if self.holes is None:
            return self.panels
        panels = aligned(*self.panels.shape[:2])
        rows, columns = self.holes.nonzero()
        panels[:] = self.panels
        panels[rows // LANES, columns, rows % LANES] = np.nan
        return panels

    @cached_property
    def directions(self) -> "PreparedData":
        """The samples at length 1, with half their weights: 1 − cos is half a squared chord."""
        return replace(
            self.reweighted(self.weights / 2), panels=_packed(directions(self.coordinates))
        )

    @cached_property
    def order(self) -> Array:
        """For each feature, the samples from its least value up, and then those with a hole."""
        return np.ascontiguousarray(self.coordinates.argsort(axis=0).T)

    @cached_property
    def stretch(self) -> Array:
        """In panels: the features over those that each sample has. Empty if there are no holes."""
        if self.holes is None:
            return np.zeros((0, LANES))
        present = np.count_nonzero(~self.holes, axis=1)
        return np.maximum(in_panels(self.holes.shape[1] / np.maximum(present, 1)), 1)

    @cached_property
    def unstretched_weights(self) -> Array:
        """With these in J, a plain step lowers it in spite of holes: see `Pass.descent`."""
        if self.holes is None:
            return self.weights
        return self.weights / self.stretch.reshape(-1)[: self.n]

    @cached_property
    def features_present(self) -> float:
        """How many a sample has, on average."""
        if self.holes is None:
            return len(self.mean)
        return float(self.weights @ (~self.holes).sum(axis=1) / (self.weights.sum() or 1))

    def subset(self, numbers: Array, weights: Array) -> "PreparedData":
        """Some samples with weights of their own, in the same coordinates."""
        panels = _packed(_gathered(self.panels, numbers))
        holes = None if self.holes is None else self.holes[numbers]
        return replace(
            self.reweighted(weights), panels=panels, n=len(numbers), holes=holes, source=None
        )

    def reweighted(self, weights: Array) -> "PreparedData":
        return replace(self, panel_weights=in_panels(weights))

    @property
    def count(self) -> float:
        """How many samples it stands for. Weights are repeats, unless too small for that."""
        return max(
            float(self.weights.sum()) * self.weight_scale, int(np.count_nonzero(self.weights))
        )

    @cached_property
    def variances(self) -> Array:
        """Of each coordinate; 1 for a constant one."""
        X, weights = self.coordinates, self.weights[None]
        found = weighted_means((X - weighted_means(X, weights)) ** 2, weights)[0]
        return np.where(found > 0, found, 1)

    @cached_property
    def rounding(self) -> Array:
        """The variance h²/12 that each coordinate has by being recorded in steps of h.

        Without it, the rows that share one value of a count or a flag are endlessly likely.
        """
        steps = (np.diff(np.unique(x[self.weights > 0])) for x in self.filled.T)
        variances = [np.median(h) ** 2 / 12 if len(h) else 0 for h in steps]
        return np.asarray(np.minimum(variances, self.variances))

    def place(self, centers: Array) -> Array:
        """Coordinates of centers that were given to `prepare`."""
        return np.ascontiguousarray(centers / self.scale - self.origin / self.scale)

    def restore(self, centers: Array) -> Array:
        """Centers in the data's own units."""
        full = centers if self.basis is None else centers @ self.basis.T
        return (full + self.origin / self.scale) * self.scale

    @np.errstate(over="ignore")
    def objective(self, value: Any) -> Any:
        """J in the data's own units; infinite if a double cannot hold it."""
        return value * self.scale * self.weight_scale * self.scale


def _power_of_two(value: float) -> float:
    """A scale near `value`, dividing by which rounds nothing."""
    return math.ldexp(1, max(math.frexp(value)[1] - 1, -1000))


def _pack(X: Array, origin: Array, scale: float, weights: Array) -> tuple[Array, Array]:
    """The panels, and Σ w·x followed by Σ w·|x|² and about the largest |x|²."""
    panels = aligned(len(weights), X.shape[1])
    if not worth_compiling(X.size):
        Y = X / scale - origin / scale
        panels[:] = np.resize(Y, panels.mT.shape).mT  # the padding repeats the first samples
        squares = np.vecdot(Y, Y)
        weights = weights.reshape(-1)[: len(X)]
        return panels, np.array([*weights @ Y, weights @ squares, squares.max()])
    edges = stripe_edges(panels)
    sums = np.zeros((len(edges) - 1, X.shape[1] + 2))
    over_stripes(compiled("samples").pack, (X, origin, scale, panels, weights), edges, sums)
    return panels, sums.sum(axis=0)


def _packed(X: Array) -> Array:
    return _pack(X, np.zeros(X.shape[1]), 1.0, in_panels(np.zeros(len(X))))[0]


def _origin(X: Array, holes: Array | None) -> Array:
    """A median, because a far outlier drags a mean away and the other samples then lose digits.

    It is one of the data's own values, so a constant column becomes exactly zero.
    """
    if holes is not None:
        columns = (np.sort(x[~gone]) for x, gone in zip(X.T, holes.T, strict=True))
        return np.array([x[(len(x) - 1) // 2] if len(x) else 0.0 for x in columns])
    some = np.sort(X[:: max(1, len(X) // 32)], axis=0)
    return np.array(some[(len(some) - 1) // 2])


@np.errstate(over="ignore", invalid="ignore")  # which only shows that the data need scaling
def prepare(
    X: Array,
    weights: Array | None = None,
    centers: Array | None = None,
    allowed: Collection[str] = INVARIANCES,
    holes: Array | None = None,
) -> PreparedData:
    """Transform X as far as is `allowed`. Name any `centers` from outside the data."""
    n, features = X.shape
    origin = _origin(X, holes)
    if holes is not None:
        X = np.where(holes, origin, X)
    if "shift" not in allowed:
        origin = np.zeros(features)
    scalable = "scale" in allowed
    weight_scale = _power_of_two(weights.max()) if scalable and weights is not None else 1.0
    padded = in_panels(np.ones(n) if weights is None else weights / weight_scale)

    # Most data are of a size that needs no scaling, and one reading packs them and shows that.
    scale, basis = 1.0, None
    panels, sums = _pack(X, origin, scale, padded)
    if math.isnan(sums[-2]) and (missing := np.isnan(X)).any():
        filled = ~missing.all(axis=1)  # a row with no value at all has no weight
        weights = np.where(filled, 1.0 if weights is None else weights, 0)
        return prepare(X, weights, centers, allowed, missing)
    far = centers is not None and np.abs(centers).max() > MAX_LENGTH
    if scalable and (far or not SAFE_SQUARES[0] < sums[-1] < SAFE_SQUARES[1]):
        extremes = np.vstack([X.min(axis=0), X.max(axis=0), *([] if centers is None else centers)])
        scale = _power_of_two(np.abs(extremes / 2 - origin / 2).max())
        del panels
        panels, sums = _pack(X, origin, scale, padded)
    few = n < features and n <= MAX_SPAN_SAMPLES
    if "rotation" in allowed and few and centers is None and holes is None:
        with threads.one_blas_thread():
            basis, triangle = np.linalg.qr((X / scale - origin / scale).T)
        panels, sums = _pack(triangle.T, np.zeros(n), 1.0, padded)

    mass = n if weights is None else padded.sum() or 1
    mean = sums[:-2] / mass
    radius = math.sqrt(max(sums[-2] / mass - mean @ mean, 0)) or 1.0
    return PreparedData(panels, padded, n, holes, weight_scale, origin, scale, basis, mean, radius)
