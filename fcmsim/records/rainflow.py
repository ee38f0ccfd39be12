"""Count rainflow cycles along a record: each window's damage, histogram and residual.

A cycle that closes within a piece of the record closes in the whole too. So each row of the time
line is counted by itself, and keeps its damage, a histogram, and the residual of turning points
that are still open. Counting the residuals, end to end, gives the other cycles. The result is
exact for any cut into windows, files or polls, and needs no state between them.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fcmsim.common import Array, InputError, listing
from fcmsim.common.arrays import trailing
from fcmsim.common.values import items
from fcmsim.common.words import name_and_unit
from fcmsim.io.cells import units_clash
from fcmsim.records.channels import by_channel
from fcmsim.records.settings import Loads, parse_factor

# A histogram's bin is a range rounded to four binary digits: within 6%, and exact up to 16.
DROPPED_BITS = 49
PAIR, POINT = np.dtype("<u2"), np.dtype("<f8")  # of the bytes that a row keeps
BATCH = 1 << 16  # samples at a time, which stay in the processor's cache
LOGARITHMS = (5, 40)  # of real curves' constants, which are about 1e12 with stress in MPa


class Curve(NamedTuple):
    """An S-N curve: a stress range S is survived for `constant` / S ** slope cycles."""

    slopes: tuple[float, ...]  # the second, if there is one, holds below the knee
    constant: float = 1
    knee: float = 0  # a stress range
    factor: float = 1  # from a gauge's unit to stress

    def damage(self, ranges: Array) -> Array:
        """Of one cycle of each range."""
        stress = ranges * self.factor
        upper, *lower = self.slopes
        damage = _power(stress, upper) / self.constant
        if lower:
            damage *= _power(np.minimum(stress / self.knee, 1), lower[0] - upper)
        return damage


def _factor_entries(settings: Loads, channels: list[str]) -> list[tuple[str, float]]:
    """For each gauge, the entry of --stress-factor that names it most exactly."""
    given = [parse_factor(str(entry)) for entry in items(settings.stress_factor)]
    renamed = settings.model_dump(include={"channel"}).get("channel", ())
    entries = by_channel("--stress-factor", given, channels, renamed)
    if unnamed := [title for c, title in enumerate(channels) if c not in entries]:
        raise InputError(f"--stress-factor has no factor for {listing(unnamed)}. Add one for each.")
    return [entries[c] for c in range(len(channels))]


def sn_curves(settings: Loads, channels: list[str]) -> tuple[Curve, ...]:
    """Each gauge's curve, or none if no cycles are to be counted."""
    if not settings.sn_slope:
        return ()
    return tuple(
        Curve(settings.sn_slope, settings.sn_constant, settings.sn_knee or 0, factor)
        for _, factor in _factor_entries(settings, channels)
    )


def check_curves(settings: Loads, channels: list[str]) -> None:
    """Refuse what would give a wrong damage. What is stored already is not held to this."""
    slopes = settings.sn_slope
    constant = settings.sn_constant
    knee = settings.sn_knee
    in_stress = (constant, knee, settings.stress_factor) != (1, None, 1)
    if in_stress and not slopes:
        raise InputError("An S-N curve needs its slope. Add --sn-slope, as in --sn-slope 3.")
    if slopes and (len(slopes) == 2) != bool(knee):
        raise InputError("Two slopes and a knee go together, as in --sn-slope 3,5 --sn-knee 53.")
    if LOGARITHMS[0] < constant < LOGARITHMS[1]:
        raise InputError(
            f"--sn-constant is the number A itself, and {constant:g} looks like its logarithm. "
            f"If it is log10(A), give {10**constant:.5g}."
        )
    first_with_a_unit: dict[str, str] = {}
    for (name, _), title in zip(_factor_entries(settings, channels), channels, strict=True):
        if in_stress and (unit := name_and_unit(title)[1]):
            other = first_with_a_unit.setdefault(name, title)
            if units_clash(unit, name_and_unit(other)[1]):
                raise InputError(
                    f"One factor cannot turn both {other} and {title} into stress. Give "
                    "--stress-factor for each gauge or pattern, as in deck*=0.206."
                )


def _power(x: Array, exponent: float) -> Array:
    """Slopes are mostly small whole numbers, and then multiplying is several times as fast."""
    if exponent not in range(1, 10):
        return np.asarray(x**exponent)
    result = x
    for _ in range(int(exponent) - 1):
        result = result * x
    return result


def to_bins(ranges: Array) -> Array:
    return np.asarray((ranges.view(np.int64) + (1 << DROPPED_BITS - 1)) >> DROPPED_BITS)


def to_ranges(bins: Array) -> Array:
    return (bins.astype(np.int64) << DROPPED_BITS).view(np.float64)


def _split(values: Array, ends: Array) -> list[bytes]:
    content = values.tobytes()
    return [content[a:b] for a, b in pairwise([0, *(ends * values.itemsize).tolist()])]


def _histograms(ranges: Array, rows: Array, count: int) -> list[bytes]:
    """Give the (bin, count) pairs of each of `count` rows. A bin comes again if it overflows."""
    rounds = np.arange(len(ranges)) // np.iinfo(PAIR).max
    # One key holds the row, the round and the bin, since sorting by three is far slower.
    keys, counts = np.unique(rows << 32 | rounds << 16 | to_bins(ranges), return_counts=True)
    pairs = np.column_stack([keys & 0xFFFF, counts]).astype(PAIR)
    return _split(pairs, 2 * np.bincount(keys >> 32, minlength=count).cumsum())


def _count(
    channel: Array, firsts: Array, ends: Array, curve: Curve
) -> tuple[Array, list[bytes], list[bytes]]:
    from fcmsim.records.rainflow_loops import find_cycles

    x = channel[firsts[0] : ends[-1]]
    ends = ends - firsts[0]
    first, last, residual = find_cycles(x, firsts - firsts[0], ends)
    ranges = np.abs(x[last] - x[first])
    rows = np.arange(len(ends)).repeat(np.diff(last.searchsorted(ends), prepend=0))
    return (
        np.bincount(rows, curve.damage(ranges), len(ends)),
        _histograms(ranges, rows, len(ends)),
        _split(x[residual].astype(POINT), residual.searchsorted(ends)),
    )


def counted(values: Array, firsts: Array, ends: Array, curves: Sequence[Curve]) -> dict[str, Array]:
    """Each is rows × channels. Row i has the samples from `firsts[i]` up to `ends[i]`.

    `cycles` holds the bytes of (bin, count) pairs, and `residual` those of the open turning points.
    """
    damage = np.zeros((len(firsts), len(values)))
    cycles, residual = np.empty((2, *damage.shape), object)
    step = max(1, BATCH // (ends - firsts).max(initial=1))
    for c, channel in enumerate(np.require(values, float, ["C", "W"])):
        for first in range(0, len(firsts), step):
            some = slice(first, first + step)
            found = _count(channel, firsts[some], ends[some], curves[c])
            damage[some, c], cycles[some, c], residual[some, c] = found
    return {"damage": damage, "cycles": cycles, "residual": residual}


def turning_points(residuals: Array, anew: Array, ended: bool) -> tuple[Array, Array]:
    """One gauge's residuals, end to end, and the row of each point.

    A NaN stops the count before each row that is `anew`, and after the last if it has `ended`.
    """
    stop = np.array(np.nan, POINT).tobytes()
    parts = [
        stop + part if new else part for part, new in zip(residuals, anew.tolist(), strict=True)
    ]
    if parts and ended:
        parts[-1] += stop
    sizes = np.fromiter(map(len, parts), int, len(parts)) // POINT.itemsize
    return np.frombuffer(b"".join(parts), POINT).astype(float), np.arange(len(parts)).repeat(sizes)


def across_rows(points: Array) -> tuple[Array, Array, Array, Array]:
    """The ranges and counts of the cycles among `turning_points`, and the places of their ends.

    What is left before a NaN are half cycles. A point that is still open at the end is listed
    with the count 0.
    """
    from fcmsim.records.rainflow_loops import find_cycles

    first, last, left = find_cycles(points, np.array([0]), np.array([len(points)]))
    stopped, still_open = np.split(left, [len(left) - trailing(~np.isnan(points[left]))])
    halves = np.flatnonzero(~np.isnan(np.diff(points[stopped])))
    counts = np.repeat([1, 0.5, 0], [len(last), len(halves), len(still_open)])
    first = np.concatenate([first, stopped[halves], still_open])
    last = np.concatenate([last, stopped[halves + 1], still_open])
    return np.abs(points[last] - points[first]), counts, first, last
