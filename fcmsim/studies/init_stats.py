"""`init-stats`, the paper's Table 1: how far random starting matrices lie from 1/K.

It needs no data. Each trial draws a matrix and measures its spread r; the exact moments stand
beside the simulated ones, where they are known.
"""

import math
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError
from fcmsim.common.context import Context
from fcmsim.common.study import Study
from fcmsim.core.engine.checks import check_matrix
from fcmsim.studies.settings import InitStats, check_study
from fcmsim.studies.statistics.intervals import estimate
from fcmsim.studies.statistics.moments import EXACT, Moments
from fcmsim.studies.trials.blocks import MatrixCell
from fcmsim.studies.trials.runner import collect
from fcmsim.studies.trials.stored import compact, long_table


def printed_table() -> pd.DataFrame:
    """Table 1 as the paper prints it."""
    return pd.read_csv(Path(__file__).with_name("printed_table1.csv"), comment="#")


def matrix_cells(settings: InitStats) -> list[MatrixCell]:
    check_study(len(settings.starts) * len(settings.K) * len(settings.n), settings.trials)
    check_matrix(max(settings.K), max(settings.n))
    if settings.levels and not {*settings.starts} <= {"method1", "method2"}:
        raise InputError("--levels applies to the paper's starts, method1 and method2, alone.")
    return [
        MatrixCell(settings.start_named(start), K, n, settings.levels, settings.seed)
        for start, n, K in product(settings.starts, settings.n, settings.K)
    ]


def _summary(cell: MatrixCell, r: Array, attempts: float) -> dict[str, Any]:
    name, size = str(cell.start), cell.K * cell.n
    exact = EXACT[name](cell.K, cell.levels) if name in EXACT else Moments(math.nan, math.nan)
    mean, sd = cell.n * exact.mean, math.sqrt(cell.n * exact.variance)
    accepted = len(r) * cell.n / attempts
    spread = estimate(r)
    return {
        "start": name,
        "K": cell.K,
        "n": cell.n,
        "trials": len(r),
        **spread.named("r"),
        **spread.named("r1", 1 / size),
        "r_mean_exact": mean,
        "r_sd_exact": sd,
        "r1_mean_exact": mean / size,
        "r1_sd_exact": sd / size,
        "accepted": accepted,
        "accepted_se": math.sqrt(accepted * (1 - accepted) / attempts),
        "accepted_exact": exact.accepted,
    }


def _memberships(cell: MatrixCell, totals: Array, trials: int) -> dict[str, float]:
    draws = trials * cell.n
    offsets, squares = (totals[name].sum(axis=0) / draws for name in ("offsets", "squares"))
    errors = np.sqrt(np.maximum(squares - offsets**2, 0) / (draws - 1))
    columns: dict[str, float] = {}
    for k, (offset, error) in enumerate(zip(offsets, errors, strict=True), 1):
        columns |= {f"u{k}_mean": offset + 1 / cell.K, f"u{k}_se": error}
    return columns


def run(settings: InitStats, context: Context) -> Study:
    cells = matrix_cells(settings)
    trials, totals, _, notes = collect(settings, cells, None, context, np.dtype([("r", float)]))
    summary = pd.DataFrame(
        _summary(cell, r, sums["attempts"].sum()) | _memberships(cell, sums, len(r))
        for cell, r, sums in zip(cells, trials["r"], totals, strict=True)
    )
    summary = summary.merge(printed_table(), how="left")
    each = long_table(compact(summary[["start", "K", "n"]]), trials)
    return Study(settings, {"summary": summary, "trials": each}, notes)
