"""How blocks lie in memory. None of this changes the mathematics; all of it was measured."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from fcmsim.clustering.space import NARROW, Space
from fcmsim.common import Array

BLOCK = 70_000  # memberships in a block of trials: with their temporaries, about an L2 cache
TILE = 100_000  # and in a tile of large data, where threads gain from fewer, longer calls
TILE_DATA = 500_000  # the most data values in a tile, which are read twice in a pass
STRIPE = 4  # tiles handed to a thread at a time
SMALL_PRODUCT = 1_000_000  # up to so many multiplications, OpenBLAS skips repacking its inputs
MANY = 32  # from so many trials on, the trial index is stored innermost
HOLDS_GIL = 500  # results of a product, up to which NumPy keeps the GIL
SLAB = 32  # samples of wide data in one small product
LINE = 8  # doubles in a cache line. Products of rows that start on one are a third faster.

# Freeing one large array teaches glibc to keep the memory of smaller ones, and not to hand every
# tile's temporaries back to the system and fault them in again.
np.empty(2_000_000)


@contextmanager
def unbuffered() -> Iterator[None]:
    """Stop NumPy, in this thread, from copying short rows to a buffer before working on them."""
    with np.errstate():  # which restores the buffer size too
        np.setbufsize(128)
        yield


def tiles(space: Space, per_sample: int) -> list[slice]:
    """Runs of samples that fit the cache when each has `per_sample` memberships."""
    width = space.points.shape[1]
    rows = min(TILE // per_sample, TILE_DATA // width)
    if width <= NARROW and (small := SMALL_PRODUCT // (per_sample * width)) >= 128:
        rows = min(rows, small)
    rows = max(2 * SLAB, rows if rows >= space.n else rows - rows % SLAB)
    return [slice(first, first + rows) for first in range(0, space.n, rows)]


def _aligned(shape: tuple[int, ...]) -> Array:
    size = math.prod(shape)
    if size < 4096:
        return np.empty(shape)
    spare = np.empty(size + LINE)
    first = -spare.ctypes.data // 8 % LINE
    return spare[first : first + size].reshape(shape)


def empty(shape: tuple[int, ...]) -> Array:
    """Room for an array whose last axis but one runs over the trials."""
    if shape[-2] < MANY:
        return _aligned(shape)
    return _aligned((*shape[:-2], shape[-1], shape[-2])).mT


def select(block: Array, trials: Array) -> Array:
    """A copy of some trials of a block."""
    out = empty((len(block), len(trials), block.shape[2]))
    if len(trials) < MANY:
        out[...] = block[:, trials]
    else:
        block.mT.take(trials, axis=2, out=out.mT, mode="clip")
    return out


def _slabs(block: Array, points: Array) -> tuple[int, int]:
    """Into how many slabs, of how many samples, a product with few rows is cut; any rest is left.

    A stack of small products skips OpenBLAS's repacking of wide data. And NumPy keeps the GIL
    through a product with few results, however long it takes, but not through a stack of them.
    """
    rows, (samples, width) = block.shape[0] * block.shape[1], points.shape
    if width > NARROW and rows <= 16:
        return samples // SLAB, SLAB
    count = HOLDS_GIL // (rows * width) + 1
    return (count, samples // (count * LINE) * LINE) if count > 1 and samples >= 2048 else (0, 0)


def with_samples(block: Array, points: Array) -> Array:
    """block @ points.T: each row of the block times each sample."""
    K, trials, width = block.shape
    out = empty((K, trials, len(points)))
    if trials >= MANY:
        np.matmul(points, block.mT, out=out.mT)
        return out
    flat, rows = block.reshape(K * trials, width), out.reshape(K * trials, -1)
    count, size = _slabs(block, points) if width > NARROW else (0, 0)
    if even := count * size:
        slabs = rows[:, :even].reshape(-1, count, size).swapaxes(0, 1)
        np.matmul(flat, points[:even].reshape(count, size, width).mT, out=slabs)
    np.matmul(flat, points[even:].T, out=rows[:, even:])
    return out


def over_samples(block: Array, points: Array) -> Array:
    """block @ points: weighted sums of the samples."""
    K, trials, _ = block.shape
    if trials >= MANY:
        out = empty((K, trials, points.shape[1]))
        np.matmul(points.T, block.mT, out=out.mT)
        return out
    flat, (count, size) = block.reshape(K * trials, -1), _slabs(block, points)
    sums: Array = flat[:, count * size :] @ points[count * size :]
    if even := count * size:
        slabs = flat[:, :even].reshape(-1, count, size).swapaxes(0, 1)
        sums += (slabs @ points[:even].reshape(count, size, -1)).sum(axis=0)
    return sums.reshape(K, trials, -1)


def dot(a: Array, b: Array) -> Array:
    """Dot products along the last axis, by the routine that is faster for how it is stored."""
    along = a.strides[-1] == a.itemsize
    dots: Array = np.vecdot(a, b) if along else np.einsum("...i,...i->...", a, b)
    return dots
