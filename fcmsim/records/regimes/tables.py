"""Make the tables that describe each regime: when it held, its loads, and the record's outline.

A regime may begin between two windows. One that holds a change lies between the two regimes, in
proportion to its share of each. Where they differ plainly in strength or roughness, the window's
pieces tell more exactly. Places are counted in samples, as if the usable windows had no gaps.
"""

from statistics import mode
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.common.words import name_and_unit
from fcmsim.core.algorithms.geometry import partial_distances
from fcmsim.records.merging import by_gauge, combined
from fcmsim.records.regimes.metric import MEMORY, Metric, regime_distances
from fcmsim.records.timekeeping import time_axis, time_column, times_at
from fcmsim.records.windows import shapes
from fcmsim.records.windows.recipe import FEATURES, Recipe, band_number
from fcmsim.records.windows.window_stats import stroke_edges
from fcmsim.records.windows.windows import Windows

MIN_CONTRAST = 2.0  # nats by which a piece speaks for its own regime, on average
MAX_LOG_ODDS = 8.0  # from one piece, so that one stray blow does not move a change
MIN_VARIANCE = 0.01  # of a piece's logarithms
MAX_KNOWN = 500  # windows of a regime, from which its pieces are known
MAX_TRACE_WINDOWS = 20_000
PROMINENCE = 3  # of a real peak's density, over the lowest on either side of it
OVER_FIRST_BIN = 1.8  # for a line in the second bin, which the taper spills into the first
CHANCE_PEAK = 15  # one window of noise seldom has a bin so far over its median density
STATS = ("mean", "least", "greatest", "rms")  # of each window and episode
TOTALS = ("rms", "peak", "least", "greatest")
LOADS = {"cluster": int, "channel": str, "unit": str}
LOADS |= dict.fromkeys(("rms", "peak", "dominant_hz", "least", "greatest"), float)


class Usual(NamedTuple):
    """A Gaussian for each figure of the pieces in one regime."""

    mean: Array
    variance: Array

    def cost(self, pieces: Array) -> Array:
        return np.asarray(((pieces - self.mean) ** 2 / self.variance + np.log(self.variance)) / 2)


def _differ_plainly(old: Usual, new: Usual) -> bool:
    """By their divergence. Many channels differ a little by chance, so more is asked of them."""
    shift = (old.mean - new.mean) ** 2 * (old.variance + new.variance)
    both = (shift + (old.variance - new.variance) ** 2) / (4 * old.variance * new.variance)
    return bool(np.nansum(both) >= MIN_CONTRAST * np.sqrt(len(both) / 2))


def _pieces(windows: Windows, rms: Array, which: Array) -> Array:
    """Pieces × the strength and roughness of each channel, as logarithms; NaN if it is still."""
    pieces = shapes.split(windows.shapes[which], windows.recipe.window)[1]
    unit = 2 * np.log(np.where(rms[which] > 0, rms[which], np.nan))[:, :, None]
    figures = np.hstack([pieces.strength + unit, pieces.roughness + unit])
    return figures.mT.reshape(-1, figures.shape[1])


def _by_shares(shares: Array, late: int, recipe: Recipe) -> float:
    """Place a change from some windows' `shares` of the old regime, in samples from the first.

    Windows that are judged as they come may show it `late`, so it is first traced back.
    """
    reach = (recipe.lag + 1) // 2
    t = int(np.argmax(np.append(0, np.cumsum(shares[:late] - 0.5))))
    first = max(0, t - reach)
    windows = first + shares[first : t + reach].clip(0, 1).sum()
    return float((windows - 0.5) * recipe.step + recipe.window / 2)


def _by_pieces(odds: Array, starts: Array, length: int) -> float:
    """Place a change among the pieces of two windows, from their log `odds` of the old regime."""
    count = len(odds) // 2
    edges = (starts[:, None] + np.arange(count) * length / count).ravel()
    once = (edges < starts[1]) | (np.arange(2 * count) >= count)
    best = np.argmax(np.append(0, odds[once].clip(-MAX_LOG_ODDS, MAX_LOG_ODDS).cumsum()))
    return float(np.append(edges[once], starts[1] + length)[best])


def _onsets(windows: Windows, labels: Array, metric: Metric) -> Array:
    """For each usable window that is the first in a regime, the samples from its start to the
    change, which may be negative. For the others, and after a gap, 0."""
    recipe, rms, found = windows.recipe, windows.rms, np.zeros(len(labels))
    firsts = np.flatnonzero(~windows.unbroken | (np.diff(labels, prepend=-1) != 0))
    distances, centers = regime_distances(windows, metric), np.sum(metric.centers, axis=0)
    apart = partial_distances(centers, centers) + 1e-12
    usual = {}
    for k in np.unique(labels):
        own = np.flatnonzero(labels == k)
        known = pd.DataFrame(_pieces(windows, rms, own[:: 1 + len(own) // MAX_KNOWN]))
        usual[k] = Usual(known.mean().to_numpy(), known.var(ddof=0).to_numpy() + MIN_VARIANCE)
    # The episode before the change begins at `earliest`, and the one after it ends before `end`.
    for earliest, first, end in zip(firsts, firsts[1:], [*firsts[2:], len(labels)], strict=False):
        old, new = labels[first - 1], labels[first]
        if not windows.unbroken[first] or max(old, new) >= len(centers):  # `learn` added it
            continue
        begin = max(min(earliest + 1, first - 1), first - MEMORY * recipe.lag)
        near = distances[begin:end]
        shares = 0.5 + (near[:, new] - near[:, old]) / (2 * apart[old, new])
        place = begin * recipe.step + _by_shares(shares, first - begin, recipe)
        if _differ_plainly(usual[old], usual[new]):
            before = np.clip(round((place - recipe.window) / recipe.step), earliest, first - 1)
            two = np.array([before, min(before + recipe.lag, end - 1)])
            pieces = _pieces(windows, rms, two)
            odds = np.nansum(usual[new].cost(pieces) - usual[old].cost(pieces), axis=1)
            place = _by_pieces(odds, two * recipe.step, recipe.window)
        found[first] = round(place) - first * recipe.step
    return found


def _dominant(bands: Array, lines: Array, recipe: Recipe) -> float:
    """Where some windows' strongest lines add up to the most, if the spectrum has a peak there."""
    sums = np.bincount(lines[:, 0].astype(int), lines[:, 1])
    strongest, mean = int(sums.argmax()), bands.mean(axis=0)
    band = band_number(strongest, recipe.window)
    if band < 1:
        return np.nan
    height = max(mean[band], sums[strongest] / len(lines))
    # A few windows scatter so widely that the slope of a falling spectrum may look like a peak.
    prominence = PROMINENCE + CHANCE_PEAK / len(lines) ** 2
    below = mean[:band].min() * (OVER_FIRST_BIN if band == 1 else prominence)
    above = mean[min(band + 1, len(mean) - 1) :].min() * prominence
    noise = (PROMINENCE + CHANCE_PEAK / len(lines)) * np.median(mean)
    real = height > max(below, above, noise)
    return strongest * recipe.rate / recipe.window if real else np.nan


def totals(windows: Windows, numbers: Array) -> pd.DataFrame:
    """Per cluster and channel: the windows, RMS, peak and extremes. Those of pieces can be merged.

    `numbers` are the usable windows' clusters. Noise, which is 0, is left out.
    """
    usable = windows.usable
    table = by_gauge(
        windows.recipe.channels,
        cluster=numbers[:, None],
        windows=windows.measured[usable] & (numbers[:, None] != 0),
        **{name: getattr(windows.stats, name)[usable] for name in TOTALS},
    )
    return combined(table[table["windows"]], ["cluster", "channel"], "windows")


def loads(
    windows: Windows, numbers: Array, known: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Add the dominant frequency to the `totals` that are `known`, and give the spectra's spread.

    The windows may be only a sample of those that were totalled.
    """
    recipe, rows, spectra = windows.recipe, [], []
    frequencies = FEATURES["bands"].axis(recipe.window, recipe.rate)
    for own in list[Any](known.sort_values(["cluster", "channel"]).itertuples()):
        k, c = own.cluster, recipe.channels.index(own.channel)
        if (members := (numbers == k) & windows.measured[windows.usable, c]).any():
            bands = windows.bands[members, c]
            dominant = _dominant(bands, windows.lines[members, c], recipe)
            figures = own.rms, own.peak, dominant, own.least, own.greatest
            rows.append((k, *name_and_unit(own.channel), *figures))
            spread = np.quantile(bands, [0.1, 0.5, 0.9], axis=0, overwrite_input=True)
            spectra += [(k, own.channel, *row) for row in zip(frequencies, *spread, strict=True)]
    return (
        pd.DataFrame(rows, columns=[*LOADS]).astype(LOADS),
        pd.DataFrame(spectra, columns=["cluster", "channel", "hz", "p10", "median", "p90"]),
    )


def window_columns(windows: Windows, rows: Array | slice) -> dict[str, Array]:
    """Columns for some rows of the time line: each channel's mean, least, greatest and RMS."""
    return {
        f"{stat} {title}": getattr(windows.stats, stat)[rows, c]
        for c, title in enumerate(windows.recipe.channels)
        for stat in STATS
    }


def _in_order(onsets: Array, begin: Array, last: Array, windows: Windows) -> Array:
    """Move the onsets of episodes, which run from the windows `begin` to `last`, so none is empty.

    Each begins before its last window ends, and at least one sample after the one before it.
    """
    step, length = windows.recipe.step, windows.recipe.window
    gaps = np.cumsum(~windows.unbroken)[begin] * length  # so that no onset is pushed across one
    places = begin * step + gaps - np.arange(len(begin))  # a tie here is one sample later
    onsets = np.minimum(onsets, (last - begin) * step + length - 1)
    moved: Array = np.maximum.accumulate(places + onsets) - places
    return moved


def episodes(
    windows: Windows,
    labels: Array,
    marks: tuple[Array, Array, Array] | None = None,
    metric: Metric | None = None,
) -> pd.DataFrame:
    """Unbroken stretches of windows in one cluster. With a `metric`, they begin within a window.

    `marks` are whether each window is unfamiliar, its score and its reason. An episode then has
    the highest score and the usual reason.
    """
    recipe, rows = windows.recipe, np.flatnonzero(windows.usable)
    state = 2 * labels + marks[0] if marks else labels
    step, unbroken = recipe.step / recipe.rate, windows.unbroken
    begins = ~unbroken | (np.diff(state, prepend=-1) != 0)
    begin = np.flatnonzero(begins)
    last = np.append(begin, len(state))[1:] - 1
    # Overlapping windows share samples; those go to the later episode.
    tail = np.where(
        np.append(unbroken, windows.goes_on and windows.usable[-1])[last + 1],
        step,
        recipe.window / recipe.rate,
    )
    late = np.zeros(len(begin))
    if metric and len(labels):
        onsets = _onsets(windows, labels, metric)[begin]
        late = _in_order(onsets, begin, last, windows) / recipe.rate
        tail[:-1] += late[1:]
    frame = {
        "file": windows.timeline["file"].iloc[rows[begin]].to_numpy(),
        "cluster": labels[begin] + 1,
        "start": times_at(windows, rows[begin], late),
        "end": times_at(windows, rows[last], tail),
        "seconds": ((last - begin) * step + tail - late).round(9),
        "windows": last - begin + 1,
    }
    if marks:
        unfamiliar, score, reason = marks
        frame["unfamiliar"] = unfamiliar[begin]
        frame["score"] = np.maximum.reduceat(score, begin)
        reasons = ([*filter(None, own)] for own in np.split(reason, begin)[1:])
        frame["reason"] = [mode(given) if given else None for given in reasons]
    # The RMS is still about each window's own mean.
    stats = pd.DataFrame(window_columns(windows, windows.usable)).assign(windows=1)
    stats = combined(stats, begins.cumsum(), "windows")
    return pd.DataFrame(frame).join(stats.drop(columns="windows"))


def thinned_trace(table: pd.DataFrame) -> pd.DataFrame:
    """In a long record a stroke spans several windows, and has the extremes of them all."""
    if len(table) <= MAX_TRACE_WINDOWS:
        return table
    stride = 2 ** np.ceil(np.log2(table["window"].max() / MAX_TRACE_WINDOWS)).clip(0)
    start = table[time_column(table)]
    after_an_outage = (start - (start + table["width"]).shift()).abs() > table["width"].min()
    return combined(table, [table["window"] // stride, after_an_outage.cumsum()], seconds="first")


def trace(windows: Windows) -> pd.DataFrame:
    """The record's outline for figures: the least and greatest value of short stretches."""
    recipe, count, pieces = windows.recipe, len(windows.X), windows.outline.shape[-1]
    axis, rows = time_axis(windows), np.flatnonzero(windows.usable)
    line, edges = windows.timeline.iloc[rows], stroke_edges(pieces, recipe.step) / recipe.rate
    firsts = {name: clock.seconds[0] for name, clock in windows.clocks.items()}
    since = line["offset"].to_numpy() - line["file"].map(firsts).to_numpy(float)
    frame = {
        "window": np.arange(1, count + 1).repeat(pieces),
        "seconds": (since[:, None] + edges[:-1]).ravel().round(9),
        "width": np.tile(np.diff(edges), count).round(9),
        axis.title: (axis.start[rows, None] + edges[:-1]).ravel().round(6),
    }
    for c, title in enumerate(recipe.channels):
        frame[f"low {title}"] = windows.outline[:, c, 0].ravel()
        frame[f"high {title}"] = windows.outline[:, c, 1].ravel()
    return thinned_trace(pd.DataFrame(frame))
