"""`replay`: one trial of a stored study again, with its starting matrix and every pass."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fcmsim.common import Array, InputError, listing, threads
from fcmsim.common.context import Context
from fcmsim.common.study import Study
from fcmsim.core.algorithms.declarations import Parameters
from fcmsim.core.engine.method import Method, Start
from fcmsim.core.engine.passes import memberships_at
from fcmsim.core.engine.prepared import PreparedData
from fcmsim.core.engine.solving import solve
from fcmsim.store.manifest import check_unchanged, is_history, read_manifest
from fcmsim.store.rerun import prepare_rerun
from fcmsim.store.stored import stored_settings
from fcmsim.store.versions import VERSIONS
from fcmsim.studies import benchmark, init_stats, iterations
from fcmsim.studies.settings import Benchmark, InitStats, Iterations, Replay
from fcmsim.studies.trials.runs import RunCell, curve_records
from fcmsim.studies.trials.stored import long_table

WITH_TRIALS = {kind.command: kind for kind in (InitStats, Iterations, Benchmark)}


def _matrix(cell: dict[str, Any], U: Array) -> pd.DataFrame:
    columns = {f"u{k + 1}": row for k, row in enumerate(U)}
    return pd.DataFrame(cell | {"sample": np.arange(1, U.shape[1] + 1)} | columns)


def _drawn(settings: InitStats, trial: int) -> dict[str, pd.DataFrame]:
    rows, matrices = [], []
    for cell in init_stats.matrix_cells(settings):
        block, place = divmod(trial - 1, cell.size)
        U = cell.draw(block, place + 1)[0][:, -cell.n :]
        axes = {"start": str(cell.start), "K": cell.K, "n": cell.n}
        rows.append(axes | {"trial": trial, "r": ((U - 1 / cell.K) ** 2).sum()})
        matrices.append(_matrix(axes, U))
    return {"summary": pd.DataFrame(rows), "start": pd.concat(matrices, ignore_index=True)}


def _starting_matrix(
    cell: RunCell, start: Start, data: PreparedData, one_algorithm: bool
) -> tuple[float, Array]:
    """Give the m by which the start's centers became a matrix, if it had any, and that matrix.

    That is done by fuzzy c-means, unless all the runs have one other distance.
    """
    method = cell.method
    if start.memberships is not None:
        return np.nan if start.first_pass is None else method.m, start.memberships[0]
    if method.algorithm.euclidean or method.algorithm.shaped or not one_algorithm:
        method = Method(method.m)
    assert start.centers is not None
    return method.m, memberships_at(data, Parameters(start.centers[0]), method)[0]


def _replayed(trial: int, settings: Iterations, context: Context, name: str = "") -> Study:
    problem, cells = iterations.prepare_study(*benchmark.opened(settings, context), name)
    axes = pd.DataFrame(cell.axes for cell in cells)
    data, endings, curves, matrices = problem.data, [], [], {}
    for cell in cells:
        start = cell.trial_start(data, trial - 1)
        passes = np.zeros((1, cell.method.max_iter + 1))
        end = solve(data, start, cell.method, many=True, objectives=passes)
        endings.append(cell.records(problem, end))
        curves.append(curve_records(data, passes, end.iterations))
        m, U = _starting_matrix(cell, start, data, axes["algorithm"].nunique() == 1)
        own = {"start": str(cell.start), "K": cell.K, "m": m}
        matrices[str(own)] = _matrix(own, U)
    tables = {
        "summary": long_table(axes, endings).assign(trial=trial).drop(columns="failed"),
        "passes": long_table(axes, curves).drop(columns="trial"),
        "start": pd.concat(matrices.values(), ignore_index=True),
    }
    return Study(settings, tables)


def run(settings: Replay, context: Context) -> Study:
    if not is_history(settings.result):
        command = read_manifest(settings.result)["command"]
        if command not in WITH_TRIALS:
            raise InputError(f"{settings.result} holds a result of {command}, which has no trials.")
    manifest, _ = stored_settings(settings.result, WITH_TRIALS)
    if settings.trial > manifest["trials"]:
        raise InputError(
            f"There is no trial {settings.trial}: they are 1 to {manifest['trials']:,}."
        )
    check_unchanged(settings.result)
    study, context, changed = prepare_rerun(settings.result, WITH_TRIALS, context, settings.plugin)
    if changed:
        raise InputError(f"{listing(changed)} changed since the study ran; it cannot be replayed.")
    if manifest["versions"] != VERSIONS:
        context.say(
            "The study was run under other versions, so this trial may not be quite the stored one."
        )
    with threads.one_blas_thread():
        if isinstance(study, InitStats):
            tables = _drawn(study, settings.trial)
        elif isinstance(study, Benchmark):
            again = partial(_replayed, settings.trial)
            tables = benchmark.stacked(benchmark.for_each_set(study, context, again))
        else:
            tables = _replayed(settings.trial, study, context).tables
    return Study(settings, tables)
