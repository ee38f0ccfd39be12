"""Estimate means and paired differences of trials, each with its Monte-Carlo error."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array

LEVEL = 0.05  # the chance of a false finding, in each family of intervals or tests
MIN_VARIANCE = 1e-30  # of values scaled to 1; less is the rounding of equal values


class Estimate(NamedTuple):
    mean: float = math.nan
    mean_se: float = math.nan
    sd: float = math.nan
    sd_se: float = math.nan

    def named(self, prefix: str, scale: float = 1) -> dict[str, float]:
        return {f"{prefix}_{name}": value * scale for name, value in self._asdict().items()}


def estimate(values: Array) -> Estimate:
    """The SD's error comes from the fourth moment, since counts are far from normal."""
    if len(values) < 2:
        return Estimate(*map(float, values))
    n, unit = len(values), float(np.abs(values).max()) or 1.0
    if not math.isfinite(unit):
        return Estimate(unit)
    scaled = values / unit
    squares = (scaled - scaled.mean()) ** 2
    variance = squares.sum() / (n - 1)
    sd = sd_se = 0.0
    if variance > MIN_VARIANCE:
        of_variance = (np.mean(squares**2) - variance**2 * (n - 3) / (n - 1)) / n
        sd = math.sqrt(variance) * unit
        sd_se = math.sqrt(max(of_variance, 0) / variance) / 2 * unit
    return Estimate(float(values.mean()), sd / math.sqrt(n), sd, sd_se)


def t_quantile(trials: int, comparisons: int = 1) -> float:
    """For 95% intervals that hold all at once (Bonferroni)."""
    from scipy.special import stdtrit

    return float(stdtrit(trials - 1, 1 - LEVEL / 2 / comparisons))


def share_interval(count: int, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval, which has a width also where none or all of the trials count."""
    z2 = NormalDist().inv_cdf(1 - LEVEL / 2) ** 2
    half = math.sqrt(z2 * (count * (trials - count) / trials + z2 / 4))
    low, high = ((count + z2 / 2 + side * half) / (trials + z2) for side in (-1, 1))
    return (low if count else 0.0), (high if count < trials else 1.0)


class Difference(NamedTuple):
    difference: float = math.nan
    low: float = math.nan
    high: float = math.nan


def difference(values: Array, baseline: Array, comparisons: int) -> Difference:
    """Paired by trial: exact for settings that share their starts, and still right for others."""
    paired = estimate(values.astype(float) - baseline)
    half = t_quantile(len(values), comparisons) * paired.mean_se
    return Difference(paired.mean, paired.mean - half, paired.mean + half)


def share_difference(hits: Array, baseline: Array, comparisons: int) -> Difference:
    """Of paired shares, with half a trial added to each outcome, as Agresti and Min do."""
    won, lost = int((hits & ~baseline).sum()), int((baseline & ~hits).sum())
    n = len(hits) + 2
    z = NormalDist().inv_cdf(1 - LEVEL / 2 / comparisons)
    middle, half = (won - lost) / n, z * math.sqrt(won + lost + 1 - (won - lost) ** 2 / n) / n
    change = (won - lost) / len(hits)
    return Difference(change, np.clip(middle - half, -1, change), np.clip(middle + half, change, 1))
