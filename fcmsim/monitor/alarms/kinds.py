"""The kinds of alarm, and what a check gives back.

A new alarm takes a name here, a check in this folder that gives an `Evidence`, and a line in
`judging` that calls it.
"""

from typing import NamedTuple

import numpy as np

from fcmsim.common import Array

OVERLOAD, STEP, CLIPPED, LEVEL, LOST = "overload", "step", "clipped", "level", "gauge lost"
UNREAD, SILENT, UNFAMILIAR, INTENSITY = "unread", "silent", "unfamiliar", "intensity"
# Gravest first, as the table lists them.
ALARMS = (OVERLOAD, STEP, CLIPPED, LEVEL, LOST, UNREAD, SILENT, UNFAMILIAR, INTENSITY)
# Those that a window can raise. It shows the first, and a gauge may be lost for weeks.
OF_WINDOWS = (OVERLOAD, STEP, CLIPPED, LEVEL, UNFAMILIAR, INTENSITY, LOST)


class Evidence(NamedTuple):
    """For one kind of alarm. Each is rows × channels, or one value for them all."""

    raised: Array
    value: Array  # how large it is: a reading, a change, a ratio, a share or a score
    score: Array | float  # as a multiple of its limit
    words: Array | str  # for the reason
    lead: Array | int = 0  # the windows before, in which it was coming on
    offset: Array | float = 0  # seconds from the start of the first of those to its cause


def limit_share(least: Array, greatest: Array, low: Array, high: Array) -> Array:
    """From zero or, if zero is not within the limits, from their middle. NaN with no limit."""
    low, high = np.where(np.isfinite([low, high]), [low, high], np.nan)
    zero = np.where((low < 0) & (high > 0), 0, (low + high) / 2)
    return np.asarray(np.fmax((least - zero) / (low - zero), (greatest - zero) / (high - zero)))
