"""How blocks lie in memory. None of this changes the mathematics; all of it was measured."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from fcmsim.common import Array
from fcmsim.core.space import Space

BLOCK = 70_000  # memberships in a block of trials: with their temporaries, about an L2 cache
TILE = 100_000  # and in a tile of large data, where threads gain from fewer, longer calls
TILE_DATA = 120_000  # the most data values in a tile, which are read twice in a pass
STRIPE = 4  # tiles handed to a thread at a time
SMALL_PRODUCT = 1_000_000  # up to so many multiplications, OpenBLAS skips repacking its inputs
MANY = 32  # from so many trials on, the trial index is stored innermost
HOLDS_GIL = 500  # NumPy keeps the GIL through a product with no more results than this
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
    if (small := SMALL_PRODUCT // (per_sample * width)) >= 128:
        rows = min(rows, small)
    rows = max(64, rows if rows >= space.n else rows - rows % LINE)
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


def product(block: Array, matrix: Array) -> Array:
    """block @ matrix."""
    K, trials, inner = block.shape
    out = empty((K, trials, matrix.shape[1]))
    if trials >= MANY:
        np.matmul(matrix.T, block.mT, out=out.mT)
        return out
    flat = block.reshape(K * trials, inner)
    if out.size > HOLDS_GIL or inner < 2048:
        np.matmul(flat, matrix, out=out.reshape(K * trials, -1))
        return out
    # Long work with a small result: as a stack of partial products, it lets other threads run.
    parts = HOLDS_GIL // out.size + 1
    even = inner - inner % (parts * LINE)
    left = flat[:, :even].reshape(len(flat), parts, -1).swapaxes(0, 1)
    partial = left @ matrix[:even].reshape(parts, -1, matrix.shape[1])
    total: Array = partial.sum(axis=0) + flat[:, even:] @ matrix[even:]
    return total.reshape(out.shape)


def dot(a: Array, b: Array) -> Array:
    """Dot products along the last axis, by the routine that is faster for how it is stored."""
    along = a.strides[-1] == a.itemsize
    dots: Array = np.vecdot(a, b) if along else np.einsum("...i,...i->...", a, b)
    return dots
