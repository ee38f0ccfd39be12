"""What a spectrum does not see in a window: the shapes of its curve, and when it is strong.

A shape is five successive slopes, at one of several scales, with neither size nor level. Some are
drawn from the record, and a window is described by how often each is the nearest to its curve.
That tells a sawtooth from its mirror image, and blows from noise of the same spectrum.

A channel's row holds the square roots of those shares, which makes their noise alike. After them
come the level, strength and roughness of each piece of the window, to place a change within it.
"""

from typing import NamedTuple

import numpy as np

from fcmsim.common import Array

SLOPES = 5
SCALES = (1, 2, 4, 8, 16, 32)  # samples that are averaged into a point
SHAPES, MIN_SHAPES = 96, 12  # at each scale: of all channels together, and of each
MAX_SHAPES = 48  # of one channel; more are seen too seldom in a window
BLUR = 0.02  # added to drawn shapes: a logger's coarse steps would make many of them tie
QUIET = 1e-4  # of the window's mean square: the floor under a piece's logarithms
KIND = np.float16  # three digits are more than a share is known to

Dictionary = list[list[list[list[float]]]]  # channels × scales × shapes × slopes


class Pieces(NamedTuple):
    """Each is windows × channels × pieces, relative to the window's own mean and RMS."""

    level: Array
    strength: Array  # the logarithm of the mean square about the piece's level
    roughness: Array  # the same of the changes from sample to sample


def scales_in(length: int) -> list[int]:
    """A shape spans at most two thirds of a window."""
    return [scale for scale in SCALES if scale == 1 or 3 * (SLOPES + 1) * scale <= 2 * length]


def pieces_in(length: int) -> int:
    return 16 if length >= 128 else 8 if length >= 32 else 4


def draw(values: Array, length: int) -> Dictionary:
    """Shapes for windows of `length`, from channels × samples. Missing samples are passed over."""
    count = int(np.clip(SHAPES // len(values), MIN_SHAPES, MAX_SHAPES))
    found = np.empty((len(values), len(scales_in(length)), count, SLOPES))
    for c, s in np.ndindex(found.shape[:2]):
        rng = np.random.default_rng([c, s])
        span = (SLOPES + 1) * SCALES[s]
        places = rng.integers(max(1, values.shape[1] - span), size=(count, 1)) + np.arange(span)
        drawn = values[c].take(places, mode="clip").reshape(count, SLOPES + 1, -1)
        with np.errstate(invalid="ignore"):  # an infinite sample gives no slope
            slopes = np.nan_to_num(np.diff(drawn.mean(axis=2)), posinf=0, neginf=0)
        largest = np.abs(slopes).max(axis=1, keepdims=True)
        slopes = slopes / np.where(largest, largest, 1) + rng.normal(0, BLUR, slopes.shape)
        found[c, s] = slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
    dictionary: Dictionary = found.round(4).tolist()
    return dictionary


def row_width(dictionary: Dictionary, length: int) -> int:
    """Of a channel's row. At each scale, a level curve is one more shape."""
    if not dictionary:
        return 0
    scales = dictionary[0]
    return len(scales) * (len(scales[0]) + 1) + len(Pieces._fields) * pieces_in(length)


def _pieces(x: Array) -> Pieces:
    """Of windows with mean 0 and RMS 1."""
    length = x.shape[1]
    firsts = np.arange(pieces_in(length)) * length // pieces_in(length)
    sizes = np.diff(firsts, append=length)
    changes = np.diff(x, prepend=0)
    changes[:, firsts] = 0
    total, squares, rough = (np.add.reduceat(part, firsts, 1) for part in (x, x**2, changes**2))
    level = total / sizes
    strength = np.log(squares / sizes - level**2 + QUIET)
    return Pieces(level, strength, np.log(rough / (sizes - 1) + QUIET**2))


def describe(windows: Array, shapes: list[list[list[float]]]) -> Array:
    """A row for each of one channel's windows, which have no missing samples."""
    from fcmsim.records.windows.shapes_loops import count_shapes  # which loads numba

    x = windows - windows[:, :1]  # so that a standstill is exactly 0
    x -= x.mean(axis=1, keepdims=True)
    rms = np.sqrt(np.vecdot(x, x) / x.shape[1])
    x /= np.where(rms, rms, 1)[:, None]
    counts = np.zeros((len(x), len(shapes), len(shapes[0]) + 1))
    count_shapes(x, np.array(shapes), counts)
    shares = counts / counts.sum(axis=2, keepdims=True)
    return np.hstack([np.sqrt(shares).reshape(len(x), -1), *_pieces(x)])


def split(rows: Array, length: int) -> tuple[Array, Pieces]:
    """Windows × channels × width, as the shares and the pieces."""
    tail = len(Pieces._fields) * pieces_in(length)
    return rows[..., :-tail], Pieces(*np.split(rows[..., -tail:], len(Pieces._fields), axis=-1))
