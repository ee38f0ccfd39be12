"""What a window's samples show besides their spectrum: levels, extremes, jumps and clipping."""

from typing import NamedTuple

import numpy as np

from fcmsim.common import Array
from fcmsim.io.sentinels import is_over_range

# The samples in a pile, and the steps of the gauge's resolution that the window must span for so
# many to be no chance. benchmarks/alarms.py measures the false alarms.
PILES = ((5, 200), (12, 16))
NEAR = 4  # steps of resolution, inside the extreme
MIN_RATIO = 3  # of the pile to those near it. At the crest of a sine, it is 0.8.
MAX_LEAP = 0.5  # of the window's span, from the nearest other value to the rail

END_SHARE = 0.1  # of a window, over which the level at each of its ends is taken
MIN_CODE = 1000  # a smaller end of a number type, such as 255, may well be a reading
PROBES = 16  # samples that are kept of each gauge in a window, to see which gauges move together
TRACE_POINTS = 3000  # at most so many strokes draw a short record


def piled(windows: Array, extreme: Array, span: Array) -> Array:
    """For each window, the samples at `extreme` if they are a pile, and otherwise 0.

    A coarse gauge repeats its extremes by chance, and a slow one holds each value for a while. So a
    pile must stand out from the values just inside it, and those must be near: a rail is run into.
    """
    ties = np.count_nonzero(windows == extreme[:, None], axis=1)
    found = np.zeros(len(windows))
    if len(some := np.flatnonzero((ties >= PILES[0][0]) & (span > 0))):
        own, ties, span = windows[some], ties[some], span[some]
        steps, depth = np.abs(np.diff(own)), np.abs(own - extreme[some, None])
        resolution = steps.min(axis=1, where=steps > 0, initial=np.inf)
        leap = depth.min(axis=1, where=depth > 0, initial=np.inf)
        near = (depth <= 1.01 * np.maximum(NEAR * resolution, leap)[:, None]).sum(axis=1) - ties
        sure = np.any([(ties >= count) & (span >= wide * resolution) for count, wide in PILES], 0)
        # A gauge that dies, or comes back, reads 0 in one stay up to an end of the window.
        sure &= (extreme[some] != 0) | (np.diff(depth == 0).sum(axis=1) > 1)
        found[some] = ties * (sure & (ties >= MIN_RATIO * near) & (leap < MAX_LEAP * span))
    return found


class WindowStats(NamedTuple):
    """Each is rows × channels, in the channel's unit, and NaN where it is not known.

    No taper is applied, so an impact shows in `least` or `greatest` wherever it falls. A sudden
    step shows in `jump`, even between two windows, and in `last_level - first_level`.
    """

    mean: Array
    least: Array  # this and `greatest` are known wherever one sample is
    greatest: Array
    rms: Array  # about the mean
    peak: Array  # the furthest from the mean
    jump: Array  # the largest change between neighbours, from the sample before the window on
    first_level: Array  # the mean of the first tenth
    last_level: Array
    least_at: Array  # these three are seconds after the window's start
    greatest_at: Array
    jump_at: Array
    rail: Array  # the value that the gauge was clipped at; infinite if it was over its range
    rail_at: Array  # seconds to the first such sample
    at_rail: Array  # samples that are piled up there; 0 if there is no pile
    over_range: Array  # samples that are an over-range code
    fault: Array  # its place in `cutting.FAULTS`
    missing: Array  # the share of its samples, in a window with a dropout


def _first_place(windows: Array, values: Array) -> Array:
    """Find where each window first has its value, or NaN if that is NaN."""
    return np.where(np.isnan(values), np.nan, (windows == values[:, None]).argmax(axis=1))


def _rail(windows: Array, least: Array, greatest: Array) -> list[Array]:
    """Its value, its first place, the samples that are piled there, and whether it is a code."""
    extremes = np.array([greatest, least])
    high, low = (piled(windows, extreme, greatest - least) for extreme in extremes)
    # A code that the signal rose to has been kept as a reading.
    coded = (np.abs(extremes) > MIN_CODE) & is_over_range(extremes)
    rail = np.select([*coded, high > low, low > 0], [greatest, least, greatest, least], np.nan)
    return [rail, _first_place(windows, rail), np.maximum(low, high), coded.any(axis=0)]


def measure_stats(windows: Array, before: Array) -> WindowStats:
    """Measure the windows of one channel, with the places of samples still in samples.

    `before` is the sample before each, or NaN. The caller adds what bridging has hidden: faults,
    and the samples that were missing or over range.
    """
    length = windows.shape[1]
    mean = windows.mean(axis=1)
    deviations = windows - mean[:, None]
    least = np.fmin.reduce(windows, axis=1)
    greatest = np.fmax.reduce(windows, axis=1)
    steps = np.roll(windows, 1)
    steps[:, 0] = before
    steps -= windows
    np.abs(steps, out=steps)
    jump = np.fmax.reduce(steps, axis=1)
    end = max(1, round(END_SHARE * length))
    return WindowStats(
        mean,
        least,
        greatest,
        np.sqrt(np.vecdot(deviations, deviations) / length),
        np.maximum(greatest - mean, mean - least),
        jump,
        windows[:, :end].mean(axis=1),
        windows[:, -end:].mean(axis=1),
        _first_place(windows, least),
        _first_place(windows, greatest),
        _first_place(steps, jump),
        *_rail(windows, least, greatest),
        *np.zeros((2, len(windows))),
    )


def take_probes(windows: Array) -> Array:
    """A few samples, less their mean. Steps of the golden ratio fall in with no period."""
    places = (np.arange(1, PROBES + 1) * (5**0.5 - 1) / 2 % 1 * windows.shape[1]).astype(int)
    chosen = windows[:, places]
    return np.asarray(chosen - chosen.mean(axis=1, keepdims=True))


def strokes(count: int, step: int) -> int:
    """To a window, in the outline of `count` windows. A power of two, so that they can merge."""
    most = int(np.clip(TRACE_POINTS // max(1, count), 1, max(1, step // 2)))
    return 1 << (most.bit_length() - 1)


def stroke_edges(pieces: int, step: int) -> Array:
    return np.arange(pieces + 1) * step // pieces


def trace_outline(windows: Array, pieces: int, step: int) -> Array:
    """Windows × 2 × pieces: the least and greatest of each stroke, up to the next window."""
    own, edges = windows[:, :step], stroke_edges(pieces, step)[:-1]
    return np.stack([side.reduceat(own, edges, axis=1) for side in (np.minimum, np.maximum)], 1)


def coarser(outline: Array, pieces: int) -> Array:
    if outline.shape[-1] <= pieces:
        return outline
    merged = outline.reshape(*outline.shape[:-1], pieces, outline.shape[-1] // pieces)
    return np.stack([merged[..., 0, :, :].min(axis=-1), merged[..., 1, :, :].max(axis=-1)], -2)
