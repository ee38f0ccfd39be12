"""What is read from a trial's last memberships: whether they collapsed, and how they score."""

import math
from typing import NamedTuple

from fcmsim.common import Array
from fcmsim.core.kernels import SAME_MEMBERSHIPS
from fcmsim.core.kernels.compiling import (
    Counts,
    Indices,
    Matrix,
    Stacks,
    Strided,
    Vector,
    allocation_free,
    inlined,
    kernel,
)

MAX_PAIRED = 16  # clusters; with more, it pays to read each one whole before comparing the pairs


class Batch(NamedTuple):
    """Some trials, and the room for what becomes of them. What is not wanted is empty."""

    parameters: Stacks  # which are moved to their end
    ends: Matrix  # for each: its passes, its J, and whether it converged and collapsed
    objectives: Vector  # J pass by pass, as far as there is room; only for a lone trial
    classes: Indices  # each sample's true class; negative if it does not count
    confusions: Counts  # trials × classes × (the noise, and K clusters)


@allocation_free
def _same(U: Array, a: int, b: int, n: int, most: float) -> bool:
    apart = both = 0.0
    for j in range(n):
        apart += (U[a, j] - U[b, j]) ** 2
        both += (U[a, j] ** 2 + U[b, j] ** 2) / 2
        if apart > most:
            return False
    return apart <= SAME_MEMBERSHIPS**2 * both


@kernel
def collapsed(U: Strided, K: int, n: int) -> bool:
    """Whether two clusters have become one, or one has emptied. U is at least K × n."""
    for a in range(K):
        peak, squares = 0, 0.0
        for j in range(n):
            squares += U[a, j] ** 2
            peak = j if U[a, j] > U[a, peak] else peak
            if squares and K <= MAX_PAIRED:
                break
        if not squares:
            return True
        # Twins are nearly as large as each other, so they cannot differ by more than this.
        most = (1.05 * SAME_MEMBERSHIPS) ** 2 * (n if K <= MAX_PAIRED else squares)
        for b in range(a):
            if (U[a, peak] - U[b, peak]) ** 2 <= most and _same(U, a, b, n, most):
                return True
    return False


@inlined
def finish(batch: Batch, t: int, U: Array, n: int, noise: bool) -> None:
    """Record whether trial t collapsed, and count its labels against the classes.

    Clusters that have become one count as the first of them, as in `diagnostics.twins`.
    """
    K = batch.parameters.shape[2]
    failed = math.isnan(batch.ends[t, 1])
    batch.ends[t, 3] = merged = not failed and collapsed(U, K, n)
    if failed or not len(batch.classes):
        return
    counts = batch.confusions[t]
    for j in range(n):
        label, largest = 1, U[0, j]
        for k in range(1, K):
            label, largest = (k + 1, U[k, j]) if U[k, j] > largest else (label, largest)
        if batch.classes[j] >= 0:
            counts[batch.classes[j], 0 if noise and U[K, j] > largest else label] += 1
    for k in range(K if merged else 0):
        for twin in range(k):
            if _same(U, k, twin, n, SAME_MEMBERSHIPS**2 * n):
                for c in range(len(counts)):
                    counts[c, twin + 1] += counts[c, k + 1]
                    counts[c, k + 1] = 0
                break
