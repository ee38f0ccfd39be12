"""A record's rate and gaps, from time stamps that may be rounded far more coarsely than a step."""

from dataclasses import dataclass

import numpy as np

from fcmsim.common import Array

CLOCK_ERROR = 5e-5  # of an ordinary crystal


@dataclass(frozen=True)
class Timing:
    rate: float
    after_gap: Array  # the rows that follow a gap, or a step back of the clock
    lost: Array  # samples missing before each of them; negative for a step back


def timing(seconds: Array) -> Timing | None:
    """None if the stamps do not advance often enough to give a rate."""
    # Each tick of the clock: how long it lasts, how many rows it has, and the row that ends it.
    elapsed = np.diff(seconds)
    rows, ends, coarse = np.broadcast_to(1, elapsed.shape), None, False
    if not elapsed.all():
        ends = np.flatnonzero(elapsed) + 1
        coarse = len(ends) < 0.75 * len(elapsed)
        # Where many rows share a stamp, the first stamp covers only a part of its tick.
        edges = ends if coarse else np.append(0, ends)
        elapsed, rows, ends = np.diff(seconds[edges]), np.diff(edges), edges[1:]
    some = slice(None, None, 1 if len(elapsed) < 10**6 else 101)  # a prime, to miss no pattern
    if not len(elapsed) or (tick := float(np.median(elapsed[some]))) <= 0:
        return None

    # Rounded stamps make steps of two lengths, of which the longer can be twice the shorter.
    uneven = not coarse and np.mean(np.abs(elapsed[some] - tick) > 0.1 * tick) > 0.05
    gap = (elapsed < 0) | (elapsed > (2.5 if uneven else 1.5) * tick)
    whole = ~gap
    if coarse:  # a tick with too few rows has lost some, unless a gap has just ended within it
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
    return Timing(rate, at + 1 if ends is None else ends[at], lost)


def _simplest(value: float, doubt: float) -> float:
    """The number with the fewest digits within a relative `doubt`: 200 for 199.99999."""
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(x for x in rounded if abs(x - value) <= min(doubt, 0.01) * value)
