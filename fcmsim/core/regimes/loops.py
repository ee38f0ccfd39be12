"""The loops over time, compiled: each step needs the one before, so NumPy cannot take them at once.

`penalties[t]` is what a change of regime costs between window t − 1 and window t. Loading numba
takes a third of a second, so this module is imported where it is called.
"""

import numpy as np

from fcmsim.core.kernels.compiling import Indices, Matrix, Stack, Vector, inlined, kernel

# For finding a new zero. These are squared distances, of which a window's own noise is 1.
MAX_MISFIT = 6.0  # of one window, so that a slam or a change in progress decides nothing
MIN_GAIN = 1.0  # for each recent window, on average: with less, the zero is as it was
UNLIKELY = 0.1  # the same, against beginning in another regime than the likeliest
MAX_LOOKED_AT = 48  # of the recent windows


@kernel
def path_costs(distances: Matrix, penalties: Vector) -> Matrix:
    """Viterbi's recursion: what the earlier windows add to each distance, over the best path."""
    count, K = distances.shape
    added = np.zeros((count, K))
    for t in range(count - 1):
        least = np.inf
        for k in range(K):
            least = min(least, added[t, k] + distances[t, k])
        for k in range(K):
            added[t + 1, k] = min(added[t, k] + distances[t, k] - least, penalties[t + 1])
    return added


@kernel
def best_path(columns: Matrix, centers: Matrix, penalties: Vector, labels: Indices) -> float:
    """The labels of least cost, and that cost. `columns` is features × windows.

    Each center that has windows is then moved to their mean.
    """
    (features, count), K = columns.shape, len(centers)
    costs = np.zeros((K, count))
    for k in range(K):
        for j in range(features):
            for t in range(count):
                costs[k, t] += (columns[j, t] - centers[k, j]) ** 2
    least = 0.0
    for t in range(count):
        changed, least = least + penalties[t], np.inf
        for k in range(K):
            costs[k, t] += min(costs[k, t - 1], changed) if t else 0.0
            if costs[k, t] < least:
                least, labels[t] = costs[k, t], k
    sizes = np.zeros(K)
    for t in range(count - 1, -1, -1):
        if t + 1 < count and costs[labels[t + 1], t] <= costs[labels[t], t] + penalties[t + 1]:
            labels[t] = labels[t + 1]
        k = labels[t]
        sizes[k] += 1
        share = 1 / sizes[k]
        for j in range(features):  # a running mean, in which the first window replaces the center
            centers[k, j] += share * (columns[j, t] - centers[k, j])
    return least


@kernel
def best_steps(values: Vector, penalty: float, longest: int, costs: Vector, runs: Vector) -> None:
    """The best fit by runs of one level, each at a penalty (optimal partitioning).

    For the first t values, `costs[t]` is the squared error with the penalties, in `runs[t]` runs.
    """
    for end in range(1, len(values) + 1):
        total, squares, costs[end] = 0.0, 0.0, np.inf
        for first in range(end - 1, max(0, end - longest) - 1, -1):
            total += values[first]
            squares += values[first] ** 2
            cost = costs[first] + penalty + squares - total**2 / (end - first)
            if cost < costs[end]:
                costs[end], runs[end] = cost, runs[first] + 1


@inlined
def _misfit(offsets: Stack, along: Stack, recent: range, move: Vector, better: Vector) -> float:
    """The mean for the recent windows after `move`. `better` gets the move that they suggest."""
    total, count, better[:] = 0.0, 0, 0.0
    for t in recent:
        least, nearest = MAX_MISFIT, -1
        for k in range(offsets.shape[1]):
            distance = 0.0
            for j in range(len(move)):
                distance += (offsets[t, k, j] - move[j]) ** 2
            if distance < least:
                least, nearest = distance, k
        total += least
        for j in range(len(move) if nearest >= 0 else 0):
            better[j] += (along[t, nearest, j] - better[j]) / (count + 1)
        count += nearest >= 0
    return total / len(recent)


@kernel
def zero_moves(
    offsets: Stack, along: Stack, earliest: Indices, likeliest: int, out: Matrix
) -> None:
    """For each window, how far the zero has moved it. `out` comes in as zeros.

    A new zero moves all windows alike, along the directions in which level counts. It is taken to
    have moved if the recent windows fit the regimes badly as they are, and well after such a move.
    Until two regimes have been seen that may not say which is which, and the likeliest is assumed.

    `offsets` is windows × regimes × dimensions, from each center. `along` is their part in the
    directions of level. `earliest` is the first window that each may go by.
    """
    move, unused = np.empty(out.shape[1]), np.empty(out.shape[1])
    for t in range(len(offsets)):
        recent = range(t, earliest[t] - 1, -1 - (t - earliest[t]) // MAX_LOOKED_AT)
        best = _misfit(offsets, along, recent, out[t], unused) - MIN_GAIN
        astray = best > MIN_GAIN  # or else no move could leave less than the windows' own noise
        # The oldest window or the newest is taken to be in each regime in turn.
        for known in (earliest[t], t):
            for k in range(offsets.shape[1] if astray else 0):
                _misfit(offsets, along, recent, along[known, k], move)
                doubt = 0.0 if known == earliest[t] and k == likeliest else UNLIKELY
                misfit = _misfit(offsets, along, recent, move, unused) + doubt
                for j in range(len(move) if misfit < best else 0):
                    out[t, j] = move[j]
                best = min(best, misfit)
