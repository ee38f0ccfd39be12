"""Figures of a clustering: the record by regime, the spectra, the indices, or a projection."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from fcmsim.clustering.validity import INDICES
from fcmsim.common import Array
from fcmsim.data.readers.cells import name_and_unit
from fcmsim.results.study import Study
from fcmsim.views.style import Figures, colors, literal, panels

MOST_CHANNELS = 4
MOST_IN_LEGEND = 20
MOST_PROFILED = 16
STRANGE, NOISE = "black", "#b0b0b0"


def _memberships(study: Study) -> tuple[Array, Array, list[Any]]:
    """U, each sample's place in the palette, and the palette. It ends with noise and unfamiliar."""
    table = study.memberships
    K = int(study.tables.get("clusters", study.summary)["cluster"].max())
    strange = table["unfamiliar"] if study.settings.command == "predict" else False
    U = table[[f"u{k + 1}" for k in range(K)]].to_numpy()
    states = np.select([table["cluster"] == 0, strange], [K, K + 1], table["cluster"] - 1)
    return U, states, [*colors(K), NOISE, STRANGE]


def _legend(figure: Figure, palette: list[Any], states: Array) -> None:
    K = len(palette) - 2
    keys = [
        Patch(color=palette[k], label=f"cluster {k + 1}") for k in range(min(K, MOST_IN_LEGEND))
    ]
    for state, name in ((K, "noise"), (K + 1, "unfamiliar")):
        if (states == state).any():
            keys.append(Patch(color=palette[state], label=name))
    figure.legend(handles=keys, loc="outside upper center", ncols=min(len(keys), 7))


def _boxes(axes: Any, left: Array, right: Array, low: Array, high: Array, color: Any) -> None:
    """A box for each stretch, so that gaps stay blank."""
    corners: Any = np.stack([left, low, left, high, right, high, right, low], axis=1).reshape(
        -1, 4, 2
    )
    axes.add_collection(
        PolyCollection(
            corners, facecolors=color, edgecolors="face", linewidths=0.4, rasterized=True
        )
    )
    axes.autoscale_view()


def _timeline(study: Study) -> Figure:
    U, states, palette = _memberships(study)
    trace = study.trace
    window = trace["window"].to_numpy() - 1
    files, names = pd.factorize(study.memberships["file"].to_numpy()[window])
    left, width = trace["seconds"].to_numpy(), trace["width"].to_numpy()
    # Files are laid end to end, and so are the stretches of a clock that stepped back.
    back = np.append(0, np.maximum(left[:-1] + width[:-1] - left[1:], 0))
    anew = np.append(False, (np.diff(files) != 0) | (np.diff(left) < 0))
    left = left + np.cumsum(back * anew)
    total = left[-1] + width[-1]
    unit, seconds = ("h", 3600) if total > 10_800 else ("min", 60) if total > 300 else ("s", 1)
    left, right = left / seconds, (left + width) / seconds

    channels = [name.removeprefix("low ") for name in trace if name.startswith("low ")]
    channels = channels[:MOST_CHANNELS]
    heights = [2] * len(channels) + [1]
    figure, axes = panels(
        len(heights), 1, 1 + 1.1 * sum(heights), sharex=True, height_ratios=heights
    )
    for panel, title in zip(axes, channels, strict=False):
        paint = to_rgba_array(palette)[states[window]]
        _boxes(panel, left, right, trace[f"low {title}"], trace[f"high {title}"], paint)
        panel.set_ylabel(literal(title))
    first = np.flatnonzero(np.diff(window, prepend=-1))
    last = np.append(first[1:], len(window)) - 1
    top = U[window[first]].cumsum(axis=1)
    for k, color in enumerate(palette[:-2]):
        _boxes(
            axes[-1], left[first], right[last], top[:, k] - U[window[first], k], top[:, k], color
        )
    strange = states[window[first]] == len(palette) - 1
    ones = np.ones(strange.sum())
    _boxes(axes[-1], left[first][strange], right[last][strange], 0 * ones, ones, STRANGE)
    if 1 < len(names) <= 10:
        for name, at in zip(names, left[np.diff(files, prepend=-1) != 0], strict=True):
            axes[0].axvline(at, color="gray", linewidth=0.6)
            axes[0].text(
                at, 1.01, " " + literal(name[-18:]), transform=axes[0].get_xaxis_transform(), size=7
            )
    axes[-1].set(ylabel="membership", ylim=(0, 1), xlim=(0, total / seconds))
    axes[-1].set_xlabel(f"time from the start, {unit}")
    figure.align_ylabels()
    _legend(figure, palette, states)
    return figure


def _spectra(study: Study) -> Figure:
    palette = _memberships(study)[2]
    channels = list(study.cluster_spectra.groupby("channel", sort=False, observed=True))[
        :MOST_CHANNELS
    ]
    figure, all_axes = panels(len(channels), 1, 0.8 + 2.8 * len(channels), sharex=True)
    for axes, (title, spectra) in zip(all_axes, channels, strict=True):
        for k, own in spectra.groupby("cluster"):
            axes.fill_between(
                own["hz"], own["p10"], own["p90"], color=palette[k - 1], alpha=0.25, lw=0
            )
            axes.plot(own["hz"], own["median"], color=palette[k - 1])
        name, unit = name_and_unit(title)
        axes.set(xscale="log", yscale="log", ylabel=literal(f"{name}, ({unit or 'unit'})²/Hz"))
    all_axes[-1].set_xlabel("frequency, Hz")
    all_axes[-1].xaxis.set_major_formatter("{x:g}")
    _legend(figure, palette, np.zeros(0))
    return figure


def _indices(summary: pd.DataFrame) -> Figure:
    titles = {
        name: f"{i.title}\n({'higher' if i.higher_is_better else 'lower'} is better)"
        for name, i in INDICES.items()
        if name in summary
    } | {"objective": "objective, J"}
    rows = math.ceil(len(titles) / 4)
    figure, all_axes = panels(rows, 4, 2.3 * rows)
    for axes, (name, title) in zip(all_axes, titles.items(), strict=False):
        axes.plot(summary["K"], summary[name], "o-", ms=4, color=colors(1)[0])
        axes.axvline(summary["K"][summary["chosen"]].item(), color="gray", linestyle=":")
        axes.set_title(title, size=8)
        axes.set_xlabel("clusters, K")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    for unused in all_axes[len(titles) :]:
        unused.set_visible(False)
    return figure


def draw_projection(axes: Any, study: Study) -> None:
    U, states, palette = _memberships(study)
    (x, y), table = study.projection.columns[2:], study.projection
    samples, centers = (table[table["kind"] == kind] for kind in ("sample", "center"))
    rows = samples["number"].to_numpy() - 1
    paint, even = to_rgba_array(palette)[states[rows]], 1 / U.shape[1]
    paint[:, 3] = 0.15 + 0.85 * np.clip((U[rows].max(axis=1) - even) / ((1 - even) or 1), 0, 1)
    paint[states[rows] >= U.shape[1], 3] = 1
    axes.scatter(samples[x], samples[y], s=18 if len(rows) < 1000 else 7, c=paint, linewidths=0)
    if "outlines" in study.tables:
        for k, ring in study.outlines.groupby("cluster"):
            axes.plot(ring["x"], ring["y"], color=palette[k - 1], linewidth=1)
    badge = {"boxstyle": "circle", "facecolor": "white", "alpha": 0.85}
    axes.update_datalim(centers[[x, y]].to_numpy())
    for number, *at in centers[["number", x, y]].itertuples(index=False):
        axes.text(*at, str(number), ha="center", va="center", bbox=badge, clip_on=True)
    axes.set(xlabel=literal(x[3:]), ylabel=literal(y[3:]))

    clustered = states[rows] != U.shape[1]
    if clustered.any() and not clustered.all():  # far noise would shrink the clusters to dots
        for limit, values in ((axes.set_xlim, samples[x]), (axes.set_ylim, samples[y])):
            low, high = values[clustered].min(), values[clustered].max()
            if np.ptp(values) > 5 * (high - low) > 0:
                limit(2 * low - high, 2 * high - low)


def _projection(study: Study) -> Figure:
    _, states, palette = _memberships(study)
    figure, (axes,) = panels(1, 1, 5.5)
    draw_projection(axes, study)
    _legend(figure, palette, states)
    return figure


def _profiles(study: Study) -> Figure:
    U, states, _ = _memberships(study)
    table, K = study.profiles, min(U.shape[1], MOST_PROFILED)
    samples, centers = (table[table["kind"] == kind] for kind in ("sample", "center"))
    rows, names = samples["number"].to_numpy() - 1, table.columns[2:]
    columns = min(K, 2 if K == 4 else 3 if K < 10 else 4)
    lines = math.ceil(K / columns)
    figure, all_axes = panels(lines, columns, 0.6 + 2.4 * lines, sharey=True)
    place, scale = np.arange(len(names)), ScalarMappable(Normalize(1 / U.shape[1], 1), "viridis_r")
    for k, axes in enumerate(all_axes[:K]):
        own = np.flatnonzero(states[rows] == k)
        own = own[np.argsort(U[rows[own], k])]  # the most typical on top
        curves = [np.column_stack([place, row]) for row in samples[names].to_numpy()[own]]
        paint = scale.to_rgba(U[rows[own], k])
        axes.add_collection(LineCollection(curves, colors=paint, linewidths=0.6))
        axes.plot(place, centers[names].to_numpy()[k], color="#D55E00", linewidth=2)
        ticks = place[:: math.ceil(len(names) / 6)]
        axes.set_xticks(ticks, [literal(name[:10]) for name in names[ticks]], rotation=30)
        axes.set_title(f"cluster {k + 1} ({np.count_nonzero(states == k):,})")
    for unused in all_axes[K:]:
        unused.set_visible(False)
    figure.supylabel("standardized within the row", size=9)
    figure.colorbar(scale, ax=all_axes.tolist(), label="membership", shrink=0.7)
    return figure


def of_clusters(study: Study) -> Figures:
    if "trace" in study.tables:
        caption = "The record colored by cluster, over its memberships. Unused stretches are blank."
        yield "timeline", caption, _timeline(study)
        if len(study.cluster_spectra):
            caption = (
                "Each cluster's median power spectrum, with a band from 10% to 90% of its windows."
            )
            yield "spectra", caption, _spectra(study)
    else:
        caption = (
            "The samples, paler where their membership is weak, and the centers. "
            "An outline lies two standard deviations from its cluster's middle."
        )
        yield "projection", caption, _projection(study)
    if "profiles" in study.tables:
        caption = "Each cluster's rows, colored by their membership, and its center in red."
        yield "profiles", caption, _profiles(study)
    if study.settings.command == "cluster" and len(study.summary) > 1:
        yield (
            "indices",
            "The indices against K. The dotted line is the chosen K.",
            _indices(study.summary),
        )
