"""Write each measure with its interval, and part a study's settings into groups for showing."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fcmsim.common import Array
from fcmsim.common.layout import Best
from fcmsim.common.study import Study
from fcmsim.common.words import AXES, digits, run_time, setting, varying
from fcmsim.core.search.diagnostics import SAME_OPTIMUM
from fcmsim.studies.settings import SCORES
from fcmsim.studies.statistics.comparisons import (
    SAME_SCORE,
    UNSEEN,
    comparable,
    times_compare,
)
from fcmsim.studies.statistics.rank_tables import (
    labels,
    losses,
    mean_column,
    ranked_apart,
    swept_axes,
)

MARK = "†"  # on a figure to which collapsed, capped or failed trials have added
DECIMALS = 3  # of a score

Row = Mapping[str, Any]


def _mean(measure: str, decimals: int, row: Row) -> str:
    """A deterministic start has no interval."""
    parts = row[f"{measure}_mean"], row[f"{measure}_mean_ci"]
    return " ± ".join(f"{part:z.{decimals}f}" for part in parts if pd.notna(part))


def _objective(row: Row) -> str:
    mean, half = row["objective_mean"], row["objective_mean_ci"]
    if half <= 1e-6 * abs(mean):  # below the last digit shown, it is only where the runs stopped
        half = 0
    return " ± ".join(filter(None, [digits(mean, 5), digits(half, 2)]))


def _success(row: Row) -> str:
    if pd.isna(row["success_low"]):
        return f"{row['success']:.0%}"
    return f"{row['success']:.0%} ({row['success_low']:.0%}-{row['success_high']:.0%})"


def _time(row: Row) -> str:
    return run_time(row["seconds_mean"], half=row["seconds_mean_ci"])


class Estimate(NamedTuple):
    text: Callable[[Row], str]
    heading: str
    title: str


ESTIMATES = {
    "iterations": Estimate(partial(_mean, "iterations", 1), "iterations", "Mean iterations"),
    "objective": Estimate(_objective, "objective", "Mean objective"),
    "success": Estimate(_success, "at the best", "Trials at the best optimum seen"),
    **{
        score: Estimate(partial(_mean, score, DECIMALS), name, f"Mean {name}")
        for score, name in zip(SCORES, ("ARI", "NMI", "accuracy"), strict=True)
    },
    "time": Estimate(_time, "time a trial", "Time a trial, with its start"),
}


def with_times(study: Study) -> pd.DataFrame:
    """The summary as it is shown: with the times, which are stored apart, and the chosen scores."""
    cells = study.summary
    if "nmi" not in study.settings.scores:
        cells = cells.drop(columns="nmi_mean", errors="ignore")
    if "times" not in study.tables:
        return cells
    return cells.join(study.times.filter(["seconds_mean", "seconds_mean_ci", "clock"]))


def recorded(cells: pd.DataFrame) -> list[str]:
    """The measures that these cells have."""
    return [measure for measure in ESTIMATES if mean_column(measure) in cells]


def swept(summary: pd.DataFrame) -> list[str]:
    """The axes that name a setting."""
    return (swept_axes(summary) if "dataset" in summary else varying(summary, AXES)) or ["start"]


def groups(table: pd.DataFrame, axes: list[str]) -> dict[str, pd.DataFrame]:
    """The rows of each combination of the `axes`, under its name in words."""
    if not axes:
        return {"": table}
    parts = table.groupby(axes, sort=False)
    return {setting(part.iloc[0], axes): part for _, part in parts}


def is_marked(cells: pd.DataFrame) -> Array:
    return np.asarray(cells[["collapsed", "capped", "failed"]].any(axis=1))


def about_marks(cells: pd.DataFrame) -> str:
    """The end of a table's title."""
    said = f". {MARK} marks entries with collapsed, capped or failed trials"
    return said if is_marked(cells).any() else ""


def in_bold(texts: Iterable[str], values: Array, marked: Array, share: float) -> list[str]:
    """Set the texts of the values within a `share` of the least, unless marked or all alike."""
    least = values <= values.min() + share * abs(values.min())
    bold = least & ~marked & ~least.all()
    return [Best(text) if is_bold else text for text, is_bold in zip(texts, bold, strict=True)]


def with_best(texts: Iterable[str], cells: pd.DataFrame, measure: str) -> list[str]:
    values = losses(cells, measure).to_numpy()
    if measure in SCORES:
        values = values.round(DECIMALS)
    share = SAME_OPTIMUM if measure == "objective" else SAME_SCORE
    return in_bold(texts, values, is_marked(cells), share)


def estimate_texts(cells: pd.DataFrame, measure: str, bold: bool) -> list[str]:
    """Each cell's mean with its interval, and a mark if any of its trials went wrong."""
    rows = zip(cells.apply(ESTIMATES[measure].text, axis=1), is_marked(cells), strict=True)
    texts = [(text or "none") + MARK if marked else text for text, marked in rows]
    return with_best(texts, cells, measure) if bold else texts


def is_fair(study: Study, measure: str, rivals: list[str]) -> bool:
    """Whether rivals that differ in these settings may be judged by a measure."""
    return times_compare(study.tables) if measure == "time" else comparable(measure, rivals)


def headings(table: pd.DataFrame, axes: list[str]) -> list[tuple[str, ...]]:
    """Each combination of the `axes` in words, an axis to a line."""
    rows = table.drop_duplicates(axes).to_dict("records")
    return [tuple(setting(row, [axis]) for axis in axes) for row in rows]


class Contest(NamedTuple):
    """The rivals under one combination of the other swept settings."""

    where: str  # that combination in parentheses, if there are several
    rivals: list[str]  # the axes that name one
    names: list[str]  # as `pairs` has them too
    cells: pd.DataFrame
    ranks: pd.DataFrame
    pairs: pd.DataFrame

    @property
    def tests(self) -> pd.DataFrame:
        """The test of all the rivals, with a row for each measure."""
        return self.ranks.drop_duplicates("measure")

    def differing(self, *measures: str) -> pd.DataFrame:
        """The pairs that differ significantly by any of these."""
        return self.pairs[self.pairs["measure"].isin(measures) & (self.pairs["verdict"] != UNSEEN)]


def ranked_axes(study: Study) -> list[str]:
    """Those that name a rival, as the study ranked them."""
    return study.ranks["compared"].iloc[0].split(",") if len(study.ranks) else ["start"]


def each_contest(study: Study) -> Iterator[Contest]:
    rivals = ranked_axes(study)
    apart = ranked_apart(study.summary, rivals)
    names = [*map(" ".join, headings(study.summary, rivals))]
    ranks = groups(pd.concat([study.ranks, study.time_ranks]), apart)
    pairs = pd.concat([study.pairs, study.time_pairs], ignore_index=True)
    for side in ("rival", "against"):
        pairs[side] = pairs[side].astype(str).replace(labels(study.summary, rivals), names)
    paired = groups(pairs, apart)
    for where, cells in groups(with_times(study), apart).items():
        tables = cells, ranks.get(where, study.ranks), paired.get(where, pairs)  # or the empty ones
        yield Contest(where and f" ({where})", rivals, names, *tables)
