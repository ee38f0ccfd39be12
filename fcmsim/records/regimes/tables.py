"""Make the tables that describe each regime: when it held, its loads, and the record's outline.

A regime may begin between two windows. One that holds a change lies between the two regimes, in
proportion to its share of each. Where they differ plainly in strength or roughness, the window's
pieces tell more exactly. Places are counted in samples, as if the usable windows had no gaps.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.core.algorithms.geometry import partial_distances
from fcmsim.io.cells import name_and_unit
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


class Change(NamedTuple):
    """Three windows: the first of the episode before, the first after the change, and its last."""

    earliest: int
    first: int
    last: int


class Usual(NamedTuple):
    """Of the pieces in one regime."""

    mean: Array
    variance: Array

    def cost(self, pieces: Array) -> Array:
        found: Array = ((pieces - self.mean) ** 2 / self.variance + np.log(self.variance)) / 2
        return found


def _pieces(windows: Windows, rms: Array, which: Array) -> Array:
    """Pieces × the strength and roughness of each channel, as logarithms; NaN if it is still."""
    pieces = shapes.split(windows.shapes[which], windows.recipe.window)[1]
    unit = 2 * np.log(np.where(rms[which] > 0, rms[which], np.nan))[:, :, None]
    figures = np.hstack([pieces.strength + unit, pieces.roughness + unit]).transpose(0, 2, 1)
    return figures.reshape(-1, figures.shape[2])


def _usual(pieces: Array) -> Usual:
    known = pd.DataFrame(pieces)
    return Usual(known.mean().to_numpy(), known.var(ddof=0).to_numpy() + MIN_VARIANCE)


def _plain(old: Usual, new: Usual) -> bool:
    """By their divergence. Many channels differ a little by chance, so more is asked of them."""
    shift = (old.mean - new.mean) ** 2 * (old.variance + new.variance)
    both = (shift + (old.variance - new.variance) ** 2) / (4 * old.variance * new.variance)
    return bool(np.nansum(both) >= MIN_CONTRAST * np.sqrt(len(both) / 2))


def _by_shares(to_old: Array, to_new: Array, apart: float, change: Change, recipe: Recipe) -> float:
    """From the windows' squared distances to the two regimes, whose centers are so far `apart`.

    Windows that are judged as they come may show a change late, so it is first traced back.
    """
    reach = (recipe.lag + 1) // 2
    begin = max(min(change.earliest + 1, change.first - 1), change.first - MEMORY * recipe.lag)
    near = slice(begin, min(change.first + reach, change.last + 1))
    shares = 0.5 + (to_new[near] - to_old[near]) / (2 * apart)  # of the old regime
    t = int(np.argmax(np.append(0, np.cumsum(shares[: change.first - begin] - 0.5))))
    first = max(0, t - reach)
    windows = begin + first + shares[first : t + reach].clip(0, 1).sum()
    return float((windows - 0.5) * recipe.step + recipe.window / 2)


def _by_pieces(pieces: Array, starts: Array, length: int, old: Usual, new: Usual) -> float:
    """The best place for a change among the pieces of two windows."""
    count = len(pieces) // 2
    edges = (starts[:, None] + np.arange(count) * length / count).ravel()
    once = (edges < starts[1]) | (np.arange(2 * count) >= count)
    odds = np.nansum(new.cost(pieces) - old.cost(pieces), axis=1).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
    best = np.argmax(np.append(0, odds[once].cumsum()))
    return float(np.append(edges[once], starts[1] + length)[best])


def onsets(windows: Windows, labels: Array, metric: Metric) -> Array:
    """For each usable window that is the first in a regime, the samples from its start to the
    change, which may be negative. For the others, and after a gap, 0."""
    recipe, rms, found = windows.recipe, windows.rms, np.zeros(len(labels))
    firsts = np.flatnonzero(~windows.unbroken | (np.diff(labels, prepend=-1) != 0))
    distances, centers = regime_distances(windows, metric), np.sum(metric.centers, axis=0)
    apart = partial_distances(centers, centers) + 1e-12
    members = {k: np.flatnonzero(labels == k) for k in np.unique(labels)}
    usual = {
        k: _usual(_pieces(windows, rms, own[:: 1 + len(own) // MAX_KNOWN]))
        for k, own in members.items()
    }
    lasts = np.append(firsts[2:], len(labels)) - 1
    for change in map(Change._make, zip(firsts, firsts[1:], lasts, strict=False)):
        p, q = labels[change.first - 1], labels[change.first]
        if not windows.unbroken[change.first] or max(p, q) >= len(centers):  # `learn` added it
            continue
        place = _by_shares(distances[:, p], distances[:, q], apart[p, q], change, recipe)
        if _plain(usual[p], usual[q]):
            before = round((place - recipe.window) / recipe.step)
            before = min(max(before, change.earliest), change.first - 1)
            two = np.array([before, min(before + recipe.lag, change.last)])
            pieces = _pieces(windows, rms, two)
            place = _by_pieces(pieces, two * recipe.step, recipe.window, usual[p], usual[q])
        found[change.first] = round(place) - change.first * recipe.step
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


def _commonest(reasons: Array) -> str | None:
    given = Counter(filter(None, reasons))
    return given.most_common(1)[0][0] if given else None


def _in_order(onsets: Array, begin: Array, last: Array, windows: Windows) -> Array:
    """Move the onsets of episodes, which run from the windows `begin` to `last`, so none is empty.

    Places leave out a sample for each episode, and add room for each gap, which none may cross.
    """
    step, length = windows.recipe.step, windows.recipe.window
    places = begin * step + np.cumsum(~windows.unbroken)[begin] * length - np.arange(len(begin))
    onsets = np.minimum(onsets, (last - begin) * step + length - 1)
    moved: Array = np.maximum.accumulate(places + onsets) - places
    return moved


def episodes(
    windows: Windows,
    labels: Array,
    unfamiliar: Array | None,
    score: Array | None = None,
    reason: Array | None = None,
    onsets: Array | None = None,
) -> pd.DataFrame:
    """Unbroken stretches of windows in one cluster, with their highest score and usual reason.

    With `onsets`, an episode begins so many samples after its first window does.
    """
    recipe, rows = windows.recipe, np.flatnonzero(windows.usable)
    state = labels if unfamiliar is None else 2 * labels + unfamiliar
    step, unbroken = recipe.step / recipe.rate, windows.unbroken
    begin = np.flatnonzero(~unbroken | (np.diff(state, prepend=-1) != 0))
    last = np.append(begin, len(state))[1:] - 1
    # Overlapping windows share samples; those go to the later episode.
    tail = np.where(
        np.append(unbroken, windows.goes_on and windows.usable[-1])[last + 1],
        step,
        recipe.window / recipe.rate,
    )
    late = np.zeros(len(begin))
    if onsets is not None:
        late = _in_order(onsets[begin], begin, last, windows) / recipe.rate
        tail[:-1] += late[1:]
    frame = {
        "file": windows.timeline["file"].iloc[rows[begin]].to_numpy(),
        "cluster": labels[begin] + 1,
        "start": times_at(windows, rows[begin], late),
        "end": times_at(windows, rows[last], tail),
        "seconds": ((last - begin) * step + tail - late).round(9),
        "windows": last - begin + 1,
    }
    if unfamiliar is not None:
        frame["unfamiliar"] = unfamiliar[begin]
    if score is not None and reason is not None:
        frame["score"] = np.maximum.reduceat(score, begin)
        frame["reason"] = [_commonest(reason[a : b + 1]) for a, b in zip(begin, last, strict=True)]
    # The RMS is still about each window's own mean.
    stats = pd.DataFrame(window_columns(windows, windows.usable)).assign(windows=1)
    stats = combined(stats, np.arange(len(begin)).repeat(last - begin + 1), "windows")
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
