"""Print Table 1 in the paper's shape."""

import pandas as pd

from fcmsim.common.layout import Block, Table
from fcmsim.common.study import Study
from fcmsim.common.words import digits, varying, word

_FIGURES = {
    ("r", "mean"): "r_mean",
    ("r", "SD"): "r_sd",
    ("r1", "mean"): "r1_mean",
    ("r1", "SD"): "r1_sd",
}
_SOURCES = {"simulated": "", "exact": "_exact", "paper": "_paper"}


def _cell(value: float, figure: str, source: str) -> str:
    if source == "paper":
        return "" if pd.isna(value) else f"{value:g}"
    return digits(value, {"r_mean": 4, "r1_sd": 2}.get(figure, 3))


def table1(summary: pd.DataFrame, how: str) -> Table:
    keys, rows = ["K", *varying(summary, ["n"])], []
    for place, cells in summary.groupby(keys, sort=False):
        starts = cells.to_dict("records")
        for source, suffix in _SOURCES.items():
            figures = [
                _cell(start[figure + suffix], figure, source)
                for start in starts
                for figure in _FIGURES.values()
            ]
            if any(figures):
                rows.append([*("" if suffix else str(key) for key in place), source, *figures])
    n = "" if "n" in keys else f"n = {summary['n'].iloc[0]:,}, "
    title = f"Spread of the starting matrix ({n}{summary['trials'].iloc[0]:,} trials, {how})"
    heads = [(word(start), *figure) for start in summary["start"].unique() for figure in _FIGURES]
    return Table(title, [*keys, "", *heads], rows, keys=len(keys) + 1)


def init_stats(study: Study) -> list[Block]:
    levels, summary = study.settings.levels, study.summary
    seed = f"seed {study.settings.seed}"
    blocks: list[Block] = [table1(summary, f"{levels} levels, {seed}" if levels else seed)]
    if not levels and summary["r_mean_paper"].notna().any():
        blocks.append(
            "These are the methods as written; --levels 100 reproduces the printed table."
        )
    return blocks
