"""The data as the engine sees them: centered, scaled, and ready for matrix products."""

import math
from dataclasses import dataclass

import numpy as np

from fcmsim.common import Array

# Past this many samples, finding their span costs more than working in it saves.
MOST_SPAN_SAMPLES = 512
# Products with up to so many columns run about twice as fast when stored feature by feature.
NARROW = 64


@dataclass(frozen=True)
class Space:
    """Samples in coordinates of order one, and the way back to the data's own units."""

    # A row is (x, 1, |x|²). Its product with (−2c, |c|², 1) is |x − c|², and a weighted sum of
    # rows holds both the numerator and the denominator of a center.
    points: Array
    weights: Array | None
    weight_scale: float
    origin: Array
    scale: float
    basis: Array | None  # features × n, when the work is done in the samples' span
    mean: Array
    spread: float  # RMS distance from the mean

    @property
    def n(self) -> int:
        return len(self.points)

    @property
    def coordinates(self) -> Array:
        return self.points[:, :-2]

    def place(self, centers: Array) -> Array:
        """Coordinates of centers that were given to `prepare`."""
        placed: Array = centers / self.scale - self.origin / self.scale
        return placed

    def restore(self, centers: Array) -> Array:
        """Centers in the data's own units."""
        full = centers if self.basis is None else centers @ self.basis.T
        restored: Array = (full + self.origin / self.scale) * self.scale
        return restored

    def objective(self, value: Array | float) -> Array:
        """J in the data's own units; infinite if a double cannot hold it."""
        with np.errstate(over="ignore"):
            return np.asarray(np.asarray(value) * self.scale * self.weight_scale * self.scale)


def prepare(X: Array, weights: Array | None = None, centers: Array | None = None) -> Space:
    """Center and scale X once. Name any `centers` that come from outside the data."""
    n, dimensions = X.shape
    # A median, because a far outlier drags a mean away and the other samples then lose their
    # digits. It is one of the data's own values, so a constant column becomes exactly zero.
    origin = np.quantile(X[:: max(1, n // 512)], 0.5, axis=0, method="lower")
    extremes = np.vstack([X.min(axis=0), X.max(axis=0), *([] if centers is None else centers)])
    scale = _power_of_two(np.abs(extremes / 2 - origin / 2).max())

    basis = None
    if centers is None and n < dimensions and n <= MOST_SPAN_SAMPLES:
        basis, triangle = np.linalg.qr((X / scale - origin / scale).T)
        points = np.empty((n, n + 2), order="F" if n + 2 <= NARROW else "C")
        points[:, :-2] = triangle.T
    else:
        points = np.empty((n, dimensions + 2), order="F" if dimensions + 2 <= NARROW else "C")
        np.divide(X, scale, out=points[:, :-2])
        points[:, :-2] -= origin / scale
    points[:, -2] = 1
    np.einsum("ij,ij->i", points[:, :-2], points[:, :-2], out=points[:, -1])

    weight_scale = 1.0
    if weights is not None:
        weight_scale = _power_of_two(weights.max())
        weights = weights / weight_scale
    totals = (points[:, -2] if weights is None else weights) @ points
    mean = totals[:-2] / totals[-2]
    spread = math.sqrt(max(totals[-1] / totals[-2] - mean @ mean, 0))
    return Space(points, weights, weight_scale, origin, scale, basis, mean, spread or 1.0)


def _power_of_two(value: float) -> float:
    """A scale near `value`, dividing by which rounds nothing."""
    return math.ldexp(1, math.frexp(value)[1] - 1)
