"""From the samples of some windows to their time line, statistics and features.

The samples themselves are not kept, so memory does not grow with the record's rate.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from fcmsim.common import Array, InputError
from fcmsim.records.windows import shapes
from fcmsim.records.windows.cutting import DROPOUT, FAULTS, Cut, count_within
from fcmsim.records.windows.recipe import (
    FEATURES,
    Recipe,
    band_means,
    decibel_floor,
    tapered_density,
    to_decibels,
)
from fcmsim.records.windows.window_stats import (
    PROBES,
    WindowStats,
    measure_stats,
    take_probes,
    trace_outline,
)
from fcmsim.records.windows.windows import GAP, LEFT_OVER, STEP_BACK, Windows

BATCH = 65_536  # samples transformed at a time
MAX_VALUE = 1e70  # a spectrum's square must fit a double


def _batches(chosen: Array, length: int) -> Iterator[Array]:
    """The places of the `chosen` windows, a few at a time."""
    places = np.flatnonzero(chosen)
    step = max(1, BATCH // length)
    return (places[first : first + step] for first in range(0, len(places), step))


def _samples(channel: Array, starts: Array, length: int) -> Array:
    return np.asarray(sliding_window_view(channel, length)[starts])


def _stats(cut: Cut) -> WindowStats:
    lengths = cut.end - cut.begin
    found = np.full((len(WindowStats._fields), *cut.faults.shape), np.nan)
    stats = WindowStats(*found)
    for c, (channel, raw) in enumerate(zip(cut.rows.values, cut.raw, strict=True)):
        before = np.where(cut.continues, channel[cut.begin - 1], np.nan)
        for length in np.unique(lengths[lengths > 0]):
            for some in _batches(lengths == length, length):
                samples = _samples(channel, cut.begin[some], length)
                found[:, some, c] = measure_stats(samples, before[some])
        if len(infinite := np.flatnonzero(np.isinf(raw))):
            count = count_within(infinite, cut.begin, cut.end)
            over = count > 0
            first = infinite[infinite.searchsorted(cut.begin[over])]
            stats.over_range[over, c] = count[over]
            stats.rail[over, c] = raw[first]
            stats.rail_at[over, c] = first - cut.begin[over]
        lost = cut.faults[:, c] == FAULTS.index(DROPOUT)
        missing = count_within(np.flatnonzero(~np.isfinite(raw)), cut.begin, cut.end)
        stats.missing[lost, c] = missing[lost] / lengths[lost]
    stats.fault[:] += cut.faults  # a gap keeps its NaN
    # A sample has the time that it was logged at, which need not follow from the rate.
    seconds = cut.rows.seconds
    begin = cut.begin[:, None]
    for places in (stats.least_at, stats.greatest_at, stats.jump_at, stats.rail_at):
        after = seconds[begin + np.nan_to_num(places).astype(int)] - seconds[begin]
        places[:] = np.where(np.isnan(places), np.nan, after.round(9))
    return stats


def _timeline(name: str, cut: Cut, recipe: Recipe, rate: float) -> pd.DataFrame:
    gap = cut.begin == cut.end
    lost = np.where(gap, cut.rows.lost[cut.begin], 0)
    culprit = (cut.faults > 0).argmax(axis=1)
    fault = np.take(FAULTS, cut.faults[np.arange(len(gap)), culprit])
    reasons = np.select(
        [cut.usable, cut.window, lost < 0, gap], ["", fault, STEP_BACK, GAP], LEFT_OVER
    )
    columns = {
        "file": name,
        "first_sample": cut.rows.numbers[cut.begin],
        "offset": cut.rows.seconds[cut.begin] - lost.clip(0) / rate,
        "seconds": (cut.end - cut.added + lost.clip(0)) / rate,
        "window": cut.window,
        "follows": cut.window & cut.continues,
        "reason": reasons,
        "channel": np.where(cut.window & ~cut.usable, np.take(recipe.channels, culprit), ""),
    }
    return pd.DataFrame(columns)


def measure(name: str, cut: Cut, recipe: Recipe, rate: float, pieces: int) -> Windows:
    """Measure the rows of a cut, without their times. `rate` is the file's own.

    A faulty gauge has NaN for its spectra. The features are linear if there are no floors yet.
    """
    if (largest := np.fmax.reduce(np.abs(cut.rows.values), axis=None, initial=0)) > MAX_VALUE:
        raise InputError(f"The record holds {largest:g}. Name it with --missing.")
    feature = FEATURES[recipe.features]
    length = recipe.window
    chosen = recipe.in_band(feature.axis(length, recipe.rate))
    sought = recipe.in_band(FEATURES["db"].axis(length, recipe.rate))
    sought[0] = False
    starts = cut.begin[cut.usable]
    healthy = cut.faults[cut.usable] == 0
    sizes = [chosen.sum()], [len(FEATURES["bands"].axis(length, 1))], [2], [2, pieces], [PROBES]
    X, bands, lines, outline, probes = (np.full((*healthy.shape, *size), np.nan) for size in sizes)
    width = shapes.row_width(recipe.shapes, length)
    counted = np.full((*healthy.shape, width), np.nan, shapes.KIND)
    for c, channel in enumerate(cut.rows.values):
        for some in _batches(healthy[:, c], length):
            windows = _samples(channel, starts[some], length)
            density = tapered_density(windows, recipe.rate)
            bands[some, c] = band_means(density, length)
            features = feature.compute(windows, recipe.rate) if feature.compute else bands[some, c]
            if recipe.floors:
                features = to_decibels(features, recipe.floors[c])
            X[some, c] = features[:, chosen]
            density *= sought
            lines[some, c] = np.column_stack([density.argmax(axis=1), density.max(axis=1)])
            outline[some, c] = trace_outline(windows, pieces, recipe.step)
            probes[some, c] = take_probes(windows)
            if recipe.shapes:
                counted[some, c] = shapes.describe(windows, recipe.shapes[c])
    X = X.reshape(len(X), X.shape[1] * X.shape[2])
    timeline = _timeline(name, cut, recipe, rate)
    return Windows(recipe, timeline, {}, _stats(cut), X, bands, lines, outline, counted, probes)


def in_decibels(windows: Windows) -> Windows:
    """Set the floors from the windows in which a gauge moves. The features are changed in place."""
    X = windows.X.reshape(len(windows.X), len(windows.recipe.channels), -1)
    moves = (windows.stats.greatest > windows.stats.least)[windows.usable]
    floors = [decibel_floor(X[own if own.any() else ~own, c]) for c, own in enumerate(moves.T)]
    for c, floor in enumerate(floors):
        X[:, c] = to_decibels(X[:, c], floor)
    return replace(windows, recipe=replace(windows.recipe, floors=floors))
