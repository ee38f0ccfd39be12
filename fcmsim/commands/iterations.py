"""Table 2: how many iterations each start needs, and whether the differences are real."""

import math
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.clustering import threads
from fcmsim.clustering.algorithms.interface import Tuning
from fcmsim.clustering.diagnostics import at_best, collapse_bound
from fcmsim.clustering.family import for_trials
from fcmsim.clustering.findings import CollapsedTrials
from fcmsim.clustering.method import Method
from fcmsim.clustering.prepared import PreparedData
from fcmsim.clustering.search import Plan
from fcmsim.clustering.seeding import trials_in_a_block
from fcmsim.commands.fit import prepared_for
from fcmsim.common import Array, plural
from fcmsim.config.limits import check_study
from fcmsim.config.studies import Iterations
from fcmsim.context import Context
from fcmsim.data.dataset import Dataset
from fcmsim.data.loading import read_data
from fcmsim.montecarlo.blocks import ENDING, Cell, Outliers, RunCell
from fcmsim.montecarlo.runner import collect
from fcmsim.montecarlo.statistics import difference, estimate
from fcmsim.results.study import Study, per_trial

AXES = ["start", "algorithm", "solver", "K", "m", "stop", "tol"]
OBJECTIVES = ["objective_mean", "baseline_objective_mean"]


def axes_of(cell: RunCell) -> dict[str, Any]:
    return {"start": cell.start, "K": cell.K, "m": cell.method.m} | vars(cell.method)


def prepare_study(
    settings: Iterations, context: Context
) -> tuple[Dataset, PreparedData, list[RunCell]]:
    settings.check_suits(settings.algorithm, settings.solver)
    problems = list(product(settings.algorithm, settings.K, settings.m))
    ways = settings.stop, settings.tol, settings.solver, settings.starts
    check_study(len(problems) * math.prod(map(len, ways)), settings.trials)
    data = read_data(settings, context)
    data.require(max(settings.K))
    cells = []
    with threads.using(settings.jobs), threads.one_blas_thread():
        prepared = prepared_for(data.scaled, data.weights, max(settings.K))
        for algorithm, K, m in problems:
            method = Method(Tuning(m), algorithm, max_iter=settings.max_iter)
            plan = Plan(method, False, seed=settings.seed, scales=settings.scales or ())
            plan = replace(plan, ridge=settings.ridge, noise_distance=settings.noise_distance)
            method, inliers = for_trials(prepared, K, plan)
            size = trials_in_a_block(K, *data.X.shape)
            outliers = Outliers(np.flatnonzero(inliers.weights != prepared.weights))
            cells += [
                RunCell(
                    start,
                    K,
                    replace(method, solver=solver, stop=stop, tol=tol),
                    settings.seed,
                    size,
                    outliers,
                )
                for stop, tol, solver, start in product(*ways)
            ]
    return data, prepared, cells


def _by_cell(cells: list[RunCell], trials: pd.DataFrame) -> dict[Cell, Array]:
    records = trials[list(ENDING.names or ())].to_records(index=False).astype(ENDING)
    return dict(zip(cells, records.reshape(len(cells), -1), strict=True))


def _take_tied_as_stored(
    cells: list[RunCell], prepared: PreparedData, measures: Array, context: Context
) -> None:
    """Either of two equally good seeds is right, and which one format 1 took cannot be known."""
    stored, count = _by_cell(cells, context.tie_breaks), 0
    for cell, fresh in zip(cells, measures, strict=True):
        blocks = range(math.ceil(len(fresh) / cell.size))
        tied = np.concatenate([cell.tied(prepared, block) for block in blocks])[: len(fresh)]
        count += int((fresh["iterations"] != stored[cell]["iterations"])[tied].sum())
        fresh[tied] = stored[cell][tied]
    if count:
        context.say(f"Taken as stored: {plural(count, 'trial')} in which two seeds were tied.")


def _summary(cells: pd.DataFrame, measures: Array, prepared: PreparedData) -> pd.DataFrame:
    objective = measures["objective"]
    # Objectives can be compared only between settings with the same algorithm, K and m.
    best = (
        cells.assign(J=objective.min(axis=1)).groupby(["algorithm", "K", "m"])["J"].transform("min")
    )
    nothing = float(
        prepared.objective(1e-12 * prepared.n * prepared.radius**2)
    )  # stands in for a J of 0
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
                *((J[i], J[j]) if axis not in ("algorithm", "K", "m") else (math.nan, math.nan)),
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
    data, prepared, cells = prepare_study(settings, context)
    earlier = _by_cell(cells, context.earlier()) if context.earlier else None
    measures, _, notes = collect(settings, cells, prepared, context, ENDING, earlier)
    if context.tie_breaks is not None and len(context.tie_breaks) == measures.size:
        _take_tied_as_stored(cells, prepared, measures, context)
    axes = pd.DataFrame(map(axes_of, cells))[AXES]
    tables = {
        "summary": (summary := _summary(axes, measures, prepared)),
        "comparisons": _comparisons(axes, measures["iterations"], summary["objective_mean"]),
        "trials": per_trial(axes, measures),
    }
    findings: list[object] = [*data.dominance()]
    if measures["collapsed"].any():
        findings.insert(0, CollapsedTrials(max(settings.m), collapse_bound(prepared)))
    return Study(settings, tables, [*notes, *data.notes], data.inputs, data.read, findings=findings)
