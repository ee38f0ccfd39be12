"""Draw a table's clusters: their centers, shapes and projection, and the validity indices."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fcmsim.common import Array, plural
from fcmsim.common.figures import (
    MAX_NAME_LENGTH,
    legend,
    literal,
    memberships_and_colors,
    panels,
)
from fcmsim.common.study import Study
from fcmsim.common.words import cluster_names
from fcmsim.core.search.diagnostics import FEW
from fcmsim.core.search.validity_indices import INDICES
from fcmsim.tables.view import described_clusters, profile_cells, shorten, value

MAX_FEATURES = 30  # rows of the figure, which then fills a page
MAX_PANELS = 16  # clusters, in a grid of 4 × 4
FAR_SHARE = 0.02  # of the samples, at either end of an axis, may lie beyond it
PALEST = 0.15  # the opacity of a sample that is as near to one cluster as to the next
FULL_COLOR = 2  # standard deviations
MAX_WRITTEN = 12  # clusters; the cells of more are too narrow for a number


def _grid(count: int, columns: int, **options: Any) -> tuple[Figure, Any]:
    """Make so many panels, in rows of `columns`."""
    rows = math.ceil(count / columns)
    figure, all_axes = panels(rows, columns, 0.5 + 2.3 * rows, **options)
    for unused in all_axes[count:]:
        unused.remove()
    return figure, all_axes[:count]


def _samples_and_centers(table: pd.DataFrame) -> tuple[Array, Array, Array]:
    """Give the rows of the samples that a table has for a figure, their values and the centers."""
    is_sample = table["kind"] == "sample"
    values = table.iloc[:, 2:].select_dtypes("number").to_numpy()
    return table["number"][is_sample].to_numpy() - 1, values[is_sample], values[~is_sample]


def centers_figure(study: Study) -> Figure:
    names = cluster_names(study)
    cells = profile_cells(study, MAX_FEATURES)
    differences = np.array([[cell["difference"] for cell in row] for row in cells.values()])
    figure, (axes,) = panels(1, 1, max(2.4, 1 + 0.3 * len(cells)))
    image = axes.imshow(
        differences, cmap="RdBu_r", vmin=-FULL_COLOR, vmax=FULL_COLOR, aspect="auto"
    )
    for i, row in enumerate(cells.values()):
        for j, cell in enumerate(row if len(row) <= MAX_WRITTEN else []):
            ink = "white" if abs(cell["difference"]) > 0.6 * FULL_COLOR else "black"
            axes.text(j, i, value(cell, "center"), ha="center", va="center", color=ink, size=8)
    titles = [literal(f"{name[:40]}  ({value(row[0], 'overall')})") for name, row in cells.items()]
    axes.set_yticks(range(len(titles)), titles)
    axes.set_ylabel("feature  (overall)")
    headings = [literal(names[k][:MAX_NAME_LENGTH]) for k in described_clusters(names)]
    crowded = len(headings) * max(map(len, headings)) > 70
    axes.set_xticks(
        range(len(headings)), headings, rotation=45 * crowded, ha="left" if crowded else "center"
    )
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label="SDs from the overall mean", extend="both", aspect=30)
    return figure


def shapes_figure(study: Study) -> Figure:
    U, states, _ = memberships_and_colors(study)
    rows, curves, centers = _samples_and_centers(study.shapes)
    names = study.shapes.columns[2:]
    place = np.arange(len(names))
    ticks = place[:: math.ceil(len(names) / 6)]
    K = min(len(centers), MAX_PANELS)
    figure, all_axes = _grid(K, math.ceil(math.sqrt(K)), sharey=True)
    for k, axes in enumerate(all_axes):
        order = U[rows, k].argsort()  # the most typical on top
        own = order[states[rows[order]] == k]
        lines = LineCollection([np.column_stack([place, curve]) for curve in curves[own]])
        lines.set(array=U[rows[own], k], cmap="viridis_r", clim=(1 / len(centers), 1), lw=0.6)
        axes.add_collection(lines)
        axes.plot(centers[k], color="#D55E00", linewidth=2)
        axes.set_xticks(ticks, [literal(name[:10]) for name in names[ticks]], rotation=30)
        name = literal(cluster_names(study)[k + 1][:MAX_NAME_LENGTH])
        axes.set_title(f"{name} ({np.sum(states == k):,})")
    figure.supylabel("standardized within the row", size=9)
    figure.colorbar(lines, ax=all_axes, label="membership", shrink=0.7)
    return figure


def indices_figure(summary: pd.DataFrame) -> Figure:
    titles = {
        name: f"{i.title}\n({'higher' if i.higher_is_better else 'lower'} is better)"
        for name, i in INDICES.items()
        if name in summary
    }
    if "score" in summary:
        titles = {"score": "score, which chooses K\n(higher is better)"} | titles
    figure, all_axes = _grid(len(titles), 4)
    for axes, (name, title) in zip(all_axes, titles.items(), strict=True):
        axes.plot(summary["K"], summary[name], "o-", ms=4)
        axes.axvline(summary["K"][summary["chosen"]].item(), color="gray", linestyle=":")
        axes.set_title(title, size=8)
        axes.set_xlabel("clusters, K")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return figure


def _limits(values: Array, centers: Array) -> tuple[float, float]:
    """Leave out a few far samples, which would shrink all the others to a corner."""
    low = np.quantile(values, FAR_SHARE, method="higher")
    high = np.quantile(values, 1 - FAR_SHARE, method="lower")
    inner = np.append(centers, [low, high])
    reach = np.ptp(inner) / 2 or np.inf
    near = values[(values >= inner.min() - reach) & (values <= inner.max() + reach)]
    shown = np.append(inner, near)
    return shown.min(), shown.max()


def draw_projection(axes: Any, study: Study) -> None:
    U, states, palette = memberships_and_colors(study)
    rows, points, centers = _samples_and_centers(study.projection)
    K = len(centers)
    large = np.bincount(states, minlength=K)[:K] > FEW
    states = states[rows]
    clustered = points[states != K] if (states != K).any() else points
    low, high = np.transpose([*map(_limits, clustered.T, centers[large].T)])
    drawn = points.clip(low, high)
    far = (drawn != points).any(axis=1)

    paint = to_rgba_array(palette)[states]
    firmness = np.interp(U[rows].max(axis=1), [1 / K, 1], [PALEST, 1])
    paint[:, 3] = np.where(far | (states >= K), 1, firmness)
    axes.scatter(*drawn[~far].T, s=18 if len(rows) < 1000 else 7, c=paint[~far], linewidths=0)
    if far.any():
        axes.scatter(*drawn[far].T, s=30, c=paint[far], marker="x", linewidths=1)
        axes.set_title(f"× {plural(far.sum(), 'far sample')}, at the edge", loc="right", size=8)
    for label, at in zip(study.projection.get("label", ()), drawn, strict=False):
        axes.annotate(literal(shorten(label)), at, (3, 3), textcoords="offset points", size=6)
    axes.update_datalim(centers := centers.clip(low, high))
    axes.autoscale_view()
    badge = {"boxstyle": "circle", "facecolor": "white", "alpha": 0.85, "edgecolor": "gray"}
    for number, at in enumerate(centers, 1):
        # Beneath the names, since the most typical rows lie right here.
        axes.text(*at, number, ha="center", va="center", bbox=badge, clip_on=True, zorder=2)
    x, y = study.projection.columns[2:4]
    axes.set(xlabel=literal(x[3:]), ylabel=literal(y[3:]))


def projection_figure(study: Study) -> Figure:
    states = memberships_and_colors(study)[1]
    figure, (axes,) = panels(1, 1, 5.5)
    draw_projection(axes, study)
    legend(figure, study, states)
    return figure
