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
    ticks = np.flatnonzero(seconds[1:] != seconds[:-1]) + 1
    coarse = len(ticks) < 0.75 * (len(seconds) - 1)  # several samples share a stamp
    if not coarse:  # otherwise the first stamp covers only a part of its tick
        ticks = np.concatenate([[0], ticks])
    elapsed, rows = np.diff(seconds[ticks]), np.diff(ticks)
    if not len(elapsed) or (tick := float(np.median(elapsed))) <= 0:
        return None

    # Rounded stamps make steps of two lengths, of which the longer can be twice the shorter.
    uneven = not coarse and np.mean(np.abs(elapsed - tick) > 0.1 * tick) > 0.05
    gap = (elapsed < 0) | (elapsed > (2.5 if uneven else 1.5) * tick)
    # A tick with too few samples has lost some, unless a gap has just ended within it.
    short = coarse & (rows < np.median(rows) - 1)
    whole = ~gap & ~short
    gap |= short & ~np.append(False, gap[:-1])
    duration = float(elapsed.sum(where=whole))
    if duration <= 0:
        return None
    rate = float(rows.sum(where=whole)) / duration
    jitter = float(np.abs(elapsed - rows / rate).max(where=whole, initial=0))
    # Each stretch between gaps is timed to within the jitter.
    rate = _simplest(rate, max(CLOCK_ERROR, jitter * np.sqrt(gap.sum() + 1) / duration))
    after, lost = ticks[1:][gap], np.round(elapsed[gap] * rate - rows[gap]).astype(np.int64)
    return Timing(rate, after, lost)


def _simplest(value: float, doubt: float) -> float:
    """The number with the fewest digits within a relative `doubt`: 200 for 199.99999."""
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(x for x in rounded if abs(x - value) <= min(doubt, 0.01) * value)
