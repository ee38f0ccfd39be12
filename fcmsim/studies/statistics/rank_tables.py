"""Make a benchmark's tables of ranks and of pairs, for each measure."""

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.core.search.diagnostics import SAME_OPTIMUM
from fcmsim.studies.statistics.comparisons import (
    AXES,
    HIGHER_IS_BETTER,
    SAME_SCORE,
    SAME_TIME,
    comparable,
    rival_axes,
)
from fcmsim.studies.statistics.intervals import LEVEL
from fcmsim.studies.statistics.ranks import Margins, gains, ranking

MARGINS = {  # of the measures that are ranked
    "iterations": Margins(),
    "objective": Margins(share=SAME_OPTIMUM),
    "success": Margins(amount=SAME_SCORE),
    "ari": Margins(amount=SAME_SCORE),
    "time": Margins(share=SAME_TIME),
}


def mean_column(measure: str) -> str:
    return {"success": "success", "time": "seconds_mean"}.get(measure, f"{measure}_mean")


def losses(cells: pd.DataFrame, measure: str) -> pd.Series:
    """Each cell's mean, such that lower is better. One whose every trial failed comes last."""
    means = cells[mean_column(measure)]
    return (-means if measure in HIGHER_IS_BETTER else means).fillna(np.inf)


def swept_axes(summary: pd.DataFrame) -> list[str]:
    """Those that vary within a data set. K may also differ from one set to the next."""
    counts = summary.groupby("dataset")[AXES].nunique().max()
    return [axis for axis in AXES if counts[axis] > 1]


def ranked_apart(summary: pd.DataFrame, rivals: list[str]) -> list[str]:
    """The axes whose every combination is a contest of its own."""
    return [axis for axis in swept_axes(summary) if axis not in rivals]


def labels(cells: pd.DataFrame, rivals: list[str]) -> list[str]:
    """What `pairs` calls each rival."""
    return [*map(", ".join, cells[rivals].drop_duplicates().astype(str).to_numpy())]


def _by_data_set(contest: pd.DataFrame, column: pd.Series) -> Array:
    """Data sets × rivals. Every data set has its rows in one order."""
    return np.asarray(column).reshape(contest["dataset"].nunique(), -1)


def worse_endings(contest: pd.DataFrame, rivals: list[str]) -> Array:
    """On how many data sets each rival's objective or ARI lies clear of a better one's interval."""
    worse = np.array(False)
    for measure in ("objective", "ari"):
        if f"{measure}_mean" in contest and comparable(measure, rivals):
            mean = _by_data_set(contest, losses(contest, measure))
            half = _by_data_set(contest, contest[f"{measure}_mean_ci"].fillna(0))
            best = (mean + half).min(axis=1, keepdims=True)
            worse = worse | (gains(best, mean - half, MARGINS[measure]) > 0)
    return np.asarray(worse.sum(axis=0))


def _ranked(
    contest: pd.DataFrame, measure: str, rivals: list[str], keys: list[str], level: float
) -> list[pd.DataFrame]:
    """The rows of `ranks` and of `pairs`, for one measure in one contest."""
    if measure == "ari":  # not all data sets have a truth
        contest = contest.dropna(subset="ari_mean")
    values = _by_data_set(contest, losses(contest, measure))
    if measure not in ("iterations", "time"):  # where every trial collapsed, none ended better
        collapsed = _by_data_set(contest, contest["collapsed"] == contest["trials"])
        values = np.where(collapsed.all(axis=1, keepdims=True), 0, values)
    means = pd.DataFrame(values, columns=labels(contest, rivals))
    entrants = contest.assign(measure=measure)[["measure", *keys]].reset_index(drop=True)
    return [entrants.join(table, how="right") for table in ranking(means, MARGINS[measure], level)]


def rank_tables(summary: pd.DataFrame, times: pd.DataFrame | None) -> dict[str, pd.DataFrame]:
    """Settings of one data set are not independent, so each further combination is a contest.

    `times` is None where they do not compare.
    """
    rivals = rival_axes(swept_axes(summary)) or ["start"]
    apart = ranked_apart(summary, rivals)
    keys = list(dict.fromkeys(["start", *rivals, *apart]))
    cells = summary if times is None else summary.assign(seconds_mean=times["seconds_mean"])
    measures = [name for name in MARGINS if mean_column(name) in cells and comparable(name, rivals)]
    groups = [group for _, group in cells.groupby(apart, sort=False)] if apart else [cells]
    level = LEVEL / (len(groups) * len(measures))  # so that all the tests of rivals hold at once
    found = [_ranked(group, name, rivals, keys, level) for group in groups for name in measures]
    ranks, pairs = map(pd.concat, zip(*found, strict=True))
    ranks["compared"] = ",".join(rivals)
    if pairs.empty:  # a lone rival is not ranked
        ranks = ranks[:0]
    tables = {}
    for name, whole in {"ranks": ranks, "pairs": pairs}.items():
        timed = whole["measure"] == "time"
        tables[name] = whole[~timed].reset_index(drop=True)
        tables[f"time_{name}"] = whole[timed].reset_index(drop=True)
    return tables
