"""Table 2: how many iterations each start needs, and whether the differences are real."""

import math
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.clustering.diagnostics import at_best, collapse_bound
from fcmsim.clustering.engine import Method
from fcmsim.clustering.findings import CollapsedTrials
from fcmsim.clustering.space import Space
from fcmsim.clustering.starts import block_size
from fcmsim.commands.fit import space_for
from fcmsim.common import Array
from fcmsim.config.limits import check_study
from fcmsim.config.studies import Iterations
from fcmsim.context import Context
from fcmsim.data.dataset import Dataset
from fcmsim.data.loading import read_data
from fcmsim.montecarlo.blocks import Runs, Task
from fcmsim.montecarlo.runner import collect
from fcmsim.montecarlo.statistics import difference, estimate
from fcmsim.results.study import Study, per_trial

AXES = ["start", "solver", "K", "m", "stop", "tol"]
OBJECTIVES = ["objective_mean", "baseline_objective_mean"]
MEASURES = {"iterations": np.int32, "objective": float, "converged": bool, "collapsed": bool}


def axes_of(cell: Runs) -> dict[str, Any]:
    return {"start": cell.start, "K": cell.K} | vars(cell.method)


def prepare_study(settings: Iterations, context: Context) -> tuple[Dataset, Space, list[Runs]]:
    swept = settings.K, settings.m, settings.stop, settings.tol, settings.solver, settings.starts
    check_study(math.prod(map(len, swept)), settings.trials)
    data = read_data(settings, context)
    data.require(max(settings.K))
    space = space_for(data.scaled, data.weights, max(settings.K))
    cells = [
        Runs(
            start,
            K,
            Method(solver, m, stop, tol, settings.max_iter),
            settings.seed,
            block_size(K, *space.coordinates.shape),
        )
        for K, m, stop, tol, solver, start in product(*swept)
    ]
    return data, space, cells


def _stored(cells: list[Runs], context: Context) -> Callable[[Task], Array | None]:
    """Look blocks up in the trials of a shorter run of this same study."""

    @cache
    def earlier() -> Array:
        trials = context.earlier()[[*MEASURES]] if context.earlier else np.zeros((0, len(MEASURES)))
        return np.asarray(trials, float).reshape(len(cells), -1, len(MEASURES))

    number: dict[Any, int] = {cell: i for i, cell in enumerate(cells)}

    def known(task: Task) -> Array | None:
        rows = earlier()[number[task.cell], task.rows]
        return rows.ravel() if len(rows) == task.trials else None

    return known


def _summary(cells: pd.DataFrame, measures: dict[str, Array], space: Space) -> pd.DataFrame:
    objective = measures["objective"]
    # Objectives can be compared only between settings with the same K and m.
    best = cells.assign(J=objective.min(axis=1)).groupby(["K", "m"])["J"].transform("min")
    nothing = float(space.objective(1e-12 * space.n * space.spread**2))  # stands in for a J of 0
    rows = []
    for i, counts in enumerate(measures["iterations"]):
        J = estimate(objective[i])
        rows.append(
            {
                "trials": len(counts),
                **estimate(counts).named("iterations"),
                "objective_mean": J.mean,
                "objective_mean_se": J.mean_se,
                "objective_best": best[i],
                "best": int(at_best(objective[i], best[i] or nothing).sum()),
                "collapsed": int(measures["collapsed"][i].sum()),
                "capped": int((~measures["converged"][i]).sum()),
            }
        )
    return cells.join(pd.DataFrame(rows))


def _comparisons(cells: pd.DataFrame, counts: Array, J: pd.Series) -> pd.DataFrame:
    """Each start against the first, and each solver against the first, all else being equal.

    Where neither varies, the other swept settings are compared in the same way.
    """
    varying = [axis for axis in AXES if cells[axis].nunique() > 1]
    rows = cells.to_dict("records")
    number = {tuple(row.values()): i for i, row in enumerate(rows)}
    pairs = [
        (axis, i, number[tuple((row | {axis: rows[0][axis]}).values())])
        for axis in [axis for axis in varying if axis in ("start", "solver")] or varying
        for i, row in enumerate(rows)
        if row[axis] != rows[0][axis]
    ]
    return pd.DataFrame(
        [
            (
                *rows[i].values(),
                axis,
                str(rows[j][axis]),
                *difference(counts[i], counts[j], len(pairs)),
                *((J[i], J[j]) if axis not in ("K", "m") else (math.nan, math.nan)),
            )
            for axis, i, j in pairs
        ],
        columns=[
            *AXES,
            "compared",
            "baseline",
            "difference",
            "low",
            "high",
            "trials_needed",
            *OBJECTIVES,
        ],
    )


def run(settings: Iterations, context: Context) -> Study:
    data, space, cells = prepare_study(settings, context)
    found, notes = collect(
        settings,
        cells,
        space,
        context,
        len(MEASURES),
        lambda _, rows: rows,
        _stored(cells, context),
    )
    measures: dict[str, Array] = {
        name: found[..., i].astype(kind) for i, (name, kind) in enumerate(MEASURES.items())
    }
    axes = pd.DataFrame(map(axes_of, cells))[AXES]
    tables = {
        "summary": (summary := _summary(axes, measures, space)),
        "comparisons": _comparisons(axes, measures["iterations"], summary["objective_mean"]),
        "trials": per_trial(axes, measures),
    }
    findings: list[object] = [*data.dominance()]
    if measures["collapsed"].any():
        findings.insert(0, CollapsedTrials(max(settings.m), collapse_bound(space)))
    return Study(settings, tables, [*notes, *data.notes], data.inputs, data.read, findings=findings)
