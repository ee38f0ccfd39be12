"""The compiled loops of rainflow counting, by the four-point rule.

Of four consecutive turning points, the middle two are a cycle if their range is within both of the
ranges beside it. With what is left taken as half cycles, that gives the counts of ASTM E1049.
"""

import numpy as np

from fcmsim.common import Array
from fcmsim.core.kernels.compiling import Indices, Vector, inlined, kernel


@inlined
def _turning(x: Vector, out: Indices) -> int:
    """List the places that lie on no slope. With no branch to guess, noise is as fast as a wave."""
    count = 0
    for t in range(len(x)):
        out[count] = t
        before = x[max(t - 1, 0)]
        after = x[min(t + 1, len(x) - 1)]
        on_a_slope = (x[t] - before) * (after - x[t]) > 0
        count += not on_a_slope
    return count


@kernel
def _count(
    x: Vector, firsts: Indices, ends: Indices, first: Indices, last: Indices, left: Indices
) -> tuple[int, int]:
    """The open points lie on a stack, with their places in `left`. No cycle closes over a NaN."""
    turns = np.empty(len(x), np.int64)
    stack = np.empty(len(x))
    count = top = 0
    for i in range(len(firsts)):
        base = top
        piece = x[firsts[i] : ends[i]]
        for t in turns[: _turning(piece, turns)]:
            value = piece[t]
            before = stack[top - 1]
            if top > base and (value == before or (np.isnan(value) and np.isnan(before))):
                continue
            if top > base + 1 and (value - before) * (before - stack[top - 2]) > 0:
                top -= 1  # it goes on in the same direction
            while top > base + 2:
                middle = abs(stack[top - 1] - stack[top - 2])
                earlier = abs(stack[top - 2] - stack[top - 3])
                if not (middle <= earlier and middle <= abs(value - stack[top - 1])):
                    break
                first[count] = left[top - 2]
                last[count] = left[top - 1]
                count += 1
                top -= 2
            stack[top] = value
            left[top] = firsts[i] + t
            top += 1
    return count, top


def find_cycles(x: Array, firsts: Array, ends: Array) -> tuple[Array, Array, Array]:
    """Find the places of each cycle's first and last point, and of the points that are left open.

    Each piece of `x`, from one of `firsts` up to its end, is counted by itself. A run of missing
    values ends the count, and stands once among the open points.
    """
    first, last, left = np.empty((3, len(x)), np.int64)
    count, top = _count(x, firsts, ends, first, last, left)
    return first[:count], last[:count], left[:top]
