"""Work out the exact moments of one sample's spread Σ (u − 1/K)² under each membership start.

Samples are drawn independently, so r has n times this mean and n times this variance.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    mean: float
    variance: float
    accepted: float = math.nan  # the share of draws that is kept, where some are not


def _from_squares(K: int, first: float, second: float) -> Moments:
    """From the moments of S = Σ u², since Σ (u − 1/K)² = S − 1/K."""
    return Moments(first - 1 / K, max(second - first**2, 0))


def method1(K: int, levels: int | None) -> Moments:
    """By S_K = y² + (1 − y)² · S_(K−1), with S_1 = 1."""
    if levels:
        y, p = np.arange(levels) / levels, np.full(levels, 1 / levels)
    else:  # three nodes give the means of these polynomials exactly
        nodes, weights = np.polynomial.legendre.leggauss(3)
        y, p = (nodes + 1) / 2, weights / 2
    a, b = y**2, (1 - y) ** 2
    mean_a, mean_b, aa, ab, bb = (float(p @ term) for term in (a, b, a * a, a * b, b * b))
    first = second = 1.0
    for _ in range(K - 1):
        first, second = mean_a + mean_b * first, aa + 2 * ab * first + bb * second
    return _from_squares(K, first, second)


def method2(K: int, levels: int | None) -> Moments:
    """By convolving the sine density on a grid, in units of M = 1/K, and keeping sums below 1."""
    drawn = K - 1
    cells = 2 * int(np.clip(2**20 // K, 128, 1024))  # on [0, 2M]
    z = np.linspace(0, 2, cells + 1)
    if levels:  # each value is shared between the two nodes around it
        place = np.arccos(1 - 2 * np.arange(levels) / levels) * cells / math.pi
        below, part = place.astype(int), place % 1
        p = np.bincount(below, 1 - part, cells + 1) + np.bincount(below + 1, part, cells + 1)
    else:
        p = np.sin(z * math.pi / 2)
    size = 1 << (drawn * cells).bit_length()
    # Transforms of the density weighted by 1, q and q², q being one draw's (z − M)².
    f0, f1, f2 = (np.fft.rfft(p / p.sum() * (z - 1) ** power, size) for power in (0, 2, 4))
    rest = f0 ** max(drawn - 1, 0)
    pairs = drawn * (drawn - 1) * f1**2 * f0 ** max(drawn - 2, 0)
    edge = K * cells // 2  # where the sum is 1
    density, q, qq = (
        np.fft.irfft(transform, size)[: edge + 1]
        for transform in (f0 * rest, drawn * f1 * rest, drawn * f2 * rest + pairs)
    )
    kept = np.append(np.ones(edge), 1 if K == 2 else 0.5)
    last = (drawn - np.arange(edge + 1) * 2 / cells) ** 2  # the remainder's (u − M)²
    accepted = float(kept @ density)
    first = float(kept @ (q + last * density)) / accepted
    second = float(kept @ (qq + 2 * last * q + last**2 * density)) / accepted
    return Moments(first / K**2, (second - first**2) / K**4, accepted)


def normalized(K: int, levels: int | None) -> Moments:
    """By 1/T^p = ∫ t^(p−1) e^(−tT) dt / (p − 1)!, which makes the K uniforms independent."""
    from scipy.special import gammainc

    step = 0.05
    t = np.exp(np.arange(-30, 30, step))
    # The means of y^p · e^(−ty) for p = 0, 2 and 4.
    g0, g2, g4 = (math.factorial(p) * gammainc(p + 1, t) / t ** (p + 1) for p in (0, 2, 4))
    first = K * g2 * g0 ** (K - 1)
    second = K * g4 * g0 ** (K - 1) + K * (K - 1) * g2**2 * g0 ** (K - 2)
    return _from_squares(K, float(first @ t**2) * step, float(second @ t**4) * step / 6)


def dirichlet(K: int, levels: int | None) -> Moments:
    return _from_squares(K, 2 / (K + 1), 4 * (K + 5) / ((K + 1) * (K + 2) * (K + 3)))


EXACT: dict[str, Callable[[int, int | None], Moments]] = {
    "method1": method1,
    "method2": method2,
    "normalized": normalized,
    "dirichlet": dirichlet,
}
