"""The scale of the features: standardizing them, and seeing when one decides everything."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fcmsim.common import Array

NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Scaling:
    mean: list[float]
    deviation: list[float]


def standardizing(X: Array, weights: Array | None) -> Scaling:
    unit = np.maximum(np.abs(X).max(axis=0), 1e-300)  # keeps the squares in range
    offsets = X / unit - X[0] / unit
    mean = np.average(offsets, axis=0, weights=weights)
    deviation = np.sqrt(np.average((offsets - mean) ** 2, axis=0, weights=weights)) * unit
    return Scaling((X[0] + mean * unit).tolist(), np.where(deviation > 0, deviation, 1).tolist())


def variance_shares(X: Array) -> Array:
    """Each column's share of the total variance, from at most some 20,000 rows."""
    half = X[:: max(1, len(X) // 20_000, X.size // 1_000_000)] / 2
    half -= half[0]
    variances: Array = (half / (np.abs(half).max() or 1)).var(axis=0)
    shares: Array = variances / (variances.sum() or 1)
    return shares


@dataclass(frozen=True)
class Dominance:
    """One column, or one channel's features, with nearly all of the variance."""

    noun: str
    name: str
    share: float


def dominant_column(X: Array, names: Sequence[str]) -> list[Dominance]:
    return _dominant("Column", variance_shares(X), names)


def dominant_channel(X: Array, names: Sequence[str]) -> list[Dominance]:
    return _dominant("Channel", variance_shares(X).reshape(len(names), -1).sum(axis=1), names)


def _dominant(noun: str, shares: Array, names: Sequence[str]) -> list[Dominance]:
    top = int(shares.argmax())
    if np.count_nonzero(shares) < 2 or shares[top] < NEARLY_ALL:
        return []
    return [Dominance(noun, names[top] if names else str(top + 1), float(shares[top]))]
