"""Table 1: the spread r of random starting matrices, simulated and exact."""

import math
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.commands import paper
from fcmsim.common import Array, InputError
from fcmsim.config.limits import check_matrix, check_study
from fcmsim.config.studies import InitStats
from fcmsim.context import Context
from fcmsim.montecarlo.blocks import Spreads, Task
from fcmsim.montecarlo.moments import EXACT
from fcmsim.montecarlo.runner import collect
from fcmsim.montecarlo.statistics import estimate
from fcmsim.results.study import Study, per_trial

FIGURES = ("r_mean", "r_sd", "r1_mean", "r1_sd")


def cells_of(settings: InitStats) -> list[Spreads]:
    check_study(len(settings.starts) * len(settings.K) * len(settings.n), settings.trials)
    check_matrix(max(settings.K), max(settings.n))
    if settings.levels and not {*settings.starts} <= {"method1", "method2"}:
        raise InputError("--levels applies to the paper's starts, method1 and method2, alone.")
    return [
        Spreads(start, K, n, settings.levels, settings.seed)
        for start, n, K in product(settings.starts, settings.n, settings.K)
    ]


def _summary(cell: Spreads, r: Array, attempts: float) -> dict[str, Any]:
    exact, size = EXACT[cell.start](cell.K, cell.levels), cell.K * cell.n
    mean, sd = cell.n * exact.mean, math.sqrt(cell.n * exact.variance)
    printed = paper.TABLE1.get((cell.start, cell.K), ()) if cell.n == paper.N else ()
    accepted = math.nan if math.isnan(exact.accepted) else len(r) * cell.n / attempts
    spread = estimate(r)
    return {
        "start": cell.start,
        "K": cell.K,
        "n": cell.n,
        "trials": len(r),
        **spread.named("r"),
        **spread.named("r1", 1 / size),
        **{
            f"{f}_exact": x
            for f, x in zip(FIGURES, (mean, sd, mean / size, sd / size), strict=True)
        },
        **{f"{f}_paper": x for f, x in zip(FIGURES, printed or [math.nan] * 4, strict=True)},
        "accepted": accepted,
        "accepted_se": math.sqrt(accepted * (1 - accepted) / attempts),
        "accepted_exact": exact.accepted,
    }


def _memberships(cell: Spreads, sums: Array, trials: int) -> dict[str, float]:
    draws = trials * cell.n
    offsets, squares = sums[1:].reshape(2, cell.K) / draws
    errors = np.sqrt(np.maximum(squares - offsets**2, 0) / (draws - 1))
    return {
        name: value
        for k in range(cell.K)
        for name, value in (
            (f"u{k + 1}_mean", offsets[k] + 1 / cell.K),
            (f"u{k + 1}_se", errors[k]),
        )
    }


def run(settings: InitStats, context: Context) -> Study:
    cells = cells_of(settings)
    sums: dict[Spreads, dict[int, Array]] = {cell: {} for cell in cells}

    def spreads_of(task: Task, result: Array) -> Array:
        assert isinstance(task.cell, Spreads)
        totals, spreads = task.cell.sums_and_spreads(result)
        sums[task.cell][task.block] = totals.copy()
        return spreads

    measures, notes = collect(settings, cells, None, context, 1, spreads_of)
    rows, r = [], measures[..., 0]
    for cell, own in zip(cells, r, strict=True):
        totals = np.sum([sums[cell][block] for block in sorted(sums[cell])], axis=0)
        rows.append(_summary(cell, own, totals[0]) | _memberships(cell, totals, len(own)))
    summary = pd.DataFrame(rows)
    each = per_trial(summary[["start", "K", "n"]], {"r": r})
    return Study(settings, {"summary": summary, "trials": each}, notes)
