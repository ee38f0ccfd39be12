"""Print both tables beside the printed ones, with what agrees and what does not."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd

from fcmsim.common.layout import Block, Table, by_columns
from fcmsim.common.study import Study
from fcmsim.common.words import word
from fcmsim.studies.settings import PAPERS_LEVELS, TABLE2_TRIALS
from fcmsim.studies.views.init_stats import table1
from fcmsim.studies.views.verdicts import caveats, sentence

MAX_ERRORS = 3  # standard errors: chance puts one figure in 370 farther off
TABLE2 = 35.58, 10.69, 30.88, 7.74  # the printed mean and SD of Method 1, and of Method 2


def _agreement(summary: pd.DataFrame) -> list[Block]:
    readings = {0: "as written", PAPERS_LEVELS: f"{PAPERS_LEVELS} levels"}
    columns: dict[Any, Any] = {"K": map(str, summary["K"].unique())}
    for (start, levels, figure), z in summary.groupby(["start", "levels", "figure"])["z"]:
        heading = word(start), readings[levels], "SD" if figure == "r_sd" else "mean"
        columns[heading] = map("{:+.1f}".format, z)
    title = "The printed r less the exact value, in standard errors of a 200-trial run"
    written, coarse = (summary["z"][summary["levels"] == levels].abs() for levels in readings)
    off_written, off_coarse = ((each > MAX_ERRORS).sum() for each in (written, coarse))
    return [
        by_columns(title, columns),
        "Agrees: Method 2 starts several times closer to 1/K than Method 1, at every K.",
        f"Does not agree: with the methods as the text defines them, {off_written} of the "
        f"{len(written)} printed figures of r are more than {MAX_ERRORS} standard errors off "
        f"(up to {written.max():.1f}). If the uniform variates take only {PAPERS_LEVELS} "
        f"values, as C's rand() % 100 gives, {off_coarse} are "
        f"(up to {coarse.max():.1f}). "
        "That explanation was found after the fact: it fits well, but does not prove what the "
        "author's program did.",
    ]


def _line(data: str, trials: int, counts: Iterable[float], change: float, half: float) -> list[str]:
    return [data, f"{trials:,}", *map("{:.2f}".format, counts), f"{change:+.2f} ± {half:.2f}"]


def _table2(study: Study) -> list[Block]:
    mean1, sd1, mean2, sd2 = TABLE2
    half = 1.96 * math.hypot(sd1, sd2) / math.sqrt(TABLE2_TRIALS)
    lines = [_line("the paper's", TABLE2_TRIALS, TABLE2, mean2 - mean1, half)]
    comparisons = study.comparisons.to_dict("records")
    for (trials, run), row in zip(study.table2.groupby("trials"), comparisons, strict=True):
        counts = run[["iterations_mean", "iterations_sd"]].to_numpy().ravel()
        change = row["difference"]
        lines.append(_line("simulated", trials, counts, change, row["high"] - change))
    starts = product(("Method 1", "Method 2"), ("mean", "SD"))
    table = Table(
        "Iterations to convergence on 40 periodograms of 501 bins (K = 3)",
        ["data", "trials", *starts, ("Method 2 less 1", "95% interval")],
        lines,
    )
    return [
        table,
        "Cannot be checked: the paper's record is unpublished, and it states no m or stopping "
        "rule. Our rows are a simulated hull log with m = 2, stop = membership and tol = 1e-05, so "
        "they are not expected to match.",
        "On the simulated log, "
        + sentence(comparisons[-1], ["start"], study.table2["trials"].max()),
        *caveats(replace(study, tables={"summary": study.table2})),
        "The sign depends on the data. The paper itself claims a saving only in a number of cases.",
    ]


def reproduce(study: Study) -> list[Block]:
    first = table1(study.table1, f"seed {study.settings.seed}")
    return [first, *_agreement(study.summary), *_table2(study)]
