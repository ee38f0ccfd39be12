"""`replay`: one trial of a stored study again, with its starting matrix and every pass."""

from typing import Any

import numpy as np
import pandas as pd

from fcmsim.clustering.space import Space
from fcmsim.clustering.threads import thread_map
from fcmsim.clustering.update import Pass, memberships_of
from fcmsim.commands import init_stats, iterations
from fcmsim.common import Array, InputError, listing
from fcmsim.config.studies import InitStats, Iterations, Replay
from fcmsim.context import Context
from fcmsim.montecarlo.blocks import Runs
from fcmsim.results.folder import check_unchanged
from fcmsim.results.stored import changed_inputs, stored_settings
from fcmsim.results.study import Study
from fcmsim.version import __version__


def _matrix(cell: dict[str, Any], U: Array) -> pd.DataFrame:
    columns = {f"u{k + 1}": row for k, row in enumerate(U)}
    return pd.DataFrame(cell | {"sample": np.arange(1, U.shape[1] + 1)} | columns)


def _of_table1(settings: InitStats, trial: int) -> dict[str, pd.DataFrame]:
    rows, matrices = [], []
    for cell in init_stats.cells_of(settings):
        block, place = divmod(trial - 1, cell.size)
        U = cell.draw(block).memberships.reshape(cell.K, cell.size, cell.n)[:, place]
        axes = {"start": cell.start, "K": cell.K, "n": cell.n}
        rows.append(axes | {"trial": trial, "r": ((U - 1 / cell.K) ** 2).sum()})
        matrices.append(_matrix(axes, U))
    return {"summary": pd.DataFrame(rows), "start": pd.concat(matrices, ignore_index=True)}


def _passes(space: Space, cell: Runs, block: int, place: int) -> tuple[Array, dict[str, Any]]:
    """The trial's objective at each pass, and its end. Its whole block runs, as it first did."""
    objectives: list[float] = []

    def watch(trials: Array, now: Pass) -> None:
        objectives.extend(now.objective[trials == place])

    end = cell.solve(space, block, map, watch)
    passes = space.objective(np.array(objectives[: end.iterations[place]]))
    ending = {name: getattr(end, name)[place] for name in iterations.MEASURES}
    return passes, ending | {"objective": passes[-1]}


def _of_table2(settings: Iterations, trial: int, context: Context) -> dict[str, pd.DataFrame]:
    _, space, cells = iterations.prepare_study(settings, context)
    rows, histories, matrices = [], [], {}
    for cell in cells:
        block, place = divmod(trial - 1, cell.size)
        axes = {axis: iterations.axes_of(cell)[axis] for axis in iterations.AXES}
        passes, ending = _passes(space, cell, block, place)
        rows.append(axes | {"trial": trial} | ending)
        histories.append(
            pd.DataFrame(axes | {"iteration": np.arange(1, len(passes) + 1), "objective": passes})
        )
        U, centers = cell.draw(space, block)
        own = {"start": cell.start, "K": cell.K, "m": np.nan}
        if centers is not None:  # seeded centers become a starting matrix by way of m
            own["m"] = cell.method.m
            matrices[str(own)] = _matrix(own, memberships_of(space, centers[:, place], axes["m"]))
        elif U is not None:
            matrices[str(own)] = _matrix(own, U[:, place])
    return {
        "summary": pd.DataFrame(rows),
        "passes": pd.concat(histories, ignore_index=True),
        "start": pd.concat(matrices.values(), ignore_index=True),
    }


def run(settings: Replay, context: Context) -> Study:
    manifest, study = stored_settings(settings.result)
    if not isinstance(study, InitStats | Iterations):
        raise InputError(
            f"{settings.result} holds a result of {study.command}, which has no trials."
        )
    if settings.trial > manifest["trials"]:
        raise InputError(
            f"There is no trial {settings.trial}: they are 1 to {manifest['trials']:,}."
        )
    check_unchanged(settings.result)
    if changed := changed_inputs(manifest, study):
        raise InputError(f"{listing(changed)} changed since the study ran; it cannot be replayed.")
    if (version := manifest["versions"].get("fcmsim")) != __version__:
        context.say(f"The study was run by fcmsim {version}, whose trials may differ.")
    with thread_map(1):
        if isinstance(study, InitStats):
            return Study(settings, _of_table1(study, settings.trial))
        return Study(settings, _of_table2(study, settings.trial, context))
