"""Print Table 2 in the paper's shape with its verdict, and one trial of it pass by pass."""

import math
from collections.abc import Iterable
from itertools import chain, product, zip_longest
from typing import Any

import pandas as pd

from fcmsim.common.layout import Block, Table, by_columns
from fcmsim.common.study import Study
from fcmsim.common.words import AXES, digits, extent, setting, varying, word
from fcmsim.core.algorithms import DEFAULT
from fcmsim.studies.statistics.comparisons import RIVALS
from fcmsim.studies.views.estimates import (
    ESTIMATES,
    about_marks,
    estimate_texts,
    groups,
    headings,
    is_fair,
    recorded,
    swept,
    with_best,
    with_times,
)
from fcmsim.studies.views.methods import methods
from fcmsim.studies.views.verdicts import verdict

MAX_SIDE_BY_SIDE = 3  # starts that fit a terminal in the paper's shape
MAX_ROWS = 10  # of a starting matrix: enough to see what kind it is
DIGITS = 6  # of a mean objective

_ENDINGS = {
    "collapsed": "trials collapsed",
    "capped": "trials at the cap",
    "failed": "trials failed",
}


def _endings(cells: pd.DataFrame) -> list[str]:
    """Only an algorithm with covariances can fail, so most tables need not say that none did."""
    return [key for key in _ENDINGS if key != "failed" or cells[key].any()]


def _written(values: pd.Series, form: str = ".2f") -> list[str]:
    return ["" if pd.isna(value) else format(value, form) for value in values]


def conditions(study: Study, unsaid: list[str]) -> str:
    """What all the rows have in common, for a title."""
    first, trials = study.summary.iloc[0], study.summary["trials"]
    if first["algorithm"] == DEFAULT:
        unsaid = [*unsaid, "algorithm"]
    fixed = setting(first, [axis for axis in AXES if axis not in unsaid])
    counts = extent(trials[trials > 1])  # a deterministic start runs once
    random = f"{counts} trials, seed {study.settings.seed}" if counts else ""
    return ", ".join(filter(None, [fixed, random]))


def _line(name: str, means: list[str], sds: Iterable[str] = ()) -> list[str]:
    return [name, *chain(*zip_longest(means, sds, fillvalue=""))]


def _papers_shape(cells: pd.DataFrame, title: str) -> Table:
    """The starts side by side, each over its mean and SD."""
    means, sds, mean_errors, sd_errors = (
        _written(cells[f"iterations_{name}"]) for name in ("mean", "sd", "mean_se", "sd_se")
    )
    objectives = (digits(J, DIGITS) for J in cells["objective_mean"])
    lines = [
        _line("iterations", with_best(means, cells, "iterations"), sds),
        _line("  standard error", mean_errors, sd_errors),
        _line("  median", _written(cells["iterations_median"], "g")),
        _line("objective", with_best(objectives, cells, "objective")),
        _line(
            "trials at the best optimum", with_best(_written(cells["best"], ","), cells, "success")
        ),
        *(_line(_ENDINGS[key], _written(cells[key], ",")) for key in _endings(cells)),
    ]
    return Table(title, ["", *product(map(word, cells["start"]), ("mean", "SD"))], lines)


def _counts(cells: pd.DataFrame, axes: list[str], title: str) -> Table:
    columns: dict[Any, Any] = {
        **{axis: map(word, cells[axis]) for axis in axes},
        ("iterations", "mean"): _written(cells["iterations_mean"]),
        ("iterations", "SE"): _written(cells["iterations_mean_se"]),
        ("iterations", "SD"): _written(cells["iterations_sd"]),
        ("iterations", "median"): _written(cells["iterations_median"], "g"),
        "objective": (digits(J, DIGITS) for J in cells["objective_mean"]),
        **{("trials", key): _written(cells[key], ",") for key in ["best", *_endings(cells)]},
    }
    return by_columns(title, columns, len(axes))


def _estimates(study: Study, axes: list[str]) -> Table:
    """A row for each setting. Only among rivals is the best of a column marked."""
    cells = with_times(study)
    columns = {axis: [*map(word, cells[axis])] for axis in axes}
    for measure in recorded(cells)[1:]:  # the iterations have a table of their own
        bold = {*axes} <= {*RIVALS} and is_fair(study, measure, axes)
        columns[ESTIMATES[measure].heading] = estimate_texts(cells, measure, bold)
    title = "Where the trials ended and how long they took, with 95% intervals"
    return by_columns(title + about_marks(cells), columns, len(axes))


def iterations(study: Study, for_a_paper: bool = False) -> list[Block]:
    cells, axes = study.summary, swept(study.summary)
    title = f"Iterations to convergence ({conditions(study, axes)})"
    few = axes == ["start"] and len(cells) <= MAX_SIDE_BY_SIDE
    counts = _papers_shape(cells, title) if few else _counts(cells, axes, title)
    details = methods(study) if study.settings.details and not for_a_paper else []
    return [counts, _estimates(study, axes), *verdict(study, for_a_paper), *details]


def _starting_matrix(matrix: pd.DataFrame, keys: list[str], trial: int) -> Table:
    shown = matrix[:MAX_ROWS].dropna(axis=1)
    columns = {name: _written(u, ".4f") for name, u in shown.filter(regex=r"^u\d").items()}
    which = setting(shown.iloc[0], shown.columns.intersection(keys))
    if len(matrix) > MAX_ROWS:
        which += f"; {MAX_ROWS} of {len(matrix):,} rows, all in start.csv"
    title = f"Starting matrix of trial {trial} ({which})"
    return by_columns(title, {"sample": map(str, shown["sample"])} | columns)


def replay(study: Study) -> list[Block]:
    """The starting matrices, then the objective of each setting side by side."""
    trial = study.settings.trial
    keys = [key for key in ("dataset", "start", "K", "n", "m") if key in study.start]
    matrices = study.start.groupby(keys, sort=False, dropna=False)
    blocks: list[Block] = [_starting_matrix(matrix, keys, trial) for _, matrix in matrices]
    if "passes" in study.tables:
        axes = varying(study.passes, ["dataset", *AXES]) or ["start"]
        runs = (run["objective"] for run in groups(study.passes, axes).values())
        passes = zip_longest(*runs, fillvalue=math.nan)
        lines = [[str(i), *(digits(J, 10) for J in row)] for i, row in enumerate(passes, 1)]
        title = f"Objective of trial {trial}, pass by pass"
        blocks.append(Table(title, ["pass", *headings(study.passes, axes)], lines))
        if (study.passes["solver"] == "accelerated").any():
            blocks.append("Where the accelerated objective rises, that jump was tried and undone.")
    return blocks
