"""Draw the figures of the Monte-Carlo studies."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from fcmsim.common import Array, listing
from fcmsim.common.figures import Figures, colors, literal, panels
from fcmsim.common.study import Study
from fcmsim.common.words import MEASURES, varying, word
from fcmsim.core.search.starts import MEMBERSHIP_STARTS
from fcmsim.studies.iterations import FOLLOWED_CELLS
from fcmsim.studies.statistics.comparisons import comparable, rival_axes
from fcmsim.studies.statistics.rank_tables import mean_column
from fcmsim.studies.trials.blocks import MatrixCell
from fcmsim.studies.trials.runs import CURVE_PASSES
from fcmsim.studies.views.estimates import (
    ESTIMATES,
    Contest,
    each_contest,
    groups,
    recorded,
    swept,
    with_times,
)
from fcmsim.studies.views.verdicts import rivals, seen

MAX_CURVES = 24  # in one panel, and rows of panels in a sweep; more cannot be told apart
MAX_ROWS = 60  # settings in one figure: about a printed page
MAX_CONTESTS = 8  # that get figures of their ranks
PANELS_TO_A_PAGE = 12
HEIGHT = 3.6  # inches, of a figure with one row of panels
MARGIN = 1.2  # inches of height for titles and a legend
PAGE_WIDTH = 6.5  # inches; a wider figure's text is too small on the page of a paper
FLOOR = 1e-9  # of the excess over the best objective; below it there is only rounding

_UNITS = {"success": "share at the best optimum", "time": "seconds a trial"}


def _legend(figure: Figure, table: pd.DataFrame, axes: list[str]) -> dict[str, Any]:
    """Give a color to each of the first combinations of the `axes`, and name them if several."""
    names = [*groups(table, axes)][:MAX_CURVES]
    palette = dict(zip(names, colors(len(names)), strict=True))
    if len(names) > 1:
        lines = [Line2D([], [], color=color) for color in palette.values()]
        figure.legend(lines, [*map(literal, names)], loc="outside lower center", ncols=3)
    return palette


def _curve(axes: Any, x: Any, band: Sequence[Any], color: Any, marker: str = "") -> None:
    """`band` is the lower edge, the curve itself and the upper edge."""
    low, middle, high = band
    axes.plot(x, middle, color=color, marker=marker, linewidth=1)
    axes.fill_between(x, low, high, color=color, alpha=0.15, linewidth=0)


def _rows(names: list[str], xlabel: str) -> tuple[Figure, Any]:
    """A panel with a row for each name, from the top."""
    figure, (axes,) = panels(1, 1, MARGIN + len(names) / 4)
    axes.set_yticks(range(len(names)), [*map(literal, names)])
    axes.set(xlabel=xlabel, ylim=(len(names), -1))
    return figure, axes


def _if_cut(count: int, most: int) -> str:
    return f" Only the first {most} of {count:,} rows are drawn." if count > most else ""


def _interval(cells: pd.DataFrame, measure: str) -> Sequence[pd.Series]:
    mean = cells[mean_column(measure)]
    if measure == "success":
        return cells["success_low"], mean, cells["success_high"]
    half = cells[f"{mean.name}_ci"].fillna(0)
    return mean - half, mean, mean + half


def _named_by(summary: pd.DataFrame) -> list[str]:
    return [axis for axis in ("dataset", *swept(summary)) if axis in summary]


def _sweep(cells: pd.DataFrame, axis: str) -> tuple[str, Figure]:
    """A curve for each rival, a column of panels for each measure, and a row for all else."""
    rivals = rival_axes([other for other in swept(cells) if other != axis])
    measures = recorded(cells)
    if not comparable("objective", [axis, *rivals]):
        measures.remove("objective")
    sets = groups(cells, [other for other in _named_by(cells) if other not in (axis, *rivals)])
    rows = min(len(sets), MAX_CURVES)
    figure, grid = panels(rows, len(measures), 1 + 2 * rows)
    palette = _legend(figure, cells, rivals)
    for (name, table), row in zip(sets.items(), grid.reshape(rows, -1), strict=False):
        curves = groups(table.sort_values(axis), rivals)
        for axes, measure in zip(row, measures, strict=True):
            for rival, color in palette.items():
                _curve(axes, curves[rival][axis], _interval(curves[rival], measure), color, ".")
            axes.set(xlabel=axis, ylabel=_UNITS.get(measure, ESTIMATES[measure].heading))
            if axis == "tol":
                axes.set_xscale("log")
            elif axis == "K":
                axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        row[0].set_title(literal(name))
    caption = f"Each measure against {axis}. Bands are 95% intervals."
    return caption + _if_cut(len(sets), rows), figure


def _convergence(
    curves: dict[str, pd.DataFrame],
    page: list[tuple[str, pd.DataFrame]],
    rest: list[str],
    whole: pd.DataFrame,
) -> Figure:
    """A panel for each part of the summary in `page`, with a curve for each value of the `rest`.

    The colors go by the `whole` summary, so that they are the same on every page.
    """
    columns = min(len(page), 3)
    rows = math.ceil(len(page) / columns)
    figure, grid = panels(rows, columns, MARGIN + 1.7 * rows, sharey=True)
    figure.set_figwidth(PAGE_WIDTH)
    palette = _legend(figure, whole, rest)
    for axes, (title, summary) in zip(grid, page, strict=False):
        for name, own in groups(curves[title], rest).items() if title in curves else ():
            algorithm = own["algorithm"].iloc[0]
            best = summary["objective_best"][summary["algorithm"] == algorithm].min()
            worst = curves[title]["objective"][curves[title]["algorithm"] == algorithm].max()
            # A trial that has ended stays where it ended.
            by_pass = own.pivot(index="iteration", columns="trial", values="objective").ffill()
            quartiles = by_pass.quantile([0.25, 0.5, 0.75], axis=1)
            band = ((quartiles - best) / (worst - best or 1)).clip(FLOOR)
            _curve(axes, band.columns, band.to_numpy(), palette[name])
        axes.set(title=literal(title), xlabel="iteration", yscale="log")
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    for axes in grid[len(page) :]:
        axes.remove()
    figure.supylabel("scaled objective", size="medium")
    return figure


def _convergences(study: Study) -> Figures:
    """Rivals share a panel, and there are as many figures as the panels need."""
    axes = _named_by(study.summary)
    apart = [axis for axis in axes if axis in {"dataset", "K", "m"}]
    rest = [axis for axis in axes if axis not in apart]
    caption = (
        "The objective, scaled from 0 at the algorithm's best to 1 at its highest value in these "
        f"trials. It is cut off below {FLOOR:g} and after {CURVE_PASSES} iterations. A curve is "
        f"the median of trials 1 to {study.curves['trial'].max()}, less any that failed, in a band "
        "between their quartiles. A trial that has ended keeps its last value."
    )
    if "algorithm" in rest:
        caption += " Each algorithm has its own objective, so a lower curve is not a better one."
    drawn = groups(study.curves, axes)
    if absent := [f"({name})" for name in groups(study.summary, axes) if name not in drawn]:
        caption += f" There is no curve for {listing(absent)}: these trials failed"
        if len(groups(study.summary, swept(study.summary))) > FOLLOWED_CELLS:
            caption += f", or are not of the first {FOLLOWED_CELLS} settings"
        caption += "."
    curves, summaries = groups(study.curves, apart), [*groups(study.summary, apart).items()]
    for number, first in enumerate(range(0, len(summaries), PANELS_TO_A_PAGE), 1):
        page = summaries[first : first + PANELS_TO_A_PAGE]
        name = f"convergence-{number}" if first else "convergence"
        yield name, caption, _convergence(curves, page, rest, study.summary)


def _curve_figures(study: Study) -> Figures:
    for axis in ("K", "m", "tol"):
        if axis in swept(study.summary):
            yield f"sweep-{axis}", *_sweep(with_times(study), axis)
    if len(study.tables.get("curves", ())):  # trials that failed have none
        yield from _convergences(study)


def _draws(study: Study, start: str, K: int, count: int) -> Array:
    """K × count memberships, by the seed and levels of a study."""
    cell = MatrixCell(start, K, count, dict(study.settings).get("levels"), study.settings.seed)
    return cell.draw(0, 1)[0]


def _density(study: Study) -> Figure:
    figure, (axes,) = panels(1, 1, HEIGHT)
    # At K = 2 Method 2 rejects no draw, so the memberships show its density as it is.
    draws = _draws(study, "method2", 2, 20_000)[0] * math.pi
    _, x, _ = axes.hist(draws, "auto", range=(0, math.pi), density=True, color="lightblue")
    axes.plot(x, np.sin(x) / 2, color="black")
    axes.set(xlabel="x = arccos(1 − 2y), rad", ylabel="density, 1/rad")
    return figure


def _simplex(study: Study, starts: list[str]) -> Figure:
    figure, grid = panels(1, len(starts), HEIGHT)
    corners = np.array([[-1, 0], [1, 0], [0, math.sqrt(3)]])
    for axes, start, color in zip(grid, starts, colors(len(starts)), strict=True):
        axes.scatter(*corners.T @ _draws(study, start, len(corners), 2000), s=1, color=color)
        axes.fill(*corners.T, fill=False)
        for k, (x, y) in enumerate(corners, 1):
            axes.text(x, y + (0.05 if y else -0.2), f"u{k} = 1", ha="center")
        axes.set_title(word(start), loc="center")
        axes.set(aspect="equal", ylim=(None, 2))
        axes.axis("off")
    return figure


def _spread(summary: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, 1, HEIGHT)
    names = ["start", *varying(summary, ["n"])]
    curves = groups(summary.sort_values("K"), names)
    for name, color in _legend(figure, summary, names).items():
        axes.errorbar("K", "r_mean", "r_sd", data=curves[name], fmt=".", color=color)
        axes.plot("K", "r_mean_exact", data=curves[name], color=color)
    axes.plot("K", "r_mean_paper", "kx", data=summary, zorder=math.inf)
    axes.set(xlabel="clusters, K", ylabel="spread, r", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def table1_figures(study: Study) -> Figures:
    summary = study.tables.get("table1", study.summary)
    starts = [start for start in summary["start"].unique() if start in MEMBERSHIP_STARTS]
    yield "density", "The density sin(x) / 2 of Method 2, over 20,000 draws.", _density(study)
    if starts:  # a report runs no code of the user's, so it cannot draw from their starts
        yield "simplex", "2,000 starting memberships at K = 3.", _simplex(study, starts)
    caption = (
        "The spread r of a starting matrix against K. Dots are the simulated means ± SD, lines the "
        "exact means where they are known, and crosses the paper's."
    )
    yield "spread", caption, _spread(summary)


def _counts(study: Study) -> tuple[str, Figure]:
    cells = groups(study.trials, swept(study.summary))
    names = [*cells][:MAX_ROWS]
    counts = [cells[name]["iterations"][~cells[name]["failed"]] for name in names]
    figure, axes = _rows(names, "iterations")
    place = {"positions": range(len(names)), "orientation": "horizontal", "manage_ticks": False}
    axes.boxplot(counts, whis=(5, 95), sym="", **place)
    caption = "Iterations of each setting, less failed trials. Boxes span 25-75%, lines 5-95%."
    return caption + _if_cut(len(cells), MAX_ROWS), figure


def _differences(study: Study) -> tuple[str, Figure]:
    rows, named_by = study.comparisons[:MAX_ROWS].to_dict("records"), swept(study.summary)
    names = ["{} less {}{}".format(*rivals(row, named_by)) for row in rows]
    figure, axes = _rows(names, "difference in iterations (below 0 is faster)")
    for place, row in enumerate(rows):
        half, color = row["high"] - row["difference"], colors(1)[0] if seen(row) else "gray"
        axes.errorbar(row["difference"], place, xerr=half, fmt="o", color=color)
    axes.axvline(0, color="black", linewidth=1)
    caption = "Differences with their 95% intervals; gray is no difference seen."
    return caption + _if_cut(len(study.comparisons), MAX_ROWS), figure


def table2_figures(study: Study) -> Figures:
    yield "counts", *_counts(study)
    if len(study.comparisons):
        yield "differences", *_differences(study)
    yield from _curve_figures(study)


def bars(order: list[str], differing: pd.DataFrame) -> list[tuple[int, int]]:
    """The first and last place of each longest run of rivals of which no two differ."""
    differ = set(zip(differing["rival"], differing["against"], strict=True))
    runs, first = {}, 0
    for last, name in enumerate(order):
        while any((other, name) in differ for other in order[first:last]):
            first += 1
        runs[first] = last
    return [(first, last) for first, last in runs.items() if last > first]


def _mean_ranks(contest: Contest, measure: str) -> Figure:
    """Draw Demšar's (2006) diagram with a row for each rival.

    His bars run along the ranks, where one seems to join a rival that is only close to its end.
    """
    ranks = contest.ranks["mean_rank"][contest.ranks["measure"] == measure]
    ranks = ranks.set_axis(contest.names).sort_values(kind="stable")
    names = [f"{name} ({rank:.2f})" for name, rank in ranks.items()]
    figure, axes = _rows(names, f"mean rank by {MEASURES[measure]}")
    figure.set_figwidth(PAGE_WIDTH)
    axes.plot(ranks, range(len(ranks)), "ko", clip_on=False)
    axes.set_xlim(1, len(ranks))
    axes.grid(axis="y", linestyle="dotted")
    for column, ends in enumerate(bars([*ranks.index], contest.differing(measure)), 1):
        beside = {"transform": axes.get_yaxis_transform(), "clip_on": False}
        axes.plot([1 + column / 30] * 2, ends, "_-", color=colors(1)[0], linewidth=3, **beside)
    return figure


def benchmark_figures(study: Study) -> Figures:
    for number, contest in enumerate(islice(each_contest(study), MAX_CONTESTS), 1):
        ending = f"-{number}" if contest.where else ""
        for measure in contest.tests["measure"]:
            caption = (
                f"Mean ranks by {MEASURES[measure]}{contest.where}; 1 is the best. No two rivals "
                "that a bar joins were shown to differ, which does not show that they are equal."
            )
            yield f"critical-difference-{measure}{ending}", caption, _mean_ranks(contest, measure)
    yield from _curve_figures(study)
