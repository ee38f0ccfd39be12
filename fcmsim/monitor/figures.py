"""Figures of a clustered record: its time line, its days, its spectra and its loads."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import PolyCollection
from matplotlib.colors import PowerNorm, to_rgba_array
from matplotlib.figure import Figure

from fcmsim.common import Array
from fcmsim.common.figures import (
    UNFAMILIAR_COLOR,
    Figures,
    legend,
    literal,
    memberships_and_colors,
    palette_for,
    panels,
    places_in_palette,
)
from fcmsim.common.study import Study, concatenated
from fcmsim.common.words import name_and_unit
from fcmsim.monitor.alarms.kinds import OVERLOAD
from fcmsim.monitor.loads import ALL
from fcmsim.monitor.loads import view as loads
from fcmsim.monitor.loads.view import shown_gauges
from fcmsim.monitor.view import MAX_CHANNELS, hours_by_day, row_states, stored
from fcmsim.records.timekeeping import DAY, NO_DATA, UNFAMILIAR, time_column

MAX_COLORED = 2000  # windows; more would be narrower than a pixel
BINS = 240  # stretches of a long record, each a few pixels wide
MAX_NAMED_FILES = 10  # more names would overlap on the time line
MAX_DAY_LABELS = 8
MAX_LABELS = 24  # of gauges along the side of their map
# Each with its seconds, and the span of time above which it is used.
TIME_UNITS = (("days", DAY, 4 * DAY), ("h", 3600, 10_800), ("min", 60, 300), ("s", 1, -1))
ALARM = "#D00000"
TRAINING: dict[str, Any] = {"color": "#e4ece4", "lw": 0, "zorder": 0, "label": "range in training"}
TRACE = "#555555"
BLANK: dict[str, Any] = {"fc": "#f1f1f1", "ec": "#bbbbbb", "hatch": "////", "label": NO_DATA}
MARK: dict[str, Any] = {"color": ALARM, "ls": "", "zorder": 5, "clip_on": False, "in_layout": False}


def _spans(table: pd.DataFrame, length: str) -> Array:
    """Give a row of beginnings and a row of ends."""
    return np.cumsum(table.reindex(columns=[time_column(table), length]).to_numpy(float).T, axis=0)


def _boxes(axes: Any, spans: Array, low: Any, high: Any, lw: float = 0.4, **style: Any) -> None:
    """Draw a box for each of some spans, so that gaps stay blank."""
    left, right = spans
    sides = np.broadcast_arrays(left, low, left, high, right, high, right, low)
    corners: Any = np.column_stack(sides).reshape(-1, 4, 2)
    axes.add_collection(PolyCollection(corners, lw=lw, rasterized=True, **style))
    axes.autoscale_view()


def _time_scale(axes: Any, column: str, span: float) -> float:
    """Label an axis for the values of a time column, and give the seconds in its unit."""
    if column == "clock":  # matplotlib's dates are days since 1970 too
        axes.xaxis_date("UTC")
        return DAY
    unit, size = next((unit, size) for unit, size, least in TIME_UNITS if span > least)
    axes.set_xlabel(f"time from the start, {unit}")
    return size


def _states(study: Study) -> Array:
    """Each usable window's place in the palette. A long record has no table of its windows."""
    places = places_in_palette(study, study.episodes).astype(np.int16)
    return places.repeat(study.episodes["windows"].to_numpy(int))


def _colors(study: Study) -> dict[Any, Any]:
    """Give the color of each value of `row_states`."""
    *clusters, noise, unfamiliar = palette_for(study)
    return {**dict(enumerate([noise, *clusters])), UNFAMILIAR: unfamiliar, ALL: "gray"}


def _gauges(study: Study) -> list[str]:
    return [name.removeprefix("low ") for name in study.trace if name.startswith("low ")]


def _is_colored(study: Study) -> bool:
    return "memberships" in study.tables and len(study.memberships) <= MAX_COLORED


def _shares(study: Study, window: Array, strokes: Array) -> tuple[Array, Array]:
    """Cut a long record into short spans, and give each state's share of the windows in each."""
    states = _states(study)
    palette = palette_for(study)
    at = strokes[0, np.searchsorted(window, np.arange(len(states)), "right") - 1]
    edges = np.linspace(strokes.min(), strokes.max(), BINS + 1)
    counts = np.array([np.histogram(at[states == k], edges)[0] for k in range(len(palette))])
    return np.array([edges[:-1], edges[1:]]), counts / counts.sum(axis=0).clip(1)


def _regimes(axes: Any, study: Study, window: Array, strokes: Array) -> None:
    """Pile up the memberships of each window or, in a long record, the shares of time."""
    if _is_colored(study):
        U, states, palette = memberships_and_colors(study)
        shown, first = np.unique(window, return_index=True)
        spans = np.array([strokes[0, first], np.maximum.reduceat(strokes[1], first)])
        shares = U[shown].T
        unfamiliar = states[shown] == len(palette) - 1
        _boxes(axes, spans[:, unfamiliar], 0, 1, color=UNFAMILIAR_COLOR, zorder=1.2)
    else:
        spans, shares = _shares(study, window, strokes)
    for share, top, color in zip(shares, shares.cumsum(axis=0), palette_for(study), strict=False):
        some = share > 0
        _boxes(axes, spans[:, some], (top - share)[some], top[some], color=color)
    axes.set(ylabel="membership" if _is_colored(study) else "share of time", ylim=(0, 1))


def _name_files(axes: Any, study: Study, window: Array, left: Array) -> None:
    """Mark where each file begins, if they are few."""
    files = study.episodes["file"].repeat(study.episodes["windows"]).iloc[window]
    names, first = np.unique(files, return_index=True)
    if 1 < len(names) <= MAX_NAMED_FILES:
        above = axes.get_xaxis_transform()
        for name, at in zip(names, left[first], strict=True):
            axes.axvline(at, color="gray", linewidth=0.6)
            axes.text(at, 1.01, " " + literal(name[-24:]), transform=above, size=7)


def _timeline(study: Study) -> Figure:
    channels = shown_gauges(study, _gauges(study))
    colored = _is_colored(study)
    heights = [2] * len(channels) + [1 if colored else 2]
    figure, axes = panels(
        len(heights), 1, 1 + 1.1 * sum(heights), sharex=True, height_ratios=heights
    )
    trace = study.trace
    axis = time_column(trace)
    window = trace["window"].to_numpy(int) - 1
    states = _states(study)
    strokes = _spans(trace, "width")
    gaps = _spans(stored(study, "outages"), "seconds")
    times = np.append(strokes, gaps)
    size = _time_scale(axes[-1], axis, np.ptp(times))
    alarms = stored(study, "alarms").reindex(columns=[axis, "alarm", "channel", "value"])
    at = alarms[axis] / size

    paint = to_rgba_array(palette_for(study))[states[window]] if colored else TRACE
    for panel, title in zip(axes, channels, strict=False):
        _boxes(panel, strokes / size, trace[f"low {title}"], trace[f"high {title}"], color=paint)
        panel.set_ylabel(literal(title))
        for gauge in stored(study, "extremes").to_dict("records"):
            if gauge["channel"] == title and "training_least" in gauge:
                panel.axhspan(gauge["training_least"], gauge["training_greatest"], **TRAINING)
        # An overload in a window that was set aside is in no stroke of the trace.
        own = (alarms["alarm"] == OVERLOAD) & (alarms["channel"] == title)
        panel.plot(at[own], alarms["value"][own], "o", fillstyle="none", **MARK)
    _regimes(axes[-1], study, window, strokes / size)
    if gaps.size:
        for panel in axes:
            across = panel.get_xaxis_transform()
            _boxes(panel, gaps / size, 0, 1, lw=0, transform=across, zorder=1.5, **BLANK)
    if len(alarms):
        above = axes[0].get_xaxis_transform()
        axes[0].plot(at, np.ones(len(at)), "v", transform=above, label="alarm", **MARK)
    if axis != "clock":
        _name_files(axes[0], study, window, strokes[0] / size)
    axes[-1].set_xlim(times.min() / size, times.max() / size)
    figure.align_ylabels()
    legend(figure, study, states)
    return figure


def _days(study: Study, hours: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, 1, 3.4)
    below = hours.cumsum(axis=1) - hours
    for state in hours:
        style = BLANK if state == NO_DATA else {"color": _colors(study)[state]}
        axes.bar(hours.index, hours[state], 0.85, below[state], lw=0, **style)
    axes.set_xticks(hours.index[:: math.ceil(len(hours) / MAX_DAY_LABELS)])
    axes.set(ylabel="hours", xlabel="" if "clock" in study.trace else "day", xmargin=0.01)
    legend(figure, study, _states(study))
    return figure


def _spectra(study: Study) -> Figure:
    colors = _colors(study)
    # A row has either a `cluster` or an `alarm`.
    known = study.cluster_spectra.assign(alarm=None)
    spectra = concatenated([known, stored(study, "unfamiliar_spectra").assign(cluster=None)])
    channels = shown_gauges(study, [*spectra["channel"].unique()])
    figure, all_axes = panels(len(channels), 1, 0.8 + 2.8 * len(channels), sharex=True)
    for axes, title in zip(all_axes, channels, strict=True):
        of_gauge = spectra[spectra["channel"] == title]
        for k, own in of_gauge.groupby("cluster"):
            axes.fill_between(own["hz"], own["p10"], own["p90"], color=colors[k], alpha=0.25, lw=0)
            axes.plot(own["hz"], own["median"], color=colors[k])
        for alarm, own in of_gauge.groupby("alarm"):
            color = ALARM if alarm else UNFAMILIAR_COLOR
            label = "unfamiliar, in an alarm" if alarm else UNFAMILIAR
            axes.plot(own["hz"], own["median"], "--", color=color, label=label)
        name, unit = name_and_unit(title)
        axes.set(xscale="log", yscale="log", ylabel=literal(f"{name}, ({unit or 'unit'})²/Hz"))
    all_axes[-1].set_xlabel("frequency, Hz")
    all_axes[-1].xaxis.set_major_formatter("{x:g}")
    legend(figure, study, np.zeros(0))
    return figure


def _map(study: Study) -> Figure:
    trace = study.trace
    titles = _gauges(study)
    axis = time_column(trace)
    strokes = _spans(trace, "width")
    first, last = strokes.min(), strokes.max()
    count = int(np.clip((last - first) / trace["width"].max() / 2, 1, BINS))
    edges = np.linspace(first, last, count + 1)
    stretches = trace.groupby(pd.cut(trace[axis], edges, right=False), observed=False)
    low = stretches.min().filter(regex="^low ").to_numpy()
    high = stretches.max().filter(regex="^high ").to_numpy()
    amplitudes = (high - low).T / 2
    unit, *others = {name_and_unit(title)[1] for title in titles}
    scale = f"amplitude, {literal(unit or 'unit')}"
    if others:  # they cannot share a scale
        amplitudes /= np.fmax.reduce(amplitudes, axis=1, keepdims=True).clip(1e-300)
        scale = "of its largest"
    figure, (axes,) = panels(1, 1, min(3.2, 1.2 + 0.15 * len(titles)))
    size = _time_scale(axes, axis, last - first)
    image = axes.imshow(
        amplitudes,
        colormaps["YlGnBu"].with_extremes(bad="#bbbbbb"),
        aspect="auto",
        extent=(first / size, last / size, len(titles) - 0.5, -0.5),
        interpolation="nearest",
        norm=PowerNorm(0.5, vmin=0),
    )
    figure.colorbar(image, label=scale, pad=0.01)
    if len(alarms := stored(study, "alarms")):
        own = alarms[alarms["channel"].isin(titles)]
        axes.plot(own[axis] / size, [*map(titles.index, own["channel"])], "x", **MARK)
    ticks = range(0, len(titles), math.ceil(len(titles) / MAX_LABELS))
    axes.set_yticks(ticks, [literal(name_and_unit(titles[i])[0][:20]) for i in ticks], size=7)
    return figure


def _damage(table: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, 1, 2.8)
    axis = time_column(table)
    size = _time_scale(axes, axis, np.ptp(table[axis]))
    totals = table.groupby("channel")["damage"].max()
    for title in totals.nlargest(MAX_CHANNELS).index:
        own = table[table["channel"] == title]
        axes.plot(own[axis] / size, own["damage"], label=" " + literal(name_and_unit(title)[0]))
    axes.set(ylabel="damage so far", ylim=(0, None), xmargin=0)
    axes.legend()
    return figure


def _tails(study: Study, values: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, 1, 3.2)
    peaks = loads.own_rows(study, "peaks")
    for (state, regime), own in values.groupby([row_states(values), "regime"], sort=False):
        color = _colors(study)[state]
        seen = peaks[peaks["regime"] == regime]
        axes.plot(seen["hours"], seen["peak"], ".", color=color)
        axes.plot(own["hours"], own["value"], "D", color=color, label=" " + literal(regime))
        axes.vlines(own["hours"], own["low"], own["high"], color, alpha=0.5, linewidth=3)
    title = literal(f"peak, {loads.most_loaded(study)}")
    axes.set(xscale="log", yscale="log", xlabel="passed once in so many hours", ylabel=title)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def of_a_record(study: Study) -> Figures:
    if len(study.trace) or len(stored(study, "outages")):
        caption = "The record colored by regime, over how much each window belongs to each."
        if not _is_colored(study):
            caption = "The least and greatest readings, over the share of time in each regime."
        yield "timeline", caption, _timeline(study)
    if len(stored(study, "days")) and len(hours := hours_by_day(study)) > 2:
        yield "days", "Hours in each regime.", _days(study, hours)
    if len(study.cluster_spectra) or len(stored(study, "unfamiliar_spectra")):
        caption = "Each regime's median power spectrum, with a band from 10% to 90% of its windows."
        yield "spectra", caption, _spectra(study)
    if loads.has_many_gauges(study) and len(study.trace):
        yield "gauges", "Every gauge over time. Gray is no data, and a cross an alarm.", _map(study)
    if len(stored(study, "damage")):
        caption = "Fatigue damage as it adds up, at the gauges with the most."
        yield "damage", caption, _damage(study.damage)
    if len(values := loads.own_rows(study, "return_values")):
        caption = "The largest peaks (dots), and those to expect (diamonds) with 95% intervals."
        yield "tails", caption, _tails(study, values)
