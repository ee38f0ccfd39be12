"""Cutting a record into windows, around its gaps, dropouts and stuck stretches."""

from dataclasses import dataclass

import numpy as np

from fcmsim.common import Array

LONGEST_DROPOUT = 0.02  # of a window: a longer run of missing samples is not bridged
MOST_MISSING = 0.10  # of a window, in all


@dataclass(frozen=True)
class Cut:
    """Where a record's windows lie."""

    values: Array  # channels × samples, with dropouts bridged
    starts: Array  # of every window, in `values`
    first_rows: Array  # the same, counted in the record's own rows
    breaks: Array  # where a stretch begins after a gap, in `values`
    faults: Array  # per window, why it is set aside; "" if it is not
    faulty_channel: Array
    bridged: int
    left_over: int  # samples too near a gap or the end to fill a window


def _runs(mask: Array) -> tuple[Array, Array]:
    """Where each run of true values begins, and where it has ended."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _covered(begin: Array, end: Array, starts: Array, length: int) -> Array:
    """How many samples of each window lie in the given runs."""
    if not len(begin):
        return np.zeros(len(starts))
    total = np.cumsum(end - begin)
    edges = np.column_stack([begin, end]).ravel()
    so_far = np.column_stack([total - (end - begin), total]).ravel()
    count: Array = np.interp(starts + length, edges, so_far) - np.interp(starts, edges, so_far)
    return count


def _mend(channel: Array, starts: Array, length: int, longest: int) -> tuple[Array, int]:
    """Bridge a channel's dropouts in place. Gives each window's fault, and the samples mended."""
    missing = np.isnan(channel)
    begin, end = _runs(missing)
    if len(begin) and not missing.all():
        beside = np.unique(np.concatenate([begin - 1, end]))
        beside = beside[(beside >= 0) & (beside < len(channel))]
        channel[missing] = np.interp(np.flatnonzero(missing), beside, channel[beside])

    faults = np.full(len(starts), "", dtype="U12")
    # A gauge that stands still for a whole window also spoils the windows that it reaches into.
    still_from, still_to = _runs(channel[1:] == channel[:-1])
    stuck = still_to + 1 - still_from >= length
    reach = _covered(still_from[stuck], still_to[stuck] + 1, starts, length)
    faults[reach > longest] = "stuck gauge"

    long = end - begin > longest
    faults[_covered(begin[long], end[long], starts, length) > 0] = "dropout"
    faults[_covered(begin, end, starts, length) > max(longest, MOST_MISSING * length)] = "dropout"
    return faults, int((end - begin)[~long].sum())


def cut(values: Array, after_gap: Array, lost: Array, length: int, step: int) -> Cut:
    """Lay windows over `values` (channels × rows, NaN where missing), which may be changed."""
    longest = max(1, round(LONGEST_DROPOUT * length))
    # A few lost rows are a dropout like any other; a longer gap ends a stretch.
    short = (lost > 0) & (lost <= longest)
    inserted = np.repeat(after_gap[short], lost[short])
    if len(inserted):
        values = np.insert(values, inserted, np.nan, axis=1)
    breaks = after_gap[~short] + np.searchsorted(inserted, after_gap[~short])
    bounds = np.concatenate([[0], breaks, [values.shape[1]]])

    counts = np.maximum((np.diff(bounds) - length) // step + 1, 0)
    within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    starts = np.repeat(bounds[:-1], counts) + within * step
    used = int(((counts - 1) * step + length)[counts > 0].sum())

    mended = [_mend(channel, starts, length, longest) for channel in values]
    by_channel = np.stack([faults for faults, _ in mended])
    faulty = (by_channel != "").argmax(axis=0)
    return Cut(
        values,
        starts,
        starts - np.searchsorted(inserted + np.arange(len(inserted)), starts),
        breaks,
        by_channel[faulty, np.arange(len(starts))],
        faulty,
        bridged=sum(count for _, count in mended),
        left_over=values.shape[1] - used,
    )
