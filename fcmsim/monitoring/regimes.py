"""What the clusters of a record mean: strength, frequency, and when each held."""

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.data.readers.cells import name_and_unit
from fcmsim.data.windowing import Windows, batches
from fcmsim.signals.features import FEATURES, band_means, tapered_density

MOST_SPECTRA = 1000  # evenly spaced windows of a cluster that its spectrum is taken from
TRACE_POINTS = 3000  # about so many strokes draw a short record
MOST_TRACE_WINDOWS = 20_000


def _thinned(members: Array, most: int) -> Array:
    chosen = np.zeros(len(members), bool)
    chosen[np.flatnonzero(members)[:: -(-members.sum() // most)]] = True
    return chosen


def loads(windows: Windows, labels: Array) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Per cluster and channel: RMS, peak and dominant frequency; and the spectrum's spread.

    A negative label leaves its window out.
    """
    recipe, rows, spectra = windows.recipe, [], []
    frequencies = FEATURES["bands"].axis(recipe.window, recipe.rate)
    for k in np.unique(labels[labels >= 0]):
        chosen = _thinned(labels == k, MOST_SPECTRA)
        total, bands = 0.0, []
        for batch in batches(windows.parts, recipe.window, chosen):
            density = np.stack([tapered_density(channel, recipe.rate) for channel in batch])
            total += density.sum(axis=1)
            bands.append(band_means(density, recipe.window))
        dominant = (np.asarray(total)[:, 1:].argmax(axis=1) + 1) * recipe.rate / recipe.window
        low, median, high = np.quantile(np.concatenate(bands, axis=1), [0.1, 0.5, 0.9], axis=1)
        for c, title in enumerate(recipe.channels):
            name, unit = name_and_unit(title)
            rms = np.sqrt(np.mean(windows.rms[labels == k, c] ** 2))
            rows.append((k + 1, name, unit, rms, windows.peak[labels == k, c].max(), dominant[c]))
            spectra += [
                (k + 1, title, *row)
                for row in zip(frequencies, low[c], median[c], high[c], strict=True)
            ]
    return (
        pd.DataFrame(rows, columns=["cluster", "channel", "unit", "rms", "peak", "dominant_hz"]),
        pd.DataFrame(spectra, columns=["cluster", "channel", "hz", "p10", "median", "p90"]),
    )


def episodes(windows: Windows, labels: Array, unfamiliar: Array | None) -> pd.DataFrame:
    """Unbroken stretches of windows in one cluster."""
    recipe, frames, first = windows.recipe, [], 0
    state = labels if unfamiliar is None else 2 * labels + unfamiliar
    step = recipe.step / recipe.rate
    for part in (part for part in windows.parts if len(part.starts)):
        own = state[first : first + len(part.starts)]
        follows = np.diff(part.starts) == recipe.step
        follows &= ~np.isin(part.starts[1:], part.breaks)
        begin = np.flatnonzero(np.append(True, ~follows | (np.diff(own) != 0)))
        last = np.append(begin[1:], len(own)) - 1
        # Overlapping windows share samples; those go to the later episode.
        tail = np.where(np.append(follows, False)[last], step, recipe.window / recipe.rate)
        seconds = (last - begin) * step + tail
        frame = {
            "file": part.name,
            "cluster": labels[first + begin] + 1,
            "start": part.clock.tell(part.seconds[begin]),
            "end": part.clock.tell(part.seconds[last] + tail),
            "seconds": seconds.round(9),
            "windows": last - begin + 1,
        }
        if unfamiliar is not None:
            frame["unfamiliar"] = unfamiliar[first + begin]
        frames.append(pd.DataFrame(frame))
        first += len(own)
    return pd.concat(frames, ignore_index=True)


def trace(windows: Windows) -> pd.DataFrame:
    """The record's outline for figures: the least and greatest value of short stretches."""
    recipe, count = windows.recipe, len(windows.X)
    chosen = _thinned(np.ones(count, bool), MOST_TRACE_WINDOWS)
    stride = -(-count // MOST_TRACE_WINDOWS)
    pieces = int(np.clip(TRACE_POINTS // count, 1, max(1, recipe.step // 2)))
    edges = np.linspace(0, recipe.step, pieces + 1).astype(int)
    lows, highs = [], []
    for batch in batches(windows.parts, recipe.step, chosen):
        lows.append(np.minimum.reduceat(batch, edges[:-1], axis=2))
        highs.append(np.maximum.reduceat(batch, edges[:-1], axis=2))
    since = np.concatenate([part.seconds - part.clock.seconds[0] for part in windows.parts])
    frame = {
        "window": (np.flatnonzero(chosen) + 1).repeat(pieces),
        "seconds": (since[chosen, None] + edges[:-1] / recipe.rate).ravel().round(9),
        "width": np.tile(np.diff(edges) * stride / recipe.rate, chosen.sum()),
    }
    low, high = (np.concatenate(side, axis=1) for side in (lows, highs))
    for c, title in enumerate(recipe.channels):
        frame |= {f"low {title}": low[c].ravel(), f"high {title}": high[c].ravel()}
    return pd.DataFrame(frame)
