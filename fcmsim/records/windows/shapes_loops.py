"""The compiled loops of `shapes.py`. A window's figures depend on its own samples alone."""

import numpy as np

from fcmsim.core.kernels.compiling import Matrix, Stack, Vector, inlined, kernel

MAX_PLACES = 384  # at which a window's curve is compared with the shapes of one scale
LEVEL = 1e-6  # of the window's RMS: a curve whose slopes are less has no shape


@inlined
def _nearest(slopes: Matrix, places: int, shapes: Matrix, best: Vector, which: Vector) -> None:
    """The shapes have length 1, so the nearest has the largest product. The last is no shape."""
    for p in range(places):
        best[p] = LEVEL
        which[p] = len(shapes)
    for number in range(len(shapes)):
        a, b, c, d, e = shapes[number]
        name = np.float32(number)
        for p in range(places):
            fit = a * slopes[0, p] + b * slopes[1, p] + c * slopes[2, p]
            fit += d * slopes[3, p] + e * slopes[4, p]
            which[p] = name if fit > best[p] else which[p]
            best[p] = fit if fit > best[p] else best[p]


@kernel
def count_shapes(windows: Matrix, shapes: Stack, counts: Stack) -> None:
    """`shapes` is scales × shapes × 5, and `counts` comes in as zeros. The windows have RMS 1."""
    single = shapes.astype(np.float32)
    slopes = np.empty((5, MAX_PLACES), np.float32)
    best = np.empty(MAX_PLACES, np.float32)
    which = np.empty(MAX_PLACES, np.float32)
    sums = np.zeros(windows.shape[1] + 1)
    for w, x in enumerate(windows):
        for t in range(len(x)):
            sums[t + 1] = sums[t] + x[t]
        for s in range(len(shapes)):
            scale = 1 << s
            room = len(x) - 6 * scale
            stride = max(room // MAX_PLACES + 1, scale // 4)
            places = room // stride + 1
            for j in range(5):
                for p in range(places):
                    t = p * stride + j * scale
                    slopes[j, p] = (sums[t + 2 * scale] - 2 * sums[t + scale] + sums[t]) / scale
            _nearest(slopes, places, single[s], best, which)
            # The ends count for less, or the shares would swing with a periodic load's phase.
            for p in range(places):
                counts[w, s, int(which[p])] += (p + 0.5) * (places - p - 0.5)
