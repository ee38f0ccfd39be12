"""A record's rate and gaps, from time stamps that may be rounded far more coarsely than a step."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array

CLOCK_ERROR = 5e-5  # of an ordinary crystal
STRETCH = 200  # ticks over which the rate is checked
STEADY = 0.01  # how far a stretch's rate may be from the whole record's


@dataclass(frozen=True)
class Timing:
    rate: float
    after_gap: Array  # the rows that follow a gap, or a step back of the clock
    lost: Array  # samples missing before each of them; negative for a step back
    shared: int = 1  # rows to a stamp
    change: tuple[int, float, float] | None = None  # where the rate changes, from what, to what


class _Ticks(NamedTuple):
    """For each advance of the clock: its length, the rows that it holds, and the row after."""

    elapsed: Array
    rows: Array
    ends: Array | None  # None if every row has a stamp of its own
    coarse: bool

    def row_after(self, ticks: Array) -> Array:
        return ticks + 1 if self.ends is None else self.ends[ticks]


def _ticks(seconds: Array) -> _Ticks:
    elapsed = np.diff(seconds)
    if elapsed.all():
        return _Ticks(elapsed, np.broadcast_to(1, elapsed.shape), None, False)
    ends = np.flatnonzero(elapsed) + 1
    coarse = len(ends) < 0.75 * len(elapsed)
    # Where many rows share a stamp, the first stamp covers only a part of its tick.
    edges = ends if coarse else np.append(0, ends)
    return _Ticks(np.diff(seconds[edges]), np.diff(edges), edges[1:], coarse)


def _change(
    ticks: _Ticks, whole: Array, rate: float, tick: float
) -> tuple[int, float, float] | None:
    """The first stretch that runs at another rate than the first one, if they are not all alike."""
    size = min(STRETCH, len(whole) // 4)
    if size < 5:
        return None
    elapsed, rows, whole = (
        a[: len(a) // size * size].reshape(-1, size) for a in (*ticks[:2], whole)
    )
    counted = whole | (whole.mean(axis=1) < 0.1)[:, None]  # "gaps" throughout are a slower rate
    duration, count = elapsed.sum(axis=1, where=counted), rows.sum(axis=1, where=counted)
    blur = 2 * (1 / rate if ticks.coarse else tick)  # rounding moves a stretch's two ends
    if (np.abs(duration - count / rate) <= blur + STEADY * duration).all():
        return None
    rates = count / np.maximum(duration, tick)
    apart = np.abs(rates - rates[0])
    first = int((apart >= apart.max() / 2).argmax())
    return (
        int(ticks.row_after(np.array(first * size))),
        float(rates[0]),
        float(rates[apart.argmax()]),
    )


def _timing(ticks: _Ticks, tick: float, longest: float, some: slice) -> Timing | None:
    elapsed, rows = ticks.elapsed, ticks.rows
    gap = (elapsed < 0) | (elapsed > longest)
    whole = ~gap
    if ticks.coarse:  # a tick with too few rows has lost some, unless a gap just ended within it
        short = rows < np.median(rows) - 1
        whole &= ~short
        gap |= short & ~np.append(False, gap[:-1])
    if (duration := float(elapsed.sum(where=whole))) <= 0:
        return None
    rate = float(rows.sum(where=whole)) / duration
    jitter = float(np.abs(elapsed[some] - rows[some] / rate).max(where=whole[some], initial=0))
    at = np.flatnonzero(gap)
    # Each stretch between gaps is timed to within the jitter.
    rate = _simplest(rate, max(CLOCK_ERROR, jitter * np.sqrt(len(at) + 1) / duration))
    lost = np.round(elapsed[at] * rate - rows[at]).astype(np.int64)
    shared = int(np.median(rows)) if ticks.coarse else 1
    return Timing(rate, ticks.row_after(at), lost, shared, _change(ticks, whole, rate, tick))


def timing(seconds: Array) -> Timing | None:
    """None if the stamps do not advance often enough to give a rate."""
    ticks = _ticks(seconds)
    some = slice(None, None, 1 if len(seconds) < 10**6 else 101)  # a prime, to miss no pattern
    if not len(ticks.elapsed) or (tick := float(np.median(ticks.elapsed[some]))) <= 0:
        return None
    # Rounded stamps make steps of two lengths, of which the longer can be twice the shorter. So
    # do lost rows, but only rounding leaves the rate steady.
    if not ticks.coarse and np.mean(np.abs(ticks.elapsed[some] - tick) > 0.1 * tick) > 0.05:
        rounded = _timing(ticks, tick, 2.5 * tick, some)
        if rounded and not rounded.change:
            return rounded
    return _timing(ticks, tick, 1.5 * tick, some)


def _simplest(value: float, doubt: float) -> float:
    """The number with the fewest digits within a relative `doubt`: 200 for 199.99999."""
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(x for x in rounded if abs(x - value) <= min(doubt, 0.01) * value)
