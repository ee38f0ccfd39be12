"""Prepare a table's columns, so that neither a unit nor a long tail decides its clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from fcmsim.common import Array

# The rule for units.
FAR = 10  # interquartile ranges beyond a quartile: 14 standard deviations of a normal
SAME_SPREAD = 3  # the ratio of two columns' ranges up to which they may share a unit
MAX_RANGE = 5  # of a scaled column, in its new unit; about that of a normal sample

# The rule for logarithms.
FEW_VALUES = 10  # a column with no more holds codes or scores, which have no tail
MIN_SPAN = 20  # the ratio of a long-tailed column's greatest amount to its least
MIN_LOG_GAIN = 0.3  # in log-likelihood for each value: a log-normal's with a sigma of 0.63
LOW_SHARE = 0.05  # of a column's amounts are small; as many may be negative, such as refunds

# The warning that a few columns decide.
DOMINANT_SHARE = 0.9  # of the variance, in one column: the others then hardly move a cluster
MIN_DROP = 20  # in variance, from the widest column to another: the sign of another unit

QUARTILES = 0.25, 0.75
MAX_ROWS = 20_000  # that these rules look at
MAX_VALUES = 200_000  # that the warning looks at
TINY = 1e-300  # in place of a divisor of 0
ROUNDING = 1e-14  # of a value: what sums that should be equal, such as 0.1 + 0.2 and 0.3, differ by


@dataclass(frozen=True)
class Scaling:
    """How columns become features: a logarithm for some, and then (x − mean) / deviation.

    The logarithm is asinh(x / unit). Below the unit it turns into a straight line through 0, so a
    zero or a negative value keeps its order, and every value has a way back.
    """

    mean: list[float]
    deviation: list[float]
    log_units: list[float] | None = None  # 0 for a column without a logarithm

    def logged(self, values: Array) -> Array:
        if self.log_units is None:
            return values
        columns = np.flatnonzero(self.log_units)
        logged = values.astype(float)
        logged[:, columns] = np.arcsinh(values[:, columns] / np.take(self.log_units, columns))
        return logged

    def unlogged(self, logged: Array) -> Array:
        if self.log_units is None:
            return logged
        columns = np.flatnonzero(self.log_units)
        values = logged.copy()
        values[:, columns] = np.sinh(logged[:, columns]) * np.take(self.log_units, columns)
        return values

    def scale(self, values: Array) -> Array:
        return np.asarray((self.logged(values) - self.mean) / self.deviation)

    def unscale(self, scaled: Array) -> Array:
        return self.unlogged(scaled * self.deviation + self.mean)


def some_rows(X: Array, weights: Array | None) -> tuple[Array, Array | None]:
    """Draw enough rows to judge the columns by, and none without weight."""
    rows = np.arange(len(X)) if weights is None else np.flatnonzero(weights)
    if len(rows) > MAX_ROWS:
        rows = np.random.default_rng(0).choice(rows, MAX_ROWS, replace=False)
    return X[rows], None if weights is None else weights[rows]


def quantiles(X: Array, weights: Array | None, shares: Sequence[float]) -> Array:
    """Find each column's quantiles over the values that it has. A weight counts as repeats."""
    ordered = np.array(X, order="F")  # which sorts its columns fastest
    ordered.sort(axis=0)
    present = ~np.isnan(ordered)
    if weights is not None:
        repeats = weights / weights.min(where=weights > 0, initial=1)
        running = (repeats[X.argsort(axis=0)] * present).cumsum(axis=0)

    def ranked(ranks: Array) -> Array:
        rows = ranks if weights is None else (running <= ranks[:, None]).sum(axis=1)
        return np.take_along_axis(ordered, rows.astype(int).clip(0, len(X) - 1), axis=0)

    counts = present.sum(axis=0) if weights is None else np.floor(running[-1])
    places = np.outer(shares, counts - 1)
    below = ranked(np.floor(places))
    return np.asarray(below + places % 1 * (ranked(np.ceil(places)) - below))


def moments(X: Array, weights: Array | None) -> tuple[Array, Array]:
    """The mean and SD of each column, over the values that it has. Any size of value is safe."""
    shares = np.ones(len(X)) if weights is None else weights / weights.max()
    offsets = np.array(X.T, float, order="C")  # a column to a row, which is summed fastest
    offsets[:, shares == 0] = np.nan
    holes = np.isnan(offsets)
    least = np.fmin.reduce(offsets, axis=1)
    unit = np.fmax(-least, np.fmax.reduce(offsets, axis=1, initial=TINY))
    offsets /= unit[:, None]  # so that no square leaves the range
    offsets -= (least / unit)[:, None]  # so that a constant column is exactly 0
    offsets[holes] = 0
    mass = np.einsum("ij,j->i", ~holes, shares).clip(TINY)
    mean = np.einsum("ij,j->i", offsets, shares) / mass
    offsets -= mean[:, None]
    offsets[holes] = 0
    variance = np.einsum("ij,ij,j->i", offsets, offsets, shares) / mass
    return (least / unit + mean) * unit, np.sqrt(variance) * unit


def standardizing(X: Array, weights: Array | None, robust: bool) -> tuple[Array, Array]:
    """Give each column's mean and SD, which are `robust` without its far values."""
    mean, deviation = moments(without_far_values(X) if robust else X, weights)
    return np.nan_to_num(mean), np.where(deviation > 0, deviation, 1)


def without_far_values(X: Array, weights: Array | None = None) -> Array:
    """Put NaN for values far beyond the quartiles, so that one typo does not flatten its column."""
    low, high = quantiles(X, weights, QUARTILES)
    reach = np.where(high > low, FAR * (high - low), np.inf)
    return np.where((low - reach > X) | (high + reach < X), np.nan, X)


def small_amounts(X: Array, weights: Array | None) -> Array:
    """Find the unit of each column's logarithm. It is NaN for a column with nothing above 0."""
    return np.asarray(quantiles(np.where(X > 0, X, np.nan), weights, [LOW_SHARE])[0])


@np.errstate(all="ignore")  # a column with no two amounts gets NaN, and so no logarithm
def are_long_tailed(X: Array, weights: Array | None) -> Array:
    """Tell which columns hold amounts that are far likelier log-normal than normal.

    This is Box and Cox's (1964) comparison of likelihoods, between a logarithm and none.
    """
    amounts = np.where(X > 0, X, np.nan)
    found: Array = np.average(X < 0, axis=0, weights=weights) <= LOW_SHARE
    found &= np.fmax.reduce(amounts) > MIN_SPAN * np.fmin.reduce(amounts)
    found[found] = [len(np.unique(x)) > FEW_VALUES for x in X.T[found]]
    log_mean, log_deviation = moments(np.log(amounts[:, found]), weights)
    gains = np.log(moments(amounts[:, found], weights)[1] / log_deviation) - log_mean
    found[found] = gains > MIN_LOG_GAIN
    return found


def _ranges(X: Array) -> Array:
    return np.asarray(np.fmax.reduce(X) - np.fmin.reduce(X))


def share_a_spread(X: Array, weights: Array | None) -> bool:
    """Tell whether the columns' ranges are alike.

    A few may be narrower if they are mostly one value, as the corners of images are.
    """
    ranges = _ranges(without_far_values(X, weights))
    narrow = (ranges > 0) & (SAME_SPREAD * ranges < np.nanmax(ranges))
    low, high = quantiles(X[:, narrow], weights, QUARTILES)
    return bool((low == high).all() and 2 * narrow.sum() < max(1, np.sum(ranges > 0)))


def equal_spreads(X: Array, weights: Array | None) -> tuple[Array, Array]:
    """Scale each column by its SD, or by a part of its range where that is more.

    The SD alone would stretch a column that is mostly one value, and let its few others decide.
    """
    some, its_weights = some_rows(X, weights)
    some = without_far_values(some, its_weights)
    mean, deviation = moments(some, its_weights)
    spread = np.fmax(deviation, _ranges(some) / MAX_RANGE)
    constant = ~(spread > 0)  # but perhaps for rows that were not drawn
    spread[constant] = _ranges(X[:, constant]) / MAX_RANGE
    return np.nan_to_num(mean), np.where(spread > 0, spread, 1)


def standardized_rows(X: Array) -> tuple[Array, Array]:
    """Each row less its mean, over its SD (with n − 1); and those SDs. A constant row gives 0."""
    mean, deviation = moments(X.T, None)
    counts = np.count_nonzero(~np.isnan(X), axis=1)
    deviation *= (deviation > ROUNDING * np.abs(mean)) * np.sqrt(counts / np.maximum(counts - 1, 1))
    return (X - mean[:, None]) / np.where(deviation > 0, deviation, np.inf)[:, None], deviation


@dataclass(frozen=True)
class Dominance:
    """The few columns, or channels, that have nearly all of the variance."""

    noun: str
    names: list[object]
    share: float


def dominant_column(X: Array, names: Sequence[object], noun: str = "Column") -> list[Dominance]:
    """With fewer `names` than columns, each stands for an equal run of them, as a channel does."""
    deviations = moments(X[:: max(1, X.size // MAX_VALUES)], None)[1]
    variances = (deviations / (deviations.max() or 1)) ** 2
    variances = variances.reshape(len(names), -1).sum(axis=1)
    top = MIN_DROP * variances > variances.max()
    varying = np.count_nonzero(variances)
    if top.sum() > min(varying - 1, max(2, varying // 2)):
        return []
    share = variances[top].sum() / variances.sum()
    return [Dominance(noun, [*compress(names, top)], share)] if share >= DOMINANT_SHARE else []
