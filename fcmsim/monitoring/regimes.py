"""What the clusters of a record mean: strength, frequency, and when each held."""

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.data.readers.cells import name_and_unit
from fcmsim.data.recipe import Recipe
from fcmsim.data.windows import Windows
from fcmsim.signals.features import FEATURES, band_of
from fcmsim.signals.figures import stroke_edges

MOST_TRACE_WINDOWS = 20_000
PROMINENCE = 3  # of a real peak's density, over the lowest on either side of it
OVER_FIRST_BIN = 1.8  # for a line in the second bin, which the taper spills into the first
CHANCE_PEAK = 15  # one window of noise seldom has a bin so far over its median density
LOADS = ["cluster", "channel", "unit", "rms", "peak", "dominant_hz", "least", "greatest"]


def _dominant(bands: Array, lines: Array, recipe: Recipe) -> float:
    """Where some windows' strongest lines add up to the most, if the spectrum has a peak there."""
    sums = np.bincount(lines[:, 0].astype(int), lines[:, 1])
    strongest, mean = int(sums.argmax()), bands.mean(axis=0)
    band = band_of(strongest, recipe.window)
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


def loads(windows: Windows, labels: Array) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Per cluster and channel: RMS, extremes and dominant frequency; and the spectrum's spread.

    A negative label leaves its window out.
    """
    recipe, figures, rows, spectra = windows.recipe, windows.figures, [], []
    frequencies = FEATURES["bands"].axis(recipe.window, recipe.rate)
    for k in np.unique(labels[labels >= 0]):
        members = labels == k
        own = np.flatnonzero(windows.usable)[members]
        for c, title in enumerate(recipe.channels):
            bands = windows.bands[members, c]
            rms, peak = np.sqrt(np.mean(figures.rms[own, c] ** 2)), figures.peak[own, c].max()
            extremes = figures.least[own, c].min(), figures.greatest[own, c].max()
            dominant = _dominant(bands, windows.lines[members, c], recipe)
            rows.append((k + 1, *name_and_unit(title), rms, peak, dominant, *extremes))
            spread = np.quantile(bands, [0.1, 0.5, 0.9], axis=0)
            spectra += [(k + 1, title, *row) for row in zip(frequencies, *spread, strict=True)]
    return (
        pd.DataFrame(rows, columns=LOADS),
        pd.DataFrame(spectra, columns=["cluster", "channel", "hz", "p10", "median", "p90"]),
    )


def _unbroken(windows: Windows) -> Array:
    """For each usable window, whether it follows straight on from the usable one before."""
    adjacent = np.diff(np.flatnonzero(windows.usable), prepend=-2) == 1
    unbroken: Array = adjacent & windows.timeline["follows"].to_numpy()[windows.usable]
    return unbroken


def episodes(windows: Windows, labels: Array, unfamiliar: Array | None) -> pd.DataFrame:
    """Unbroken stretches of windows in one cluster."""
    recipe, line = windows.recipe, windows.timeline[windows.usable]
    state = labels if unfamiliar is None else 2 * labels + unfamiliar
    step, unbroken = recipe.step / recipe.rate, _unbroken(windows)
    begin = np.flatnonzero(~unbroken | (np.diff(state, prepend=-1) != 0))
    last = np.append(begin, len(state))[1:] - 1
    # Overlapping windows share samples; those go to the later episode.
    tail = np.where(np.append(unbroken, False)[last + 1], step, recipe.window / recipe.rate)
    files, offsets = line["file"].to_numpy()[begin], line["offset"].to_numpy()[last] + tail
    ends = np.empty(len(begin), object)
    for name in pd.unique(files):
        ends[files == name] = windows.clocks[name].tell(offsets[files == name])
    frame = {
        "file": files,
        "cluster": labels[begin] + 1,
        "start": line["time"].to_numpy()[begin],
        "end": ends.tolist(),
        "seconds": ((last - begin) * step + tail).round(9),
        "windows": last - begin + 1,
    }
    if unfamiliar is not None:
        frame["unfamiliar"] = unfamiliar[begin]
    return pd.DataFrame(frame)


def trace(windows: Windows) -> pd.DataFrame:
    """The record's outline for figures: the least and greatest value of short stretches.

    In a long record a stroke spans several windows, and has the extremes of them all.
    """
    recipe, count, pieces = windows.recipe, len(windows.X), windows.outline.shape[-1]
    line = windows.timeline[windows.usable]
    chosen = np.arange(0, count, stride := max(1, -(-count // MOST_TRACE_WINDOWS)))
    edges = stroke_edges(pieces, recipe.step)
    firsts = {name: clock.seconds[0] for name, clock in windows.clocks.items()}
    since = line["offset"].to_numpy() - line["file"].map(firsts).to_numpy(float)
    frame = {
        "window": (chosen + 1).repeat(pieces),
        "seconds": (since[chosen, None] + edges[:-1] / recipe.rate).ravel().round(9),
        "width": np.tile(np.diff(edges) * stride / recipe.rate, len(chosen)),
    }
    low = np.minimum.reduceat(windows.outline[:, :, 0], chosen)
    high = np.maximum.reduceat(windows.outline[:, :, 1], chosen)
    for c, title in enumerate(recipe.channels):
        frame |= {f"low {title}": low[:, c].ravel(), f"high {title}": high[:, c].ravel()}
    return pd.DataFrame(frame)
